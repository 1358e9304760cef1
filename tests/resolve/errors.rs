//! A probe that cannot work is refused, with what would work, before the command has run.

use crate::binutils;
use crate::matrix::Build;
use crate::support::{Adit, Output, Process, Program, catalog, command, require};

/// Runs adit on `values.c`, expecting it to fail.
#[track_caller]
fn refusal(args: &[&str]) -> Output {
    let output = Adit::trace(args).output(Build::GCC_O2.values());
    output.assert_exit(1).assert_mentions(&["error: "]);
    assert_eq!(output.stdout, "");
    output
}

fn without_launching(args: &[&str]) -> Output {
    Process::spawn(Adit::trace(args).into_command()).wait()
}

#[test]
fn an_unknown_function_brings_up_similar_ones() {
    require!();
    refusal(&["elemnts"]).assert_mentions(&["elemnts", "elements"]);
}

#[test]
fn an_unknown_variable_lists_those_in_scope() {
    require!();
    refusal(&["elements nonesuch"]).assert_mentions(&["nonesuch", "grid", "words", "points"]);
}

#[test]
fn an_unknown_member_lists_those_of_the_struct() {
    require!();
    refusal(&["members req->user->nonesuch"]).assert_mentions(&["nonesuch", "name", "country"]);
}

#[test]
fn an_unknown_name_in_a_filter_is_refused_too() {
    require!();
    refusal(&["members", "--if", "req->tier == SILVER"]).assert_mentions(&["SILVER"]);
}

#[test]
fn an_unknown_source_file_or_line_is_named() {
    require!();
    refusal(&["nonesuch.c:10"]).assert_mentions(&["nonesuch.c"]);
    refusal(&["values.c:9999"]).assert_mentions(&["values.c", "9999"]);
}

#[test]
fn an_offset_inside_an_instruction_is_refused() {
    require!("objdump");
    let code = binutils::disassemble(Build::GCC_O2.values().get_program(), "integers");
    let long = code.windows(2).find(|pair| pair[1].address - pair[0].address > 1).unwrap();
    let inside = long[0].address + 1 - code[0].address;
    refusal(&[&format!("integers+{inside}")]).assert_mentions(&["instruction"]);
}

#[test]
fn an_offset_beyond_the_function_is_refused() {
    require!();
    refusal(&["members+4096"]).assert_mentions(&["members"]);
}

#[test]
fn a_library_that_is_neither_linked_nor_named_is_not_searched() {
    require!();
    let output = Adit::trace(["plugin_tick"]).output(command(catalog::worker(), &[]));
    output.assert_exit(1).assert_mentions(&["plugin_tick"]);
    assert_eq!(output.stdout, "", "the command ran");
}

#[test]
fn a_missing_command_process_or_file_is_a_failure() {
    require!();
    let orders = Program::new("orders").build();
    let beyond_pid_max = "4194305";
    for (args, culprit) in [
        (&["main", "--", "/nonesuch/orders"][..], "/nonesuch/orders"),
        (&["main", "-p", beyond_pid_max], beyond_pid_max),
        (&["main", "-x", "/nonesuch/lib.so", "--", orders.to_str().unwrap()], "/nonesuch/lib.so"),
    ] {
        without_launching(args).assert_exit(1).assert_mentions(&[culprit]);
    }
}

#[test]
fn a_usage_error_exits_with_2() {
    for args in [
        &["main"][..],
        &["--", "true"],
        &["main", "--nonesuch", "--", "true"],
        &["main", "-p", "4194305", "--", "true"],
        &["main", "-p", "nobody"],
        &["main", "-d", "soon", "--", "true"],
        &["main", "--buffer", "plenty", "--", "true"],
    ] {
        let output = without_launching(args);
        assert_eq!(output.status.code(), Some(2), "{args:?}: {}", output.stderr);
        assert!(output.stdout.is_empty() && !output.stderr.is_empty(), "{args:?}: {output:?}");
    }
}
