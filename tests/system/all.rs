//! `-a`: every process, whenever it started.

use crate::assert_in_vm;
use crate::support::{Adit, Worker, catalog};

/// Checks that `function` is seen in a process older than the run, a younger one, and its child.
#[track_caller]
fn assert_seen_everywhere(adit: Adit, function: &str) {
    let mut older = Worker::start();
    let tracing = adit.flag("-a").attach();
    let mut younger = Worker::start();
    older.call(function, 0..3);
    younger.call(function, 10..13);
    let parent = younger.pid;
    younger.fork();
    younger.call(function, 20..23);
    let trace = tracing.interrupt();

    let seen = [older.pid, parent, younger.pid].map(|pid| trace.numbers_in(pid, "n"));
    assert_eq!(seen, [[0, 1, 2], [10, 11, 12], [20, 21, 22]]);
    older.quit();
    younger.quit();
}

#[test]
fn a_named_executable_is_traced_in_every_process() {
    assert_in_vm();
    assert_seen_everywhere(Adit::trace(["tick n"]).option("-x", catalog::worker()), "tick");
}

#[test]
fn libc_is_found_without_being_named() {
    assert_in_vm();
    assert_seen_everywhere(Adit::trace(["l64a n"]), "l64a");
}

#[test]
fn a_named_library_is_traced_from_the_moment_that_anybody_loads_it() {
    assert_in_vm();
    let tracing = Adit::trace(["plugin_tick n", "-a"]).option("-x", catalog::plugin()).attach();
    let mut worker = Worker::start();
    worker.order(&format!("load {}", catalog::plugin().display()));
    worker.call("plugin_tick", 0..2);

    assert_eq!(tracing.interrupt().numbers_in(worker.pid, "n"), [-1, 0, 1]);
}
