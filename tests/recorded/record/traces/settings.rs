//! From the command line and the processor's capabilities to the events that are opened.

use adit_perfdata::{Attr, AttrFlags as Flags, SampleType};
use adit_pt::{ConfigBits, Switches};

use super::{BROADWELL, GOLDMONT_PLUS, PT, Traced, attrs, function, patient, settings};
use crate::support::{command, require};
use crate::{Recorded, corpus};

#[test]
fn the_default_config_is_the_best_that_the_processor_has() {
    require!();
    let cases = [
        ("", "", 0x300_e601),
        (BROADWELL, "", 0x2401),
        ("caps/mtc_periods=30 caps/psb_periods=7", "", 0x201_2601),
        ("", "cyc,cyc_thresh=2,mtc=0,noretcomp", 0x310_ec03),
        ("", "config=0x401", 0x401),
        ("", "pt=0", 0x300_e601),
    ];
    for (processor, terms, config) in cases {
        let [pt, _] = Traced::on(processor).attrs(&format!("-e intel_pt/{terms}/u -g"))[..] else {
            panic!("it has one event for the side band");
        };
        assert_eq!((pt.kind, pt.config, pt.aux_watermark), (PT, config, 1 << 20), "{terms}");
        assert!(!pt.has(SampleType::CALLCHAIN));
    }
}

#[test]
fn the_events_are_those_of_real_recordings() {
    require!();
    let memgaze = "-m 2M,2M -e intel_pt/ptw=1,branch=0,period=1,fup_on_ptw=1/u \
                   -e cpu-clock/period=100000,aux-sample-size=8192,call-graph=fp/u";
    let cases = [
        ("intel_pt-4.14", "", "-e cpu-clock -e intel_pt//"),
        ("ubench-500k_O3.data", GOLDMONT_PLUS, memgaze),
    ];
    // perf has since stopped giving a tracer call chains and leaving out guests, and has learnt of
    // more records. It lets a dummy run from the moment that it is opened, and not just after.
    let unsteady = [
        Flags::EXCLUDE_GUEST | Flags::KSYMBOL | Flags::BPF_EVENT | Flags::BUILD_ID,
        Flags::TEXT_POKE,
    ];
    let essence = |attr: &Attr| {
        let mut flags = attr.flags - Flags::from_iter(unsteady);
        if attr.kind == Attr::SOFTWARE && attr.sample_period == 1 {
            flags -= Flags::DISABLED | Flags::INHERIT;
        }
        let fields = attr.sample_type - SampleType::CALLCHAIN;
        (flags.bits(), fields.bits(), attr.sample_period, attr.aux_sample_size)
    };
    for (path, _) in corpus::files() {
        let Some((_, processor, flags)) =
            cases.iter().find(|(name, ..)| path.to_string_lossy().ends_with(name))
        else {
            continue;
        };
        let traced = Traced::on(processor);
        let [ours, real] = [traced.attrs(flags), attrs(&path)];
        let [our_settings, real_settings] = [&traced.file.path, &path].map(|it| settings(it));
        let config = |all: &[Attr], pmu| all.iter().find(|it| it.kind == pmu).unwrap().config;
        assert_eq!(config(&ours, PT), config(&real, real_settings.pmu));
        let [mut ours, mut real] = [ours, real].map(|all| Vec::from_iter(all.iter().map(essence)));
        ours.sort_unstable();
        real.sort_unstable();
        assert_eq!(ours, real, "{path:?}");
        let [ours, real] = [our_settings, real_settings]
            .map(|it| (it.bits, it.switches, it.is_per_cpu, it.is_snapshot));
        assert_eq!(ours, real);
    }
}

#[test]
fn a_decoder_is_told_of_switches_and_of_changes_to_the_kernel() {
    require!();
    let (switch, poke, none) = (Flags::CONTEXT_SWITCH, Flags::TEXT_POKE, Flags::empty());
    let cases: [(_, _, &[Flags]); 5] = [
        ("-e intel_pt//u", Switches::OwnThreads, &[none, switch]),
        ("-e intel_pt//", Switches::CpuWide, &[none, none, switch | poke]),
        ("-e intel_pt// --per-thread", Switches::Unrecorded, &[none, none, poke]),
        ("-e intel_pt//u --per-thread", Switches::Unrecorded, &[none, none]),
        ("-e intel_pt/tsc=0/k", Switches::Unrecorded, &[none, none]),
    ];
    for (flags, switches, expected) in cases {
        let traced = Traced::on("");
        let found = Vec::from_iter(traced.attrs(flags).iter().map(|it| it.flags & (switch | poke)));
        let settings = settings(&traced.file.path);
        assert_eq!((&found[..], settings.switches), (expected, switches), "{flags}");
        assert_eq!(settings.is_per_cpu, !flags.contains("--per-thread"));
        assert_eq!((settings.bits, settings.max_non_turbo_ratio), (ConfigBits::USUAL, 12));
    }
}

