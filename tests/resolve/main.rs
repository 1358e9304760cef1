//! From the words of the source to the right instruction and the right value.
//!
//! Expected values are written into the C programs, or come from gdb and binutils. A test that is
//! about something a compiler does first checks that the compiler did it.
//!
//! These tests need root, compilers and debug packages, so they run on the host only.

#[path = "../support/mod.rs"]
mod support;

mod binutils;
mod folded;
mod gdb;
mod markers;
mod matrix;
mod workshop;

mod against_gdb;
mod containers;
mod debug_files;
mod debuginfod;
mod declared;
mod deferred;
mod differential;
mod dropped;
mod entries;
mod errors;
mod inspect;
mod languages;
mod limits;
mod lines;
mod manual;
mod moves;
mod namesakes;
mod objects;
mod overwritten;
mod real_programs;
mod results;
mod returns;
mod split_dwarf;
mod stacks;
mod stripped;
mod unusual;
mod values;

/// Debian's debug build of CPython, from `python3.11-dbg`.
const PYTHON: &str = "/usr/bin/python3.11d";
/// It is stripped, and `libc6-dbg` has its DWARF, compressed, under its build id.
const LIBC: &str = "/lib/x86_64-linux-gnu/libc.so.6";
/// Where `libc6-dbg` installs.
const DEBUG_FILES: &str = "/usr/lib/debug/.build-id";
