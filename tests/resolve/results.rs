//! `$retval` by each language's conventions, and the programs that a uretprobe would kill.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::matrix::CLANG;
use crate::support::{Adit, Program, require};

const UNUSED: &str = "optimized out: no caller uses it";
const PARTLY_UNUSED: &str = "optimized out: no caller uses all of it";

fn dropping_builds() -> [PathBuf; 2] {
    ["gcc", CLANG].map(|it| Program::from_source("dropped.c", it).flags(&["-g", "-O2"]).build())
}

fn cpp_builds() -> impl Iterator<Item = PathBuf> {
    let builds = [("g++", "-O0"), ("g++", "-O2"), ("clang++-22", "-O2")].into_iter();
    builds.map(|(compiler, level)| {
        Program::from_source("results.cpp", compiler)
            .flags(&["-g", "-std=c++20", "-fno-eliminate-unused-debug-types", level])
            .build()
    })
}

fn rust_builds() -> [PathBuf; 2] {
    ["-Copt-level=0", "-Copt-level=2"].map(|level| {
        Program::from_source("results.rs", "rustc").flags(&["-Cdebuginfo=2", level]).build()
    })
}

fn go_build() -> PathBuf {
    Program::from_source("results.go", "go").build()
}

/// These tests also run in the arm64 VM, whose runner calls this on the host first.
#[test]
#[cfg(target_arch = "aarch64")]
fn build_programs() {
    let all = cpp_builds().chain(dropping_builds()).chain(rust_builds()).chain([go_build()]);
    all.for_each(|built| assert!(built.is_file()));
}

/// `expected` has the first result of each function, whose names all start with `prefix`. With
/// `--exact` it is read at the `ret`, and otherwise wherever that is cheapest.
#[track_caller]
fn assert_results(program: &Path, prefix: &str, expected: &Value) {
    let names = Vec::from_iter(expected.as_object().expect("an object").keys());
    for flag in ["-v", "--exact"] {
        let probes = names.iter().map(|name| format!("{name}={prefix}{name}%return"));
        let trace = Adit::trace(probes).flag(flag).run(Command::new(program));
        for name in &names {
            let (shown, expected) = (&trace.values(name)[0]["$retval"], &expected[name]);
            assert!(
                agrees(shown, expected),
                "{name} in {program:?} {flag}: {shown} for {expected}"
            );
        }
    }
}

/// A floating-point number can be read only once it has left its register.
fn agrees(shown: &Value, expected: &Value) -> bool {
    match (shown, expected) {
        (_, Value::Number(number))
            if number.is_f64() && *shown == json!({"unavailable": "in a vector register"}) =>
        {
            true
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| agrees(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| agrees(a, b))
        }
        _ => shown == expected,
    }
}

/// `handle(n)` is `n + 100` for 0, 2 and 4, and is left by unwinding for 1 and 3.
#[track_caller]
fn assert_survives_unwinding(program: &Path, function: &str) {
    let trace = Adit::trace([format!("{function}%return")]).run(Command::new(program));
    assert_eq!([trace.numbers("n"), trace.numbers("$retval")], [[0, 2, 4], [100, 102, 104]]);
    assert_eq!(trace.account["unreturned"], 2, "{program:?}");
}

#[test]
fn cpp_results_are_in_registers_or_behind_the_hidden_pointer() {
    require!("g++", CLANG);
    let expected = json!({
        "flag": true, "byte": -5, "real": 2.5, "wide": 5u64 << 60, "small": {"a": -5, "b": 5},
        "pair": {"a": 5, "b": "two"}, "mixed": {"a": 2.5, "b": 5}, "large": {"a": 5, "b": 6, "c": 7},
        "guard": {"id": 5}, "wrapped": {"guard": {"id": 5}}, "text": "xxxxx", "view": "fgh",
        "maybe": 5, "list": [5, 5], "nothing": null,
    });
    for program in cpp_builds() {
        assert_results(&program, "::", &expected);
        let adit = Adit::trace(["owned%return $retval->c", "--if", "$retval->a == n + 10"]);
        assert_eq!(adit.run(Command::new(&program)).numbers("$retval->c"), [17], "{program:?}");
    }
}

#[test]
fn cpp_that_throws_through_the_function_lives() {
    require!("g++", CLANG);
    cpp_builds().for_each(|program| assert_survives_unwinding(&program, "handle"));
}

#[test]
#[cfg(target_arch = "x86_64")]
fn cpp_that_throws_by_way_of_a_table_or_a_retpoline_lives() {
    require!("g++");
    for flags in [&["-fno-pie", "-no-pie"][..], &["-fpie", "-pie"], &["-mindirect-branch=thunk"]] {
        let program = Program::from_source("tables.cpp", "g++").flags(&["-g", "-O2"]).flags(flags);
        let probes = ["dispatch", "choose", "relay"].map(|name| format!("{name}={name}%return n"));
        let trace = Adit::trace(probes).run(Command::new(program.build()));
        for name in ["choose", "relay"] {
            assert_eq!(
                json!(trace.values(name)),
                json!([{"n": 0}, {"n": 2}, {"n": 4}]),
                "{flags:?}"
            );
        }
    }
}

