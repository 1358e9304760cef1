//! The commands that adit is for, on programs and libraries as a distribution ships them.

use std::process::Command;
use std::thread;
use std::time::Duration;

use nix::sys::signal::Signal;
use serde_json::json;

use crate::gdb::{self, Probe};
use crate::support::{Adit, Program, Worker, command, marked_line, require};
use crate::{DEBUG_FILES, PYTHON, binutils};

/// `tour.c`, with every call that it makes left to libc.
pub(crate) fn libc_tour() -> Command {
    command(Program::new("tour").flags(&["-fno-builtin", "-fno-inline"]).build(), &[])
}

#[test]
fn the_types_of_cpythons_dict_keys_are_those_that_gdb_sees() {
    require!("gdb", PYTHON);
    let mut python = command(PYTHON, &["-c", "import json"]);
    python.env("PYTHONHASHSEED", "0").env("PYTHONDONTWRITEBYTECODE", "1");
    let probe = Probe::entry("PyDict_SetItem", &["key->ob_type->tp_name"]);
    let adit = Adit::trace([probe.for_adit()]);
    let expected = gdb::watch(&python, &[probe]).remove(0);
    let seen = adit.run(python).values("PyDict_SetItem");

    assert!(expected.contains(&json!({"key->ob_type->tp_name": "str"})));
    assert_eq!(seen.len(), expected.len());
    assert_eq!(seen.iter().zip(&expected).find(|(seen, expected)| seen != expected), None);
}

#[test]
fn large_allocations_of_a_running_process_are_picked_out() {
    require!(DEBUG_FILES);
    let mut worker = Worker::start();
    let tracing =
        Adit::trace(["malloc bytes", "--if", "bytes > 4096"]).pids(&[worker.pid]).attach();
    worker.call("malloc", 4090..4100);
    let trace = tracing.interrupt();

    assert_eq!(trace.numbers("bytes"), [4097, 4098, 4099]);
    assert_eq!(trace.summary.filtered, 7);
}

#[test]
fn a_line_shows_a_local_and_a_path_through_pointers() {
    require!();
    let line = marked_line("orders.c", "charge");
    let orders = command(Program::new("orders").build(), &[]);
    let trace = Adit::trace([format!("{line} fee req->user->name")]).run(orders);

    let expected = [(10, "Ada"), (25, "Grace"), (3, "Ada")]
        .map(|(fee, name)| json!({"fee": fee, "req->user->name": name}));
    assert_eq!(trace.values(&line), expected);
}

#[test]
fn a_librarys_global_is_read_from_the_executable_that_copied_it() {
    require!("readelf", DEBUG_FILES);
    let options = Program::new("options").flags(&["-fno-PIE", "-no-pie"]).build();
    let relocations = binutils::run("readelf", &["--wide", "--relocs"], &options);
    assert!(relocations.lines().any(|line| line.contains("_COPY") && line.contains("optind")));

    let trace = Adit::trace(["getopt optind"]).run(command(options, &["-a", "-b", "-c"]));
    assert_eq!(trace.numbers("optind"), [1, 2, 3, 4]);
}

#[test]
fn a_signal_that_comes_twice_as_from_timeout_still_ends_with_the_summary() {
    require!();
    let mut worker = Worker::start();
    let tracing = Adit::trace(["tick n"]).pids(&[worker.pid]).attach();
    worker.call("tick", 0..3);

    tracing.adit.signal(Signal::SIGINT);
    // Two that are pending at once would be delivered as one.
    thread::sleep(Duration::from_millis(5));
    assert_eq!(tracing.interrupt().numbers("n"), [0, 1, 2]);
}
