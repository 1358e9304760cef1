//! `-F`

use std::io;

use super::{json, probe, program, text};
use crate::binutils::assert_has_symbol;
use crate::support::{ADIT, Process, Worker, command, require, stdout_of};
use crate::{DEBUG_FILES, LIBC};

#[test]
fn every_name_is_a_probe_and_cold_parts_are_left_out() {
    require!("nm");
    assert_has_symbol(program(), "settle.cold");
    let names = text(program(), &["-F", "*"]);
    assert!(names.is_sorted() && names.contains(&"settle".to_owned()), "{names:?}");
    for name in names {
        probe(program(), &["-D", &name]).assert_exit(0);
    }
}

#[test]
fn a_librarys_names_are_probes_though_some_are_ifuncs() {
    require!(LIBC, DEBUG_FILES);
    let names = text(LIBC, &["-F", "mem*"]);
    let args = Vec::from_iter(names.iter().flat_map(|name| ["-D", name]));
    assert!(text(LIBC, &args).len() >= names.len());
}

#[test]
fn filters_combine_as_in_perf() {
    require!();
    assert_eq!(text(program(), &["-F", "co*"]), ["complain", "consume"]);
    assert_eq!(text(program(), &["-F", "--filter", "(co* | s?ttle) & !*n"]), ["consume", "settle"]);
    assert_eq!(text(program(), &["-F", "co*", "--filter", "*[a-f]"]), ["consume"]);
    assert!(text(program(), &["-F"]).iter().all(|name| !name.starts_with('_')));
    assert_eq!(json(program(), &["-F", "main"])[0]["function"], "main");
    for malformed in ["", "a &", "(a", "a b", &"(".repeat(10_000)] {
        probe(program(), &["-F", malformed]).assert_exit(2).assert_mentions(&["expected"]);
    }
}

#[test]
fn a_process_has_its_libraries_too() {
    require!();
    let worker = Worker::start();
    let args = ["probe", "-p", &worker.pid.to_string(), "-F", "tick | getenv"];
    assert_eq!(stdout_of(&mut command(ADIT, &args)), "tick\ngetenv\n");
    worker.quit();
}

#[test]
fn a_closed_pipe_is_a_quiet_exit() {
    require!(LIBC);
    let (_, writer) = io::pipe().expect("there is a pipe");
    let output = Process::spawn_into(command(ADIT, &["probe", "-x", LIBC, "-F"]), writer).wait();
    assert_eq!(output.assert_exit(0).stderr, "");
}