#[test]
fn samples_get_a_trace_from_a_ring_that_is_overwritten() {
    require!();
    let cases = [
        ("-e {intel_pt//u,cpu-clock} --aux-sample", 0xe601, 4096, "4096, overwritten"),
        ("-e intel_pt/psb_period=1/u,cpu-clock/aux-sample-size=9000/", 0x100_e601, 9000, "16384, "),
        ("-e {intel_pt//u,cpu-clock} --aux-sample=8K -Se", 0xe601, 8192, "4194304, overwritten"),
    ];
    for (flags, config, size, ring) in cases {
        let traced = Traced::on("");
        traced.run(&format!("-N {flags}")).assert_exit(0).assert_mentions(&[ring]);
        let [pt, clock, _] = attrs(&traced.file.path)[..] else { panic!("{flags}") };
        assert_eq!((pt.config, pt.aux_watermark, clock.aux_sample_size), (config, 0, size));
        assert!(clock.has(SampleType::AUX) && !clock.flags.contains(Flags::DISABLED));
        assert_eq!(settings(&traced.file.path).is_snapshot, flags.contains("-S"));
    }
    let flags = "-e intel_pt/aux-action=start-paused/u,cs/aux-action=resume/,\
                 faults/aux-action=pause/,cpu-clock/aux-output/";
    let all = Traced::on("").attrs(flags);
    assert_eq!(Vec::from_iter(all.iter().map(|attr| attr.aux_action)), [1, 4, 2, 0, 0]);
    assert_eq!(all[3].flags & (Flags::AUX_OUTPUT | Flags::DISABLED), Flags::AUX_OUTPUT);
}

#[test]
fn a_filters_functions_become_offsets_in_their_file() {
    require!("nm", "perf");
    let path = patient().canonicalize().unwrap().display().to_string();
    // The linker puts the start of such a program's file here.
    let [[main, main_len], [nothing, len]] =
        ["main", "nothing"].map(function).map(|[address, len]| [address - 0x40_0000, len]);
    let all = std::fs::metadata(&path).unwrap().len();
    let cases = [
        ("filter~main~@~x", format!("filter {main:#x}/{main_len:#x}@{path}")),
        (
            "tracestop~main#g~/~nothing~@x --filter filter~*@x",
            format!("stop {main:#x}/{:#x}@{path},filter 0x0/{all:#x}@{path}", nothing + len - main),
        ),
    ];
    for (typed, expected) in cases {
        let traced = Traced::on("");
        std::os::unix::fs::symlink(&path, traced.file.folder.path().join("x")).unwrap();
        let output = traced.run(&format!("-N -e intel_pt//u --filter {typed}"));
        output.assert_exit(0).assert_mentions(&[&format!("filter is {expected}\n")]);
        traced.file.assert_perf_shows("report -D", &[&format!("Filter string {expected}\n")]);
    }
}

#[test]
fn what_a_tracer_cannot_do_is_refused_with_the_reason() {
    require!();
    let cases = [
        ("-e intel_pt/mtc_period=2/", "no mtc_period=2", "it has 0, 3, 6, 9"),
        ("-e intel_pt/ptw/", "this processor has no `ptw`", "caps/ptwrite"),
        ("-e intel_pt//,intel_bts//", "only one", ""),
        ("-e intel_pt// -k mono", "cannot be used with -k", ""),
        ("-e intel_pt// -e main", "a probe", ""),
        ("-e intel_bts//", "add --per-thread", ""),
        ("-e {intel_bts//,cs} --per-thread --aux-sample", "a trace of intel_bts", ""),
        ("-e cs -S", "-S is for a hardware trace", ""),
        ("-e cs -m ,8", "second size of -m", ""),
        ("-e cs/aux-sample-size=8/", "aux-sample-size is for a hardware trace", ""),
        ("-e cs/aux-output/,intel_pt//", "to lead its group", ""),
        ("-e intel_pt//,cs --aux-sample", "needs events to sample", ""),
        ("-e {intel_pt//,cs} --aux-sample=64K", "61440 bytes", ""),
        ("-e intel_pt// -S1M -m ,8", "1048576 bytes cannot be taken", "32768"),
        ("-e intel_pt// -Sx", "--snapshot", ""),
        ("-e intel_pt// --filter filter~nope@/bin/sh", "no function `nope` in /bin/sh", ""),
        ("-e intel_pt// --filter filter~1/1@nowhere", "cannot read nowhere", ""),
        ("-e intel_pt// --filter start~1", "only ranges", ""),
        ("-e intel_pt// --filter filter~1/1,filter~2/1,filter~3/1", "takes 2 filters", ""),
    ];
    let traced = Traced::on("");
    for (flags, reason, hint) in cases {
        traced.run(flags).assert_exit(2).assert_mentions(&[reason, hint]);
        assert!(!traced.file.path.exists(), "{flags}");
    }
    traced.run("-N -e intel_pt//u -Se4K").assert_mentions(&["no place to start decoding"]);
}

#[test]
fn a_machine_without_the_pmu_says_so() {
    let file = Recorded::new();
    let mut adit = file.recorder("-e intel_pt//u", command("true", &[]));
    adit.env("SYSFS_PATH", file.folder.path());
    let output = crate::support::Process::spawn(adit).wait();
    output.assert_exit(1).assert_mentions(&["intel_pt: this machine has no such PMU"]);
}
