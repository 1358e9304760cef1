//! A probe on a function fires once for each call, whatever the optimiser made of the function.

use serde_json::Value;

use crate::binutils::{self, assert_has_symbol};
use crate::matrix::{Build, CLANG, LLD, for_each_build};
use crate::support::{Adit, Program, command, require};
use crate::workshop::assert_has_dwarf;

/// Traces `FUNCTION n` in `sites.c`. In each of the five rounds it is called once for each offset,
/// with `n` being the round plus the offset.
#[track_caller]
fn assert_calls(build: Build, function: &str, offsets: &[i64]) {
    let trace = Adit::trace([format!("{function} n")]).run(build.sites());
    let seen: Vec<_> = trace.values(function).iter().map(|values| values["n"].clone()).collect();
    assert_eq!(seen, in_each_round(offsets), "`n` at the calls of {function}");
}

pub(crate) fn in_each_round(offsets: &[i64]) -> Vec<Value> {
    (0..5).flat_map(|round| offsets.iter().map(move |offset| Value::from(round + offset))).collect()
}

#[track_caller]
fn assert_cloned(build: Build, clone: &str) {
    if build.makes_clones() {
        assert_has_symbol(build.sites().get_program(), clone);
    }
}

#[test]
fn every_inlined_instance_is_an_entry() {
    require!("nm", CLANG, LLD);
    for_each_build(|build| {
        let symbols = binutils::symbols(&[], build.sites().get_program());
        assert!(!symbols.iter().any(|(_, name)| name == "inlined" || name == "discarded"));
        assert_calls(build, "inlined", &[0, 100, 200]);
    });
}

#[test]
fn static_functions_of_one_name_are_all_probed() {
    require!(CLANG, LLD);
    for_each_build(|build| assert_calls(build, "twin", &[0, 100]));
}

#[test]
fn a_file_name_picks_one_of_them() {
    require!();
    let trace = Adit::trace(["twin@sites_other.c n"]).run(Build::GCC_O2.sites());
    assert_eq!(trace.numbers("n"), [100, 101, 102, 103, 104]);
}

#[test]
fn a_clone_with_other_parameters_is_an_entry() {
    require!("nm", CLANG, LLD);
    for_each_build(|build| {
        assert_cloned(build, "narrowed.isra.0");
        assert_calls(build, "narrowed", &[0]);
    });
}

#[test]
fn a_clone_for_a_constant_is_an_entry_and_shows_the_constant() {
    require!("nm", CLANG, LLD);
    for_each_build(|build| {
        assert_cloned(build, "specialised.constprop.0");
        let trace = Adit::trace(["specialised factor n"]).run(build.sites());
        assert_eq!([trace.numbers("factor"), trace.numbers("n")], [[7; 5], [0, 1, 2, 3, 4]]);
    });
}

#[test]
fn a_pattern_finds_a_function_of_which_there_are_only_clones() {
    require!("nm");
    assert_cloned(Build::GCC_O2, "specialised.constprop.0");
    let trace = Adit::trace(["speciali?ed n"]).run(Build::GCC_O2.sites());
    assert_eq!(trace.values("specialised").len(), 5);
}

#[test]
fn a_call_that_goes_on_into_a_split_off_part_counts_once() {
    require!("nm", CLANG, LLD);
    for_each_build(|build| {
        assert_cloned(build, "split.part.0");
        assert_calls(build, "split", &[0, 100]);
    });
}

#[test]
fn a_cold_part_is_not_an_entry() {
    require!("nm", CLANG, LLD);
    for_each_build(|build| {
        assert_cloned(build, "chilly.cold");
        assert_calls(build, "chilly", &[0]);
    });
}

#[test]
fn a_loop_back_to_the_first_instruction_is_not_a_call() {
    require!("objdump", CLANG, LLD);
    for_each_build(|build| {
        if build.is_optimised() {
            let code = binutils::disassemble(build.sites().get_program(), "spins");
            let jumps_to_entry = |text: &str| text.starts_with('j') && text.ends_with("<spins>");
            assert!(code.iter().any(|instruction| jumps_to_entry(&instruction.text)));
        }
        assert_calls(build, "spins", &[0]);
    });
}

#[test]
fn a_call_site_is_not_an_entry() {
    require!("readelf", CLANG, LLD);
    for_each_build(|build| {
        // In DWARF 4 such a DIE has an abstract origin and a low pc, just as an instance does.
        let dies = binutils::run("readelf", &["--debug-dump=info"], build.sites().get_program());
        assert!(dies.contains("_call_site") || !build.is_optimised());
        assert_calls(build, "one_line", &[0]);
    });
}

#[test]
fn an_offset_names_one_instruction() {
    require!("objdump");
    let sites = Build::GCC_O2.sites();
    let code = binutils::disassemble(sites.get_program(), "spins");
    let [second, last] = [1, code.len() - 1].map(|index| code[index].address - code[0].address);
    let probes = [format!("turn=spins+{second} n"), format!("done=spins+{last:#x} n")];
    let trace = Adit::trace(probes).run(sites);

    assert_eq!([trace.values("turn").len(), trace.values("done").len()], [15, 5]);
    assert_eq!(trace.numbers("n"), in_each_round(&[0; 4]));
}

#[test]
fn parameters_are_read_at_an_endbr64_though_clang_places_them_only_after_it() {
    require!("objdump", CLANG);
    for version in ["-gdwarf-4", "-gdwarf-5"] {
        let orders = Program::new("orders")
            .compiler(CLANG)
            .flags(&["-fcf-protection=full", version])
            .build();
        assert_eq!(binutils::disassemble(&orders, "handle")[0].text, "endbr64");
        for options in [&[][..], &["--exact"]] {
            assert_has_dwarf(options, command(&orders, &[]));
        }
    }
}
