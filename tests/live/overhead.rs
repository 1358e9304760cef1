//! `--max-overhead`. A spinning worker does nothing but hit its probe, so on any machine, however
//! loaded, the traps are most of its CPU time.

use std::io::{self, Write};
use std::process::Command;

use serde_json::Value;

use crate::support::{ADIT, Output, Process, Worker, catalog, command, require, wait_until};

fn adit(args: &[&str], worker: &Worker) -> Command {
    let mut adit = command(ADIT, args);
    adit.args(["-p", &worker.pid.to_string()]);
    adit
}

fn start(args: &[&str], worker: &Worker) -> Process {
    let mut adit = Process::spawn(adit(args, worker));
    adit.await_stderr("tracing ");
    adit
}

/// The lines before the summary, and the summary.
#[track_caller]
fn results(output: &Output) -> (Vec<Value>, Value) {
    let lines = output.assert_exit(0).stdout.lines().filter(|line| line.starts_with('{'));
    let mut lines =
        Vec::from_iter(lines.map(|line| serde_json::from_str::<Value>(line).expect(line)));
    let summary = lines.pop().expect("there is a summary")["summary"].take();
    (lines, summary)
}

#[test]
fn a_hot_probe_is_detached_and_the_others_go_on() {
    require!();
    let mut worker = Worker::start();
    let pristine = worker.code_of("tick");
    let mut adit =
        start(&["trace", "shared_tick n", "tick n", "--rate", "50/s", "--json"], &worker);
    worker.spin("tick");
    adit.await_stderr("warning: `tick` is detached");
    wait_until("the code is restored", || worker.code_of("tick") == pristine);
    // The limit on the rate starts afresh each second.
    std::thread::sleep(std::time::Duration::from_secs(1));
    worker.call("shared_tick", 0..3);
    worker.quit();
    let (events, summary) = results(&adit.wait());

    let (calm, hot) = (&summary["windows"][0], &summary["windows"][1]);
    assert_eq!([&calm["probe"], &hot["probe"]], ["shared_tick", "tick"]);
    assert!(calm["detached"].is_null(), "{summary}");
    assert!(hot["detached"]["cores"].as_f64() > hot["detached"]["allowed_cores"].as_f64());
    let times = |name: &str| {
        let events = events.iter().filter(|event| event["event"] == name);
        Vec::from_iter(events.map(|event| event["time_ns"].as_u64().unwrap()))
    };
    let covers = |window: &Value, time: &u64| {
        (window["start_ns"].as_u64().unwrap()..window["end_ns"].as_u64().unwrap()).contains(time)
    };
    assert!(!times("tick").is_empty() && times("tick").iter().all(|time| covers(hot, time)));
    let late = times("shared_tick");
    assert!(late.len() == 3 && late.iter().all(|time| covers(calm, time) && !covers(hot, time)));
}

#[test]
fn the_run_ends_with_its_last_probe_and_totals_say_what_they_cover() {
    require!();
    let mut worker = Worker::start();
    worker.spin("tick");
    for verb in ["count", "latency"] {
        let output = start(&[verb, "tick", "-v"], &worker).wait();
        output.assert_exit(0).assert_mentions(&["traps cost", "--max-overhead"]);
        assert!(!output.stderr.contains("for want of a trial"), "{}", output.stderr);
        let last = output.stdout.lines().last().unwrap();
        assert!(last.starts_with("`tick` covers ") && last.ends_with("detached"), "{last}");
    }
    worker.quit();
}

#[test]
fn probes_are_detached_while_both_outputs_are_blocked() {
    require!();
    let mut worker = Worker::start();
    let functions = ["tick", "shared_tick"];
    let pristine = functions.map(|function| worker.code_of(function));
    let (reader, mut writer) = io::pipe().unwrap();
    let mut shell = command("sh", &["-c", r#"exec "$@" 2>&1"#, "sh", ADIT]);
    shell.args(adit(&["trace", "tick", "shared_tick", "--buffer", "64KiB"], &worker).get_args());
    let adit = Process::spawn_into(shell, writer.try_clone().unwrap());
    let mut reader = io::BufReader::new(reader);
    io::BufRead::read_line(&mut reader, &mut String::new()).unwrap();
    // This leaves no room for even a short message.
    let filler = std::thread::spawn(move || writer.write_all(&[b'\n'; 1 << 20]));

    for (function, pristine) in functions.into_iter().zip(pristine) {
        assert_ne!(worker.code_of(function), pristine);
        worker.spin(function);
        wait_until("the code is restored", || worker.code_of(function) == pristine);
    }
    worker.quit();
    let text = io::read_to_string(reader).unwrap();
    filler.join().unwrap().unwrap();
    adit.wait().assert_exit(0);
    assert_eq!(text.matches("until it was detached").count(), 2);
}

#[test]
fn off_lifts_the_limit() {
    require!();
    let mut worker = Worker::start();
    let unlimited = start(&["count", "tick", "--max-overhead", "off", "--json"], &worker);
    // The run beside it shows when the limit would have struck.
    let limited = start(&["count", "tick", "--json"], &worker);
    worker.spin("tick");
    let (_, cut) = results(&limited.wait());
    // The spinning thread need not get another turn before the worker ends.
    worker.call("tick", 0..100);
    worker.quit();
    let (_, whole) = results(&unlimited.wait());

    assert!(cut["windows"][0]["detached"].is_object(), "{cut}");
    assert!(whole["windows"].is_null(), "{whole}");
    let [whole, cut] = [whole, cut].map(|summary| summary["hits"].as_u64().expect("a count"));
    assert!(whole >= cut + 100, "{whole} hits in all, and {cut} until the limit struck");
}

#[test]
fn a_launched_command_has_a_limit_only_if_it_is_given_one() {
    require!();
    let run = |args: &[&str]| {
        let mut adit = command(ADIT, &["count", "tick", "--json"]);
        adit.args(args).arg("--").arg(catalog::worker());
        let mut adit = Process::spawn(adit);
        adit.send("spin tick");
        results(&adit.wait()).1
    };
    assert!(run(&["--max-overhead", "5%"])["windows"][0]["detached"].is_object());
    assert!(run(&["-d", "1.2"])["windows"].is_null());
}

#[test]
fn a_rare_probe_costs_no_trial() {
    require!();
    let mut worker = Worker::start();
    let mut adit = start(&["trace", "tick", "-v", "--interval", "300ms"], &worker);
    worker.call("tick", 0..5);
    (0..2).for_each(|_| adit.await_stderr("so far"));
    worker.quit();
    let output = adit.wait();

    output.assert_exit(0).assert_mentions(&["5 delivered"]);
    assert!(!output.stderr.contains("traps cost"), "{}", output.stderr);
}
