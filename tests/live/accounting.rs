//! Every hit is accounted for, whatever the load and however slow the reader.

use std::{io, thread};

use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::{Adit, Process, Summary, Trace, Worker, catalog, command, in_vm, require};

#[test]
fn hits_are_split_exactly_between_filtered_and_delivered() {
    require!();
    let mut worker = Worker::start();
    let tracing = Adit::trace(["tick n", "--if", "n % 4 == 0"]).pids(&[worker.pid]).attach();
    worker.call("tick", 0..200);
    let trace = tracing.interrupt();

    assert_eq!(trace.numbers("n"), Vec::from_iter((0..200).step_by(4)));
    let expected = Summary { hits: 200, filtered: 150, skipped: 0, delivered: 50, lost: 0 };
    assert_eq!(trace.summary, expected);
}

#[test]
fn a_blocked_reader_loses_counted_events_and_never_stalls_the_target() {
    require!();
    let calls = if in_vm() { 40_000 } else { 200_000 };
    let mut worker = Worker::start();
    let (reader, writer) = io::pipe().unwrap();
    let adit = Adit::trace(["tick n", "--json", "--buffer", "64KiB", "--if", "n % 4 != 0"]);
    let mut adit = Process::spawn_into(adit.pids(&[worker.pid]).into_command(), writer);
    adit.await_stderr("tracing ");

    // The worker does all its work and exits before anybody reads the pipe.
    worker.call("tick", 0..calls as i64);
    worker.quit();
    let json = thread::spawn(|| io::read_to_string(reader).unwrap());
    let output = adit.wait();
    output.assert_exit(0);
    let trace = Trace::parse(&json.join().unwrap(), output);

    let summary = trace.summary;
    assert_eq!((summary.hits, summary.filtered, summary.skipped), (calls, calls / 4, 0));
    assert!(summary.delivered > 0 && summary.lost > 0, "{summary:?}");
    assert!(trace.numbers("n").is_sorted_by(|a, b| a < b), "the survivors are out of order");
}

#[test]
fn filtered_hits_take_no_room_in_the_rings() {
    require!();
    let mut worker = Worker::start();
    let adit = Adit::trace(["tick n", "--buffer", "64KiB", "--if", "n >= 19998"]);
    let tracing = adit.pids(&[worker.pid]).attach();

    // With adit stopped, only a filter in the kernel can keep the rings from overflowing.
    tracing.adit.signal(Signal::SIGSTOP);
    worker.call("tick", 0..20_000);
    tracing.adit.signal(Signal::SIGCONT);
    let trace = tracing.interrupt();

    assert_eq!(trace.numbers("n"), [19_998, 19_999]);
    assert_eq!((trace.summary.hits, trace.summary.lost), (20_000, 0));
}

#[test]
fn eight_threads_on_two_cpus_give_whole_records_in_order() {
    require!();
    const THREADS: usize = 8;
    let calls = if in_vm() { 500 } else { 10_000 };
    let trace = Adit::trace(["stamp thread n *seal text", "--buffer", "32MiB"])
        .run(command(catalog::storm(), &[&calls.to_string()]));
    assert_eq!(trace.summary, Summary::all_delivered(THREADS * calls));

    let mut next = [0; THREADS];
    for event in &trace.events {
        let thread = event.number("thread") as usize;
        let n = next[thread];
        let copies = [n * THREADS + thread; 4];
        let expected = json!({
            "thread": thread,
            "n": n,
            "*seal": {"tid": event.tid, "copies": copies},
            "text": format!("call {n} of thread {thread}"),
        });
        assert_eq!(event.values, expected);
        next[thread] += 1;
    }
}
