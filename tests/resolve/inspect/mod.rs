//! `adit probe`, on a program that is written to be listed.

mod definitions;
mod events;
mod functions;
mod lines;
mod variables;

use std::ffi::OsStr;
use std::path::PathBuf;

use serde_json::Value;

use crate::support::{ADIT, Output, Process, Program, command, line_number, marked_line};

const SOURCE: &str = "inspected.c";

fn program() -> PathBuf {
    Program::new("inspected").build()
}

fn line(marker: &str) -> usize {
    line_number(SOURCE, marker)
}

fn place(marker: &str) -> String {
    marked_line(SOURCE, marker)
}

fn probe(file: impl AsRef<OsStr>, args: &[&str]) -> Output {
    let mut adit = command(ADIT, &["probe", "-x"]);
    adit.arg(file).args(args);
    Process::spawn(adit).wait()
}

/// The lines that a successful run prints.
#[track_caller]
fn text(file: impl AsRef<OsStr>, args: &[&str]) -> Vec<String> {
    probe(file, args).assert_exit(0).stdout.lines().map(str::to_owned).collect()
}

#[track_caller]
fn json(file: impl AsRef<OsStr>, args: &[&str]) -> Vec<Value> {
    let lines = text(file, &[args, &["--json"]].concat());
    lines.iter().map(|line| serde_json::from_str(line).expect("each line is JSON")).collect()
}
