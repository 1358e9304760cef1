//! The ways to see a call end, held against each other on real code and across compilers.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::differential::python_tour;
use crate::matrix::for_each_build;
use crate::support::{Adit, Process, Program, Totals, Trace, command, require, wait_until};
use crate::{PYTHON, matrix};

fn results(trace: &Trace, event: &str) -> Value {
    trace.values(event).iter().map(|values| values["$retval"].clone()).collect()
}

#[test]
fn a_call_by_way_of_a_function_of_two_bytes_is_seen_to_return() {
    require!();
    let program =
        Program::new("shortcut").flags(&["-fcf-protection=none", "-fno-toplevel-reorder"]).build();
    // Behind a wrapper, there is no uretprobe.
    let wrapped = command("env", &[program.to_str().unwrap()]);
    let trace = Adit::trace(["twice%return"]).option("-x", &program).run(wrapped);
    assert_eq!(trace.numbers("$retval"), [2, 4]);
}

#[test]
fn every_compiler_has_its_returns_seen_once() {
    require!(matrix::CLANG, matrix::LLD);
    for_each_build(|build| {
        let program = build.program("calls").build();
        let probes =
            ["settle", "relay", "classify", "wrap"].map(|f| format!("{f}={f}%return $retval"));
        // Behind a wrapper, there is no uretprobe.
        let wrapped = command("env", &[program.to_str().unwrap(), "plain"]);
        let trace = Adit::trace(probes).option("-x", &program).run(wrapped);
        let seen = ["settle", "relay", "classify", "wrap"].map(|event| results(&trace, event));
        assert_eq!(json!(seen), json!([[10, 40, 90], [-5, 12], [-1, -1, 0, 0, 1, 2], [5, 7]]));
    });
}

/// Three adits watch one execution. With `--exact` each `ret` has a trap of its own, and entry
/// probes count the calls.
#[test]
fn traps_ahead_of_a_return_see_what_the_return_itself_does() {
    require!(PYTHON);
    let mut tour = Process::spawn(python_tour());
    tour.await_stdout("ready");
    wait_until("the tour waits for its cue", || tour.is_asleep());
    let runs =
        [("%return", "-v", "$retval:s8"), ("%return", "--exact", "$retval:s8"), ("", "-v", "0")];
    let tracers = runs.map(|(end, flag, sum)| {
        let probes = ["PyList_*", "PyLong_*", "PySet_*", "PyTuple_*", "PyUnicode_[CF]*"];
        let adit = Adit::new("count", probes.map(|pattern| format!("{pattern}{end}")));
        adit.flag(flag).option("--sum", sum).pids(&[tour.pid()]).attach()
    });
    tour.send("");
    tour.wait().assert_exit(0);
    let [moved, exact, entries] = tracers.map(|tracing| tracing.totals());

    let exits = moved.output.stderr.lines().filter(|line| line.starts_with("  ends at"));
    assert!(exits.filter(|line| line.ends_with("emulated)")).count() >= 40, "too few moved");
    assert!(moved.rows.len() >= 25 && moved.account["unreturned"].is_null(), "{}", moved.account);
    let by_event = |totals: &Totals, column: &str| {
        BTreeMap::from_iter(
            totals.rows.iter().map(|row| (row["event"].to_string(), row[column].clone())),
        )
    };
    assert_eq!(by_event(&moved, "count"), by_event(&exact, "count"));
    assert_eq!(by_event(&moved, "sum"), by_event(&exact, "sum"));
    // Some inlined instances are not covered.
    let (mut calls, returns) = (by_event(&entries, "count"), by_event(&moved, "count"));
    calls.retain(|event, count| returns.get(event) != Some(count));
    assert!(calls.len() * 5 <= returns.len(), "{calls:?}");
    assert!(
        calls
            .iter()
            .all(|(event, count)| count.as_u64() > returns.get(event).and_then(Value::as_u64))
    );
}
