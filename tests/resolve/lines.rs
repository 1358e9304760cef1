//! A probe on a line fires once each time that the line's first statement starts.

use serde_json::Value;

use crate::binutils;
use crate::entries::in_each_round;
use crate::matrix::{Build, CLANG, LLD, for_each_build};
use crate::support::{Adit, line_number, marked_line, require};

/// Traces marked lines of `sites.c` in one run, and gives each line's values of its variable.
#[track_caller]
fn at_lines<const N: usize>(build: Build, lines: [(&str, &str); N]) -> [Vec<Value>; N] {
    let probes = lines.map(|(marker, name)| format!("{} {name}", marked_line("sites.c", marker)));
    let trace = Adit::trace(probes).run(build.sites());
    lines.map(|(marker, name)| {
        let hits = trace.values(&marked_line("sites.c", marker));
        hits.iter().map(|values| values[name].clone()).collect()
    })
}

#[test]
fn a_line_is_probed_wherever_it_was_inlined() {
    require!(CLANG, LLD);
    for_each_build(|build| {
        // gcc -O2 puts the third instance's row at its DW_AT_entry_pc, in a range that is empty.
        // The caller has an `n` too, and showing that one would be showing a wrong value.
        let [n] = at_lines(build, [("inlined-body", "n")]);
        assert_eq!(n, in_each_round(&[0, 100, 200]));
    });
}

#[test]
fn a_loops_header_fires_once_a_loop_and_its_body_once_a_turn() {
    require!(CLANG, LLD);
    for_each_build(|build| {
        let [header, body] = at_lines(build, [("loop-header", "n"), ("loop-body", "i")]);
        assert_eq!(header, [0, 1, 2, 3, 4]);
        assert_eq!(body, [0, 0, 1, 0, 1, 2, 0, 1, 2, 3]);
    });
}

#[test]
fn a_line_with_many_rows_fires_once() {
    require!("objdump", CLANG, LLD);
    for_each_build(|build| {
        let line = marked_line("sites.c", "three-calls");
        let rows = binutils::rows(build.sites().get_program(), &line);
        let has_non_statement = rows.iter().any(|(_, is_statement)| !is_statement);
        assert!(rows.len() > 1 && (has_non_statement || !build.is_optimised()), "{rows:?}");

        let [rounds] = at_lines(build, [("three-calls", "current_round")]);
        assert_eq!(rounds, [0, 1, 2, 3, 4]);
    });
}

#[test]
fn the_row_that_ends_a_sequence_is_not_code() {
    require!(CLANG, LLD);
    for_each_build(|build| {
        // That row repeats the function's only line, at the address of whatever comes next.
        let [n] = at_lines(build, [("one-line", "n")]);
        assert_eq!(n, [0, 1, 2, 3, 4]);
    });
}

#[test]
fn a_function_in_two_ranges_has_its_first_line_and_the_lines_of_both() {
    require!(CLANG, LLD);
    for_each_build(|build| {
        let [first, cold, after] =
            at_lines(build, [("chilly", "n"), ("cold-branch", "n"), ("after-cold", "n")]);
        assert_eq!(first, [0, 1, 2, 3, 4]);
        assert_eq!(cold, [3]);
        assert_eq!(after, [0, 1, 2, 3, 4]);
    });
}

#[test]
fn a_line_in_a_split_off_part_fires_for_all_its_callers() {
    require!(CLANG, LLD);
    for_each_build(|build| {
        let [n] = at_lines(build, [("split-tail", "n")]);
        assert_eq!(n, [3, 103, 4, 104]);
    });
}

#[test]
fn a_line_outside_its_inlines_ranges_takes_the_scope_that_it_is_in() {
    require!("objdump", "addr2line");
    let sites = Build::GCC_O2.sites();
    let rows = binutils::rows(sites.get_program(), &marked_line("sites.c", "outside-inline"));
    let scopes = binutils::run("addr2line", &["-fi", &rows[0].0, "-e"], sites.get_program());
    assert!(scopes.starts_with("second_host\n"), "the row is inside the inline: {scopes}");

    let [n] = at_lines(Build::GCC_O2, [("outside-inline", "n")]);
    assert_eq!(n, [0, 1, 2, 3, 4]);
}

#[test]
fn a_line_after_a_functions_name_counts_from_its_declaration() {
    require!();
    let distance = line_number("sites.c", "loop-body") - line_number("sites.c", "loops");
    let trace = Adit::trace([format!("loops:{distance} i")]).run(Build::GCC_O2.sites());
    assert_eq!(trace.numbers("i"), [0, 0, 1, 0, 1, 2, 0, 1, 2, 3]);
}

#[test]
fn a_pattern_finds_lines_by_their_text_in_a_function_or_a_file() {
    require!();
    let probes = ["a=loops;sum+=note(i)* i", "b=sites.c;*@loop-body i"];
    let trace = Adit::trace(probes).run(Build::GCC_O2.sites());
    let turns = [0, 0, 1, 0, 1, 2, 0, 1, 2, 3].map(|i| serde_json::json!({"i": i}));
    assert_eq!([trace.values("a"), trace.values("b")], [turns.clone(), turns]);

    let output = Adit::trace(["chilly;sum+=note(i)*"]).output(Build::GCC_O2.sites());
    output.assert_exit(1);
}
