//! `adit pt calls`, on a program whose calls are known by construction.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use pt_trace::Run;
use serde_json::Value;

use super::{FAMILY, follow, traced};
use crate::support::{Program, command, require, stdout_of};
use crate::{Recorded, Synthetic, event};

/// The argument of `nested.cpp`, and the calls of its own functions. `!` marks one that is unwound.
const SCENES: [(&str, &str); 8] = [
    ("recursion", "descend(descend(descend(descend(spin)))) descend(spin)"),
    ("tail", "even(odd) even(odd) even(leaf)"),
    ("cold", "split(rare leaf spin) split(spin)"),
    ("plt", "imports imports"),
    ("indirect", "indirect(leaf rare)"),
    ("longjmp", "leap(leap(leap(leap!)! leaf))"),
    ("exception", "toss(toss(toss(toss!)! leaf))"),
    ("signal", "signalled(handler(leaf) spin)"),
];

static NESTED: LazyLock<Run> = LazyLock::new(|| all_scenes(&[]));
/// 200 calls of `descend` that each make three more, and take some 3,000 instructions.
static REPEATED: LazyLock<Run> =
    LazyLock::new(|| follow(command(program(&["-static"]), &["many"])));

/// Without the C++ library's own file, the loader has far less to do.
pub(super) fn program(flags: &[&str]) -> PathBuf {
    let common = ["-O2", "-static-libstdc++", "-static-libgcc", "-Wl,-z,lazy"];
    Program::from_source("nested.cpp", "g++").flags(&common).flags(flags).build()
}

fn all_scenes(flags: &[&str]) -> Run {
    follow(command(program(flags), &SCENES.map(|(name, _)| name)))
}

/// `main(first second(third))`, for each outermost call.
fn nesting(file: &Recorded, flags: &str) -> Vec<String> {
    let mut levels: Vec<Vec<String>> = vec![Vec::new(); 64];
    for call in file.json(&format!("pt calls --timeline {flags}")) {
        let depth = number(&call["depth"]) as usize;
        let inner = std::mem::take(&mut levels[depth + 1]).join(" ");
        let inner = if inner.is_empty() { inner } else { format!("({inner})") };
        let mark = if call["unwound"] == true { "!" } else { "" };
        levels[depth].push(format!("{}{inner}{mark}", name(&call)));
    }
    levels.swap_remove(0)
}

fn assert_has_scenes(file: &Recorded, count: usize, what: &str) {
    let own =
        "scene,descend,spin,even,odd,leaf,split,rare,imports,indirect,leap,toss,signalled,handler";
    let expected = SCENES.map(|(_, calls)| format!("scene({calls})"));
    assert_eq!(nesting(file, &format!("-S {own}"))[..count], expected[..count], "{what}");
}

fn name(row: &Value) -> &str {
    row["function"].as_str().expect("it has a function")
}

#[track_caller]
fn number(value: &Value) -> u64 {
    value.as_u64().expect("it is a number")
}

fn totals(file: &Recorded, flags: &str) -> BTreeMap<String, Value> {
    let rows = file.json(&format!("pt calls {flags}"));
    rows.into_iter().map(|row| (name(&row).to_owned(), row)).collect()
}

#[test]
fn calls_nest_as_in_the_source_however_the_trace_was_taken() {
    require!("valgrind", "g++");
    let cpus = "--cpus 3 --preemptions 500 --timing cyc";
    for flags in ["", "--interrupts 30 --noretcomp", cpus, "--timeless --timing none"] {
        assert_has_scenes(&traced(&NESTED, flags), SCENES.len(), flags);
    }
    // It has no record of the way into a signal's handler.
    assert_has_scenes(&traced(&NESTED, "--bts"), SCENES.len() - 1, "--bts");
}

#[test]
fn retpolines_are_no_calls() {
    require!("valgrind", "g++");
    for how in ["thunk", "thunk-inline"] {
        let flags = [format!("-mindirect-branch={how}"), format!("-mfunction-return={how}")];
        let run = all_scenes(&[&flags[0], &flags[1], "-fcf-protection=none"]);
        let file = traced(&run, "");
        assert_has_scenes(&file, SCENES.len(), how);
        assert!(!file.adit("pt calls").contains("_thunk"));
    }
}