#[test]
fn rust_results_follow_the_layout_of_their_types() {
    require!("rustc");
    let expected = json!({
        "number": -5, "wide": 5u64 << 60, "newtype": [5], "tuple": [1, 5],
        "mixed": [0.5, 5], "bytes": [1, 2, 5], "words": [1, 5],
        "three": {"a": 1, "b": 2, "c": 5}, "slice": "fgh", "string": "xxxxx", "some": {"Some": 5},
        "none": "None", "niche": {"Some": "fgh"}, "boxed": {"Some": 5}, "same": {"Err": -5},
        "packed": {"Ok": 5}, "uneven": {"Err": 5}, "refused": {"Err": "Expired"},
        "unit": {"Err": "Declined"}, "message": {"Err": "yyyyy"}, "shape": {"Square": 5}, "nothing": null,
        "sure": {"Ok": [5, 2]}, "done": {"Ok": []}, "doomed": {"Err": 5}, "huge": {"Some": 5},
    });
    rust_builds().iter().for_each(|program| assert_results(program, "results::", &expected));
}

#[test]
fn rust_results_are_read_by_the_convention_that_the_code_shows() {
    require!("rustc");
    let expected = json!({
        "two": {"a": 6, "b": 7}, "trio": {"a": 6, "b": 7, "c": 8}, "scaled": {"a": 0.5, "b": 7},
        "either": {"Right": 9}, "called": {"a": 1, "b": 2, "c": 8}, "tuple": [6, 1], "optional": {"Some": 8},
        "array": [6, 7], "outcome": {"Err": 6},
    });
    let unknown = json!({"unavailable": "it is not known how this type is returned"});
    for program in rust_builds() {
        for module in ["rust", "rust_pointer"] {
            assert_results(&program, &format!("results::{module}::"), &expected);
        }
        for module in ["c", "c_pointer"] {
            let names = Vec::from_iter(expected.as_object().unwrap().keys());
            let probes = names.iter().map(|it| format!("{it}=results::{module}::{it}%return"));
            let trace = Adit::trace(probes).run(Command::new(&program));
            for name in names {
                // Nothing shows that a function leaves a register as it is, if it also works with it.
                let may_be_unknown = !["trio", "called"].contains(&&**name);
                let shown = &trace.values(name)[0]["$retval"];
                let is_unknown = *shown == unknown || *shown == json!([unknown, unknown]);
                let is_right = agrees(shown, &expected[name]) || may_be_unknown && is_unknown;
                assert!(is_right, "{module}::{name} in {program:?}: {shown}");
            }
        }
    }
}

#[test]
fn a_rust_result_that_is_not_returned_whole_is_unavailable() {
    require!("rustc");
    let [plain, optimized] = rust_builds();
    let whole = json!({"halved": [6, 7], "halved_struct": {"a": 6, "b": 7}, "constant": 6});
    assert_results(&plain, "results::", &whole);
    let half = json!({"unavailable": PARTLY_UNUSED});
    let less = json!({"halved": half, "halved_struct": half, "constant": {"unavailable": UNUSED}});
    assert_results(&optimized, "results::", &less);
}

#[test]
fn a_c_result_that_may_have_been_dropped_is_shown_only_if_a_caller_uses_it() {
    require!(CLANG);
    let (unused, pair) = (json!({"unavailable": UNUSED}), json!({"a": 35, "b": 40}));
    let halves = [pair.clone(), json!({"unavailable": PARTLY_UNUSED})];
    for (program, half) in dropping_builds().iter().zip(halves) {
        let expected = json!({
            "before_return": unused, "before_branch": unused, "in_loop": unused,
            "returned_in_vain": unused, "second_only": half,
            "after_branch": 35, "returned_twice": 35, "both": pair,
        });
        assert_results(program, "", &expected);
    }
}

#[test]
fn rust_that_panics_through_the_function_lives() {
    require!("rustc");
    rust_builds().iter().for_each(|program| assert_survives_unwinding(program, "results::handle"));
}

#[test]
fn go_has_several_results_in_registers_and_on_the_stack() {
    require!("go");
    let expected = json!({
        "one": -5, "several": [5, "fgh", true], "stacked": [7, [5, 6]],
        "padded": [0.5, {"tag": 1, "x": 2, "y": 5}],
    });
    assert_results(&go_build(), "main.", &expected);
    let adit = Adit::trace(["main.failing%return $retval.0", "--if", "$retval.err.tab != 0"]);
    assert_eq!(adit.run(Command::new(go_build())).numbers("$retval.0"), [10]);
}

#[test]
fn go_that_grows_its_stack_in_the_function_lives_and_each_call_is_paired() {
    require!("go");
    let trace = Adit::trace(["main.grow%return"]).run(Command::new(go_build()));
    let mut calls = Vec::from_iter(
        trace.events.iter().map(|e| ["id", "depth", "$retval"].map(|key| e.number(key))),
    );
    calls.sort_unstable();
    let expected = (1..=4).flat_map(|id| (0..100).map(move |depth| [id, depth, id * depth]));
    assert_eq!(calls, Vec::from_iter(expected));
    assert_eq!(trace.account.as_object().unwrap().len(), 5, "{}", trace.account);
}
