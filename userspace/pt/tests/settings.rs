//! The settings of a trace, its clock and its address filters.

use adit_perfdata::{ByteOrder, Pen, Words};
use adit_pt::{
    Action, BadFilter, BadSettings, Clock, ConfigBits, Filter, Occurrence, Settings, Switches,
    Tracer,
};

/// As Linux 4.14's perf wrote them on a Skylake.
const SKYLAKE: [u64; 17] = [
    6,                          // the PMU's type
    31,                         // time shift
    1_789_569_706,              // time multiplier
    18_446_744_041_015_200_657, // time zero
    1,                          // which is valid
    0x400,                      // tsc
    0x800,                      // noretcomp
    3,                          // switches of whole CPUs
    0,                          // no snapshots
    1,                          // a ring for each CPU
    0x200,                      // mtc
    0x3c000,                    // mtc_period
    100,                        // TSC ticks
    2,                          // in this many of the crystal
    0x2,                        // cyc
    12,                         // the highest ratio without turbo
    0,                          // the length of the filter
];

fn read(kind: u32, words: &[u64], order: ByteOrder) -> Result<Settings, BadSettings> {
    let mut pen = Pen::new(order);
    Settings::read(kind, Words::new(&pen.words(words.iter().copied()).written, order))
}

fn skylake() -> Settings {
    Settings {
        clock: Clock { shift: 31, multiplier: 1_789_569_706, zero: SKYLAKE[3] },
        has_clock: true,
        is_per_cpu: true,
        switches: Switches::CpuWide,
        ctc_ratio: (100, 2),
        max_non_turbo_ratio: 12,
        ..Settings::new(Tracer::Pt, 6)
    }
}

#[test]
fn the_words_of_a_real_recording_are_read_and_written() {
    assert_eq!(read(1, &SKYLAKE, ByteOrder::Native), Ok(skylake()));
    assert_eq!(read(1, &SKYLAKE, ByteOrder::Swapped), Ok(skylake()));
    assert_eq!(skylake().words(), [&SKYLAKE[..], &[0]].concat());
    assert_eq!(skylake().frequency(), 1_200_000_000);

    let bts = [7, 31, 5, 9, 1, 1];
    let settings = read(2, &bts, ByteOrder::Native).unwrap();
    assert_eq!((settings.pmu, settings.is_snapshot, settings.words()), (7, true, bts.into()));
}

#[test]
fn the_first_recorders_knew_nothing_of_mtc() {
    let bits = ConfigBits { tsc: 0x400, no_return_compression: 0x800, ..ConfigBits::default() };
    let old = Settings { bits, ctc_ratio: (0, 0), max_non_turbo_ratio: 0, ..skylake() };
    assert_eq!(read(1, &SKYLAKE[..10], ByteOrder::Native), Ok(old));
    assert!(matches!(read(1, &SKYLAKE[..9], ByteOrder::Native), Err(BadSettings::Damaged(_))));
}

#[test]
fn a_filter_of_any_length_comes_back_with_what_follows_it() {
    for len in 0..20 {
        let settings = Settings { filter: "x".repeat(len), has_event_trace: true, ..skylake() };
        let words = settings.words();
        assert_eq!(read(1, &words, ByteOrder::Native), Ok(settings));
        assert_eq!(read(1, &words[..words.len() - 2], ByteOrder::Native).is_err(), len > 0);
    }
}

#[test]
fn another_kind_of_trace_is_named() {
    let error = read(3, &SKYLAKE, ByteOrder::Native).unwrap_err();
    assert!(error.to_string().contains("Arm CoreSight ETM"), "{error}");
}

#[test]
fn no_words_make_the_settings_panic() {
    let mut random = fastrand::Rng::with_seed(7);
    let header = adit_perfdata::Header::new(ByteOrder::Native);
    for _ in 0..5000 {
        let words = Vec::from_iter((0..random.u8(..24)).map(|_| random.u64(..) >> random.u8(..64)));
        if let Ok(settings) = read(1, &words, ByteOrder::Native) {
            let _ = (settings.filters(), settings.clock.time(settings.clock.ticks(words[0])));
            assert!(settings.config(&header, 0).mtc_period < 16);
        }
    }
}

#[test]
fn the_clock_agrees_with_the_kernels_formula_both_ways() {
    let (mut random, clock) = (fastrand::Rng::with_seed(7), skylake().clock);
    let multiplier = u64::from(clock.multiplier);
    for _ in 0..1000 {
        // As `perf_event_mmap_page` documents it.
        let tsc = random.u64(1 << 36..1 << 60);
        let (whole, part) = (tsc >> 31, tsc & ((1 << 31) - 1));
        let time = clock.zero.wrapping_add(whole * multiplier + ((part * multiplier) >> 31));
        assert_eq!(clock.time(tsc), time);
        assert!((tsc - 2..=tsc).contains(&clock.ticks(time)));
    }
}

fn filters(text: &str) -> Result<String, String> {
    let found = Filter::parse_all(text, |symbol| match (symbol.name, symbol.occurrence) {
        ("a", Occurrence::Only) => Ok(0x100..0x120),
        ("b", Occurrence::Nth(2)) => Ok(0x200..0x240),
        ("b", Occurrence::Global) => Ok(0x300..0x301),
        _ => Err(BadFilter("unknown".into())),
    });
    Ok(Vec::from_iter(found.map_err(|it| it.0)?.iter().map(Filter::to_string)).join(","))
}

#[test]
fn filters_become_what_the_kernel_takes() {
    let cases = [
        ("filter a @ /bin/x", "filter 0x100/0x20@/bin/x"),
        ("filter a@/bin/x", "filter 0x100/0x20@/bin/x"),
        ("filter a / b #2 @x, tracestop b#g", "filter 0x100/0x140@x,stop 0x300/0x1"),
        ("start a stop 16", "start 0x100,stop 0x10"),
        ("filter 0x10/020@x filter a/8", "filter 0x10/0x10@x,filter 0x100/0x8"),
    ];
    for (typed, expected) in cases {
        assert_eq!(filters(typed).as_deref(), Ok(expected));
        assert_eq!(filters(expected).as_deref(), Ok(expected));
    }
    let stored = Settings { filter: "stop 0x10/0x8@/x".into(), ..skylake() };
    let filter = Filter { action: Action::TraceStop, start: 16, len: 8, file: Some("/x".into()) };
    assert_eq!(stored.filters(), Ok(vec![filter]));
}

#[test]
fn a_wrong_filter_says_what_is_wrong() {
    let cases = [
        ("keep a", "expected filter, start, stop or tracestop, and not `keep`"),
        ("filter", "expected an address or a function at the end"),
        ("filter a @", "expected a file at the end"),
        ("filter 0x10", "the range has no size: write START/SIZE"),
        ("filter 0xg/1", "`0xg` is not a number"),
        ("filter b#2/a", "`a` comes before the start"),
    ];
    for (typed, expected) in cases {
        assert_eq!(filters(typed), Err(expected.into()));
    }
}