#[test]
fn a_call_through_the_plt_is_one_of_its_function() {
    require!("valgrind", "g++");
    let calls = traced(&NESTED, "").json("pt calls --timeline");
    let mut within = calls.split_inclusive(|call| name(call) == "imports").map(|calls| {
        let depth = number(&calls[calls.len() - 1]["depth"]);
        let inner = calls.iter().rev().skip(1).take_while(|call| number(&call["depth"]) > depth);
        let own = inner.filter(|call| number(&call["depth"]) == depth + 1);
        let is_loaders =
            |call: &Value| call["binary"].as_str().is_some_and(|it| it.contains("/ld-"));
        let words = own.map(|call| if is_loaders(call) { "bind" } else { name(call) });
        Vec::from_iter(words.map(|word| word.trim_start_matches("__GI_").trim_start_matches('_')))
    });
    assert_eq!(within.next().expect("it is called"), ["getpgrp", "bind", "getppid", "bind"]);
    assert_eq!(within.next().expect("it is called again"), ["getpgrp", "getppid"]);
}

#[test]
fn counts_of_calls_and_instructions_are_callgrinds() {
    require!("valgrind", "g++");
    let file = traced(&REPEATED, "--interrupts 700");
    let flags = "-q --tool=callgrind --callgrind-out-file=counts --compress-strings=no \
                 --compress-pos=no --separate-recs=1";
    stdout_of(file.tool("valgrind", flags).arg(program(&["-static"])).arg("many"));
    let counts = std::fs::read_to_string(file.folder.path().join("counts")).expect("it wrote them");

    // Calls and own instructions. The line after `calls=` has those of the function that is called.
    let mut expected: BTreeMap<&str, [u64; 2]> = BTreeMap::new();
    let (mut function, mut callee, mut lines) = ("", "", counts.lines());
    let nth = |text: &str, at| text.split(' ').nth(at).and_then(|word| word.parse::<u64>().ok());
    while let Some(line) = lines.next() {
        match line.split_once('=') {
            Some(("fn", name)) => function = name,
            Some(("cfn", name)) => callee = name,
            Some(("calls", rest)) => {
                expected.entry(callee).or_default()[0] += nth(rest, 0).unwrap_or(0);
                lines.next();
            }
            None if nth(line, 0).is_some() => {
                expected.entry(function).or_default()[1] += nth(line, 1).unwrap_or(0);
            }
            _ => {}
        }
    }
    let found = totals(&file, "");
    for function in ["main", "scene", "repeat", "descend", "spin"] {
        let row = &found[function];
        let counts = [&row["calls"], &row["exclusive"]["instructions"]].map(number);
        assert_eq!(counts, expected[function], "{function}");
    }
    assert_eq!([&found["descend"]["calls"], &found["spin"]["calls"]], [800, 200]);
}

#[test]
fn recursion_counts_once_and_the_parts_add_up() {
    require!("valgrind", "g++");
    let file = traced(&REPEATED, "--cpus 2 --preemptions 50000");
    let found = totals(&file, "");
    for key in ["time_ns", "untraced_ns", "instructions"] {
        let of = |function: &str, part: &str| number(&found[function][part][key]);
        let own = of("descend", "exclusive") + of("spin", "exclusive");
        assert!(own > 0, "{key}");
        assert_eq!(of("descend", "inclusive"), own, "{key}");
        assert_eq!(of("repeat", "inclusive"), own + of("repeat", "exclusive"), "{key}");
    }
    let (call, row) =
        (&file.json("pt calls --timeline -S repeat")[0], &found["repeat"]["inclusive"]);
    assert_eq!(number(&call["duration_ns"]), number(&row["time_ns"]) + number(&row["untraced_ns"]));

    let rows = file.json("pt calls");
    let all: u64 = rows.iter().map(|row| number(&row["exclusive"]["instructions"])).sum();
    assert_eq!(all as usize, file.addresses.values().map(Vec::len).sum::<usize>());
}

#[test]
fn times_between_timestamps_are_near_those_of_a_trace_of_cycles() {
    require!("valgrind", "g++");
    let time =
        |flags| number(&totals(&traced(&REPEATED, flags), "")["spin"]["inclusive"]["time_ns"]);
    let exact = time("--timing cyc") as f64;
    for flags in ["--timing mtc", "--timing tsc --psb-period 0"] {
        let ratio = time(flags) as f64 / exact;
        assert!((0.8..1.25).contains(&ratio), "{flags}: {ratio}");
    }
    let calls = traced(&REPEATED, "--timing tsc").json("pt calls --timeline -S spin");
    assert!(calls.iter().all(|call| number(&call["duration_ns"]) > 0));
}

