//! Each kind of event, in each kind of file.

use std::fs::File;

use super::{account, breakpoint, busy, fixed};
use crate::Recorded;
use crate::support::{Process, command, require};

/// Checks that all readers find the same samples, and that these are of the `named` events.
#[track_caller]
fn assert_readable(file: &Recorded, named: &[&str]) -> String {
    let script = file.agreed("script -F comm,tid,time,event,ip -G");
    named.iter().for_each(|name| assert!(script.contains(&format!(" {name}: ")), "{script}"));
    file.assert_perf_shows("evlist -v", named);
    file.assert_perf_shows("report --stdio -s comm -g none", named);
    script
}

#[test]
fn the_default_event_finds_where_the_time_goes() {
    require!("perf");
    let file = Recorded::new();
    let (samples, lost) = account(file.record("-N", busy(100)).assert_exit(0));
    assert_eq!((file.agreed("script -F time,ip").lines().count(), lost), (samples, 0));
    let script = file.perf("script -F ip,sym");
    let [heavy, light] = ["heavy", "light"].map(|name| script.matches(name).count());
    assert!(heavy > light && heavy + light > samples / 2, "{heavy} and {light} of {samples}");
    file.assert_perf_shows("report --stdio", &["busy busy [.] heavy"]);
}

#[test]
fn each_hit_of_a_breakpoint_is_a_sample_and_a_period_thins_them() {
    require!("perf", "nm");
    let program = fixed("stacks").build();
    for (flags, count) in [("", 20), ("-c 5", 4)] {
        let flags = format!("-e {} {flags}", breakpoint(&program, "leaf"));
        let file = Recorded::by_adit(&flags, command(&program, &["recursive"]));
        assert_eq!(assert_readable(&file, &[]).lines().count(), count);
        assert_eq!(file.agreed("script -F ip,sym").matches(" leaf\n").count(), count);
    }
}

#[test]
fn tracepoints_keep_their_formats_and_filters_in_files_pipes_and_compressed() {
    require!("perf");
    let events = "-e syscalls:sys_enter_read --filter count==7 -e page-faults/period=3/,cpu-clock";
    for form in ["", "-z", "-o -", "-o - --compression-level=3"] {
        let file = Recorded::new();
        let target = command("dd", &["if=/dev/zero", "of=/dev/null", "bs=7", "count=5000"]);
        let sink =
            File::create(if form.contains("-o") { &*file.path } else { "/dev/null".as_ref() });
        let adit = file.recorder(&format!("-N {events} {form}"), target);
        Process::spawn_into(adit, sink.expect("it can be written")).wait().assert_exit(0);

        let names = ["syscalls:sys_enter_read", "page-faults/period=3/", "cpu-clock"];
        let script = file.agreed("script -F comm,time,event");
        assert_eq!(script.matches(names[0]).count(), 5000, "{form}");
        file.assert_perf_shows("script", &["fd: 0x00000000", "count: 0x00000007"]);
        file.assert_perf_shows("report --stdio -s comm", &names[..2]);
        if !form.contains("-o") {
            file.assert_perf_shows("evlist -v", &names);
        }
    }
}

#[test]
fn a_group_is_one_for_perf_and_its_leader_can_sample_the_counts_of_all() {
    require!("perf");
    for flags in ["-e {cpu-clock,page-faults}", "--group -e cpu-clock,page-faults"] {
        let file = Recorded::by_adit(flags, busy(20));
        assert_readable(&file, &["cpu-clock", "page-faults"]);
        file.assert_perf_shows("evlist -g", &["{cpu-clock,page-faults}"]);
    }
    let file = Recorded::by_adit("-e {cpu-clock,task-clock}:S --running-time", busy(20));
    assert_readable(&file, &["cpu-clock", "task-clock"]);
    file.assert_perf_shows("evlist -v", &["|READ", "TOTAL_TIME_RUNNING|ID|GROUP"]);
}

#[test]
fn the_header_describes_the_machine_as_perfs_own_does() {
    require!("perf");
    let own = Recorded::by_adit("-e cpu-clock -k monotonic", busy(10));
    let theirs = Recorded::by_perf("-N -e cpu-clock -k monotonic", busy(10));
    let varying = ["captured", "data ", "feat ", "perf v", "cmdline", "event ", "time ", "sample "];
    let lasts = |line: &&str| {
        let unlike =
            ["meminfo", "pmu mappings", "missing", "bpf", "btf", "not available", "clockid freq"];
        !varying.iter().any(|start| line.starts_with(&format!("# {start}")))
            && !unlike.iter().chain(&["reference time"]).any(|part| line.contains(part))
    };
    let [own, theirs] = [own, theirs].map(|file| file.perf("report --header-only -I"));
    for line in theirs.lines().filter(lasts) {
        assert!(own.lines().any(|ours| ours == line), "no {line:?} in:\n{own}");
    }
    for part in ["pmu mappings", "software = 1", "reference time", "time of first sample"] {
        assert!(own.contains(part), "{own}");
    }
}
