//! What a run prints, and where.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use serde_json::json;
use tempfile::NamedTempFile;

use crate::support::{Adit, Summary, Trace, Worker, catalog, command, require};

/// A quote, a backslash, and what moves a terminal's cursor or recolours it, in C0 and C1 forms.
const UNRULY_TEXT: &str = "a\x1b[31m\"\\\n\r\x08\x7f\u{9b}z";
const UNRULY_NAME: &str = "x\x1b[2J\n\"y";

fn display(args: &[&str]) -> Command {
    command(catalog::display(), args)
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

#[test]
fn a_text_line_says_who_where_when_and_what() {
    require!();
    let output = Adit::trace(["show a s p v arr gone"]).output(display(&[]));
    output.assert_exit(0);

    let (header, rest) = output.stdout.split_once(": ").unwrap();
    assert_eq!(rest, "show: a=1 s=\"text\" p=0x10 v={x=1, y=2} arr=[1, 2] gone=<optimized out>\n");
    let [comm, ids, cpu, seconds] = header.split_whitespace().collect::<Vec<_>>()[..] else {
        panic!("not COMM PID/TID [CPU] SECONDS: {header}");
    };
    assert_eq!(comm, "display");
    assert!(ids.split_once('/').is_some_and(|(pid, tid)| is_number(pid) && pid == tid), "{ids}");
    assert!(cpu.starts_with('[') && is_number(cpu.trim_matches(['[', ']'])), "{cpu}");
    assert!(
        seconds.split_once('.').is_some_and(|(s, f)| is_number(s) && is_number(f)),
        "{seconds}"
    );
}

#[test]
fn a_text_run_ends_with_its_summary_on_stderr() {
    require!();
    let output =
        Adit::trace(["visit id", "--if", "id < 2"]).output(command(catalog::filter(), &[]));

    assert_eq!(output.assert_exit(0).stdout.lines().count(), 2);
    let summary = output.stderr.lines().last();
    assert_eq!(summary, Some("6 hits: 4 filtered, 0 skipped, 2 delivered, 0 lost"));
}

#[test]
fn json_goes_to_stdout_with_nothing_else() {
    require!();
    let output = Adit::trace(["shown=show first=a s", "--json"]).output(display(&[]));
    let trace = Trace::parse(&output.assert_exit(0).stdout.clone(), output);

    assert_eq!(trace.only("shown"), json!({"first": 1, "s": "text"}));
    assert_eq!(trace.summary, Summary::all_delivered(1));
}

#[test]
fn an_event_and_its_dollar_values_name_the_same_thread() {
    require!();
    let mut worker = Worker::start();
    let tracing = Adit::trace(["tick $pid $tid $cpu $comm"]).pids(&[worker.pid]).attach();
    worker.order("new-thread tick 0 2");
    let trace = tracing.interrupt();

    let [first, second] = &trace.events[..] else { panic!("{:?}", trace.events) };
    assert_eq!((first.pid, first.comm.as_str()), (worker.pid, "worker"));
    let expected =
        json!({"$pid": worker.pid, "$tid": first.tid, "$cpu": first.cpu, "$comm": "worker"});
    assert_eq!(first.values, expected);
    assert!(0 < first.time_ns && first.time_ns <= second.time_ns);
}

#[test]
fn an_output_file_is_replaced_and_leaves_stdout_to_the_command() {
    require!();
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, "left from an earlier run\n".repeat(100)).unwrap();
    let adit = Adit::trace(["main argc"]).option("-o", file.path());
    let output = adit.output(command(catalog::filter(), &["enumerators"]));

    let printed = &output.assert_exit(0).stdout;
    assert!(printed.lines().count() == 2 && printed.starts_with("r->colour"), "{printed}");
    let text = fs::read_to_string(&file).unwrap();
    assert!(text.lines().count() == 1 && text.ends_with(": main: argc=2\n"), "{text}");
}

#[test]
fn control_characters_never_reach_text_output() {
    require!();
    let output = Adit::trace(["show s $comm"]).output(display(&[UNRULY_NAME, UNRULY_TEXT]));

    let line = output.assert_exit(0).stdout.strip_suffix('\n').unwrap();
    assert!(line.contains("[31m") && line.contains("[2J"), "the rest should be there: {line:?}");
    assert!(!line.contains(char::is_control), "{line:?}");
}

#[test]
fn json_carries_control_characters_exactly() {
    require!();
    let trace = Adit::trace(["show s"]).run(display(&[UNRULY_NAME, UNRULY_TEXT]));

    assert_eq!(trace.only("show"), json!({"s": UNRULY_TEXT}));
    assert_eq!(trace.events[0].comm, UNRULY_NAME);
}

#[test]
fn json_stays_valid_when_the_bytes_are_not_utf8() {
    require!();
    let mut target = display(&[]);
    target.args([OsStr::from_bytes(b"cut\xe2\x82"), OsStr::from_bytes(b"one\xff\xc0two")]);
    let trace = Adit::trace(["show s"]).run(target);

    let values = trace.only("show");
    let text = values["s"].as_str().unwrap();
    assert!(text.starts_with("one") && text.ends_with("two") && text != "onetwo", "{text:?}");
    assert!(trace.events[0].comm.starts_with("cut"));
}

#[test]
fn a_long_string_is_cut_and_says_so() {
    require!();
    let shown = |length| {
        let target = display(&["display", &"x".repeat(length)]);
        Adit::trace(["show s"]).run(target).only("show")["s"].take()
    };
    assert_eq!(shown(1023), "x".repeat(1023));
    assert_eq!(shown(3000), json!({"truncated": "x".repeat(1024)}));
}

#[test]
fn the_ebpf_programs_log_shows_only_under_vv() {
    require!();
    let log = |verbosity| Adit::trace(["show a", verbosity]).run(display(&[])).output;

    log("-vv").assert_mentions(&["ebpf:"]);
    assert!(!log("-v").stderr.contains("ebpf:"));
}
