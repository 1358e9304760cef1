//! Counts and values stay those of the source where the optimiser has folded code together.

use std::process::Command;

use serde_json::{Value, json};

use crate::matrix::CLANG;
use crate::support::{Adit, Program, Trace, marked_line, require};

/// Traces `folded.c` in every build, and checks each run.
fn in_every_build(probes: &[String], check: impl Fn(&Trace, &str)) {
    let levels: [&[&str]; 6] =
        [&["-O0"], &["-O1"], &["-O2"], &["-O3"], &["-Os"], &["-O2", "-flto"]];
    for (compiler, levels) in [("gcc", &levels[..]), (CLANG, &levels[..5])] {
        for flags in levels {
            let program = Program::new("folded").compiler(compiler).flags(flags).build();
            check(
                &Adit::trace(probes).run(Command::new(program)),
                &format!("{compiler} {flags:?}"),
            );
        }
    }
}

fn line(marker: &str, values: &str) -> String {
    format!("{}={} {values}", marker.replace('-', "_"), marked_line("folded.c", marker))
}

/// Fails unless each hit has the expected value of `key`, or says that it has none.
#[track_caller]
fn assert_right_or_unavailable(hits: &[Value], key: &str, expected: &[i64], build: &str) {
    assert_eq!(hits.len(), expected.len(), "{build}: {hits:?}");
    for (hit, expected) in hits.iter().zip(expected) {
        assert!(hit[key] == *expected || hit[key]["unavailable"].is_string(), "{build}: {hits:?}");
    }
}

#[test]
fn each_copy_in_an_unrolled_or_peeled_loop_counts() {
    require!(CLANG);
    in_every_build(&["put".into(), line("unrolled", "value"), "peeled".into()], |trace, build| {
        assert_right_or_unavailable(&trace.values("put"), "value", &[3, 4, 5, 6], build);
        assert_right_or_unavailable(&trace.values("unrolled"), "value", &[3, 4, 5, 6], build);
        assert_eq!(trace.values("peeled").len(), 12, "{build}");
    });
}

#[test]
fn a_call_that_starts_with_a_loop_counts_once_and_the_loops_body_each_turn() {
    require!(CLANG);
    let probes =
        ["count_down".into(), "drain".into(), "loops_at_once".into(), line("first-in-loop", "")];
    in_every_build(&probes, |trace, build| {
        assert_right_or_unavailable(&trace.values("count_down"), "from", &[5], build);
        assert_eq!(trace.values("drain").len(), 1, "{build}");
        assert_eq!(trace.values("loops_at_once").len(), 1, "{build}");
        assert_eq!(trace.values("first_in_loop").len(), 3, "{build}");
    });
}

#[test]
fn a_line_shows_values_from_before_it_ran_though_it_shares_its_address() {
    require!();
    let probes = [line("before-sum", "n"), line("between-sums", "n")];
    let trace = Adit::trace(probes).run(Command::new(Program::new("folded").build()));
    assert_eq!(
        [trace.only("before_sum"), trace.only("between_sums")],
        [json!({"n": 3}), json!({"n": 13})]
    );
}

#[test]
fn a_hidden_variable_is_never_shown_for_the_one_that_hides_it() {
    require!(CLANG);
    in_every_build(&[line("inner", "x"), line("outer", "x")], |trace, build| {
        assert_right_or_unavailable(&trace.values("inner"), "x", &[5], build);
        assert_right_or_unavailable(&trace.values("outer"), "x", &[99], build);
        if build.contains("-O0") {
            assert_eq!(trace.numbers("x"), [5, 99], "{build}");
        }
    });
}

#[test]
fn parameters_of_a_realigned_frame_are_read_where_the_caller_put_them() {
    require!(CLANG);
    in_every_build(&["realigns".into()], |trace, build| {
        assert_eq!(trace.only("realigns"), json!({"n": 3, "z": 7}), "{build}");
    });
}

#[test]
fn a_function_inlined_into_itself_never_shows_another_calls_variable() {
    require!();
    let trace =
        Adit::trace([line("base-case", "n")]).run(Command::new(Program::new("folded").build()));
    let hits = trace.values("base_case");
    assert!(!hits.is_empty());
    assert!(hits.iter().all(|hit| hit["n"].as_i64().is_none_or(|n| n < 2)), "{hits:?}");
}

#[test]
fn a_line_that_can_be_entered_in_its_middle_counts_once() {
    require!(CLANG);
    for level in ["-O1", "-O2", "-Os"] {
        let program = Program::new("folded").compiler(CLANG).flags(&[level]).build();
        let trace = Adit::trace([line("threaded", "a")]).run(Command::new(program));
        assert_right_or_unavailable(&trace.values("threaded"), "a", &Vec::from_iter(0..9), level);
    }
}

#[test]
fn an_alias_covers_the_inlined_calls_of_its_function() {
    require!();
    let trace = Adit::trace(["twice"]).flag("-v").run(Command::new(Program::new("folded").build()));
    trace.output.assert_mentions(&["folded:main+"]);
    assert_eq!(trace.only("twice"), json!({"n": 3}));
}