#[test]
fn a_call_across_a_gap_is_cut_and_has_no_duration() {
    require!("valgrind", "g++");
    let whole = traced(&REPEATED, "").json("pt calls --timeline -S spin");
    let snapshots = "--snapshots 100000 --psb-period 0 --window 3000";
    for flags in ["--overflows 20000", snapshots, &format!("{snapshots} --cpus 2")] {
        let file = traced(&REPEATED, flags);
        let calls = file.json("pt calls --timeline -S spin");
        let (cut, kept): (Vec<_>, Vec<_>) = calls.iter().partition(|call| call["cut"] == true);
        assert!(cut.len() > 2 && kept.len() > 10, "{flags}: {} and {}", cut.len(), kept.len());
        assert!(cut.iter().all(|call| call["duration_ns"].is_null()), "{flags}");
        assert!(
            kept.iter().all(|call| call["instructions"] == whole[0]["instructions"]),
            "{flags}"
        );
        let found = totals(&file, "");
        assert_eq!(found["spin"]["cut"], cut.len(), "{flags}");
        // After a gap `repeat` is known only from a return into it, yet includes what came before.
        let [outer, inner] =
            ["repeat", "spin"].map(|it| number(&found[it]["inclusive"]["instructions"]));
        assert!(outer > inner * 9 / 10, "{flags}");
    }
}

#[test]
fn each_thread_has_its_own_calls_on_whichever_cpu() {
    require!("valgrind");
    let counts = |flags, filter| {
        let rows = totals(&traced(&FAMILY, flags), filter).into_iter();
        let own =
            rows.filter(|(_, row)| row["binary"].as_str().is_some_and(|it| it.contains("house")));
        Vec::from_iter(own.map(|(name, row)| (name, [&row["calls"], &row["cut"]].map(number))))
    };
    for (filter, has_main) in [("", true), ("--tid 5001", false)] {
        let expected = counts("", filter);
        assert_eq!(counts("--cpus 2 --preemptions 3000", filter), expected);
        let has = |function| expected.iter().any(|(name, _)| name == function);
        assert_eq!([has("main"), has("work")], [has_main, true]);
    }
}

#[test]
fn the_timeline_can_be_thinned_and_cut_to_a_time() {
    require!("valgrind", "g++");
    let file = traced(&REPEATED, "--timing cyc");
    assert_eq!(nesting(&file, "-S main,scene,repeat,descend --depth 3"), ["main(scene(repeat))"]);
    assert_eq!(nesting(&file, "-S repeat,descend,spin --min-duration 50us"), ["repeat"]);
    let text = file.adit("pt calls --timeline -S scene,repeat");
    let lines = Vec::from_iter(text.lines().skip(1).map(|line| &line[40..]));
    assert_eq!(lines, ["scene {", "  repeat", "} scene"]);

    let spins = file.json("pt calls --timeline -S spin");
    let seconds = |at: usize| {
        let time = (number(&spins[at]["start_ns"]) + number(&spins[at]["end_ns"])) / 2;
        format!("{}.{:09}", time / 1_000_000_000, time % 1_000_000_000)
    };
    let found = totals(&file, &format!("--time {},{}", seconds(10), seconds(20)));
    let counts = |function: &str| ["calls", "cut"].map(|key| number(&found[function][key]));
    assert_eq!([counts("spin"), counts("main")], [[10, 2], [0, 1]]);
}

#[test]
fn what_the_recording_lacks_is_named() {
    require!("valgrind", "g++");
    let timeless = traced(&REPEATED, "--timing none --timeless");
    assert!(!timeless.adit("pt calls --json").contains("_ns\""));
    let refusal = timeless.run("pt calls --timeline --min-duration 1us").stderr;
    assert!(refusal.contains("the trace has no timestamps"), "{refusal}");
    let sampled = Synthetic::new([event("cycles", Default::default())]).save();
    assert!(sampled.run("pt calls").stderr.contains("has no hardware trace"));
}
