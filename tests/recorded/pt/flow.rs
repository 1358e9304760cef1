//! adit finds the true addresses in the simulated recordings, and gives them perf's times.

use super::truth::{
    BEYOND_PERF, PARTIAL, Reader, SCHEDULED, WHOLE, assert_finds_every_instruction, assert_same,
    branches,
};
use super::{FAMILY, PYTHON, traced};
use crate::support::require;

const ADIT: Reader = |file, line| file.adit(line);

#[test]
fn every_instruction_of_a_thread_is_found() {
    require!("valgrind", "g++");
    assert_finds_every_instruction(ADIT, &WHOLE);
    assert_finds_every_instruction(ADIT, &BEYOND_PERF);
}

#[test]
fn every_instruction_goes_to_its_thread_across_switches() {
    require!("valgrind", "g++");
    assert_finds_every_instruction(ADIT, &SCHEDULED);
}

#[test]
fn what_snapshots_and_samples_share_is_found_once() {
    require!("valgrind", "/usr/bin/python3");
    assert_finds_every_instruction(ADIT, &PARTIAL);
}

#[test]
fn every_branch_of_python_and_of_bts_is_found() {
    require!("valgrind", "/usr/bin/python3");
    for (run, flags) in [(&PYTHON, "--cpus 2 --timing cyc"), (&FAMILY, "--bts")] {
        for [found, truth] in branches(ADIT, run, flags) {
            assert_same(&found, &truth, flags);
        }
    }
}

#[test]
fn branches_and_their_times_equal_perfs() {
    require!("valgrind", "perf", "g++", "/usr/bin/python3");
    for (run, flags) in WHOLE.iter().chain(&SCHEDULED).chain(&PARTIAL) {
        let file = traced(run, flags);
        let time = if flags.contains("--timeless") { "" } else { ",time" };
        let cpu = if flags.contains("--cpus") { ",cpu" } else { "" };
        let line = format!("script --itrace=b --ns -F comm,tid,ip,addr{time}{cpu}");
        let [ours, theirs] = [file.adit(&line), file.perf(&line)];
        // Versions of perf differ in the width of a column.
        let [ours, theirs] = [&ours, &theirs].map(|text| {
            let lines = text.lines().map(|line| Vec::from_iter(line.split_whitespace()));
            let mut lines = Vec::from_iter(lines);
            // Either may be first of two threads that have branches at the same time.
            lines.sort_by_key(|words| words[1]);
            lines
        });
        assert_same(&ours, &theirs, flags);
    }
}
