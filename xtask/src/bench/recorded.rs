//! `report`, `script` and `export` beside perf's, on recordings that perf has made.

use std::collections::HashMap;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::cmd;

use super::Bench;
use super::cost::{Cost, Target};
use super::report::{Row, Verdict};
use super::tracer::Tracer;
use crate::{host, setup};

/// A file's name, the flags that record it, and for how many milliseconds.
#[derive(Clone, Copy)]
struct Input(&'static str, &'static str, u64);

const CHAINS: &str = "-e cpu-clock -F 15000 -g";
const FP: Input = Input("fp.data", CHAINS, 15_000);
const ZSTD: Input = Input("zstd.data", "-e cpu-clock -F 15000 -g -z", 15_000);
const DWARF: Input = Input("dwarf.data", "-e cpu-clock -F 1000 --call-graph dwarf", 15_000);
const TRACE: Input = Input("trace.data", "-e raw_syscalls:sys_enter,raw_syscalls:sys_exit", 15_000);
const SMALL: Input = Input("small.data", "-e cpu-clock -F 1000 -g", 500);
const SHORT: Input = Input("short.data", CHAINS, 4_000);
const LONG: Input = Input("long.data", CHAINS, 40_000);

const REPORT: &str = "report --stdio";
const SCRIPT: &str = "script";

/// A command, its input, how many times faster than perf it is to be, and its share of the memory.
const CASES: [(&str, Input, f64, Option<f64>); 10] = [
    (REPORT, FP, 20.0, Some(0.2)),
    (REPORT, ZSTD, 20.0, Some(0.2)),
    ("report --stdio --no-children -g none", FP, 5.0, None),
    (SCRIPT, FP, 10.0, None),
    ("annotate --stdio -s _PyEval_EvalFrameDefault", FP, 3.0, None),
    (REPORT, DWARF, 10.0, None),
    (SCRIPT, DWARF, 10.0, None),
    (SCRIPT, TRACE, 5.0, None),
    (REPORT, SMALL, 2.0, None),
    (SCRIPT, SMALL, 2.0, None),
];

/// The least percentage of `script`'s lines that are to equal perf's.
const AGREEMENT: f64 = 99.9;

/// The files that `recordings` lacks are recorded.
pub(super) fn measure(bench: &Bench, recordings: Option<&Path>) -> Result<Vec<Row>> {
    if !bench.tracers.contains(&Tracer::Perf) {
        return Ok(vec![Row::new("recorded: skipped without perf", [].into_iter())]);
    }
    setup::packages(bench.sh, &["g++", "libc6-dbg", "time"])?;
    let mut rows = Vec::new();
    for (line, input, speedup, memory_share) in CASES {
        let file = input.file(bench, recordings)?;
        let costs = bench.each(|tracer| {
            (tracer != Tracer::Bpftrace).then(|| cost(bench, tracer, line, &file)).transpose()
        })?;
        rows.extend(Target { speedup, memory_share }.rows(format!("{line}, {}", input.0), &costs));
        if line == SCRIPT {
            rows.push(agreement(&output(bench, Tracer::Adit), &output(bench, Tracer::Perf))?);
        }
    }
    rows.extend(flame_graph(bench, &FP.file(bench, recordings)?)?);
    let (short, long) = (SHORT.file(bench, recordings)?, LONG.file(bench, recordings)?);
    for line in [REPORT, SCRIPT] {
        rows.extend(growth(bench, line, [&short, &long])?);
    }
    Ok(rows)
}

impl Input {
    fn file(self, bench: &Bench, recordings: Option<&Path>) -> Result<PathBuf> {
        let (Self(name, flags, millis), made) = (self, bench.dir.join(self.0));
        let mut files = recordings.map(|dir| dir.join(name)).into_iter().chain([made.clone()]);
        if let Some(file) = files.find(|file| file.exists()) {
            return Ok(file);
        }
        eprintln!("recording: {name}");
        let workload = host::workspace().join("xtask/src/bench/python/build_farm.py");
        let (flags, seconds) = (flags.split(' '), bench.duration(millis).as_secs_f64().to_string());
        let perf = cmd!(bench.sh, "perf record -q -N -m 4096 -o {made} {flags...}");
        perf.args(["--", "python3.11d"]).arg(workload).arg(seconds).quiet().run()?;
        Ok(made)
    }
}

fn cost(bench: &Bench, tracer: Tracer, line: &str, file: &Path) -> Result<Cost> {
    let command = tracer.program(bench).args(line.split(' ')).args(["-f", "-i"]).arg(file);
    Cost::of(bench, command.into(), "python3.11d", &output(bench, tracer))
}

/// `export` beside what makes a flame graph of perf's output the quickest.
fn flame_graph(bench: &Bench, file: &Path) -> Result<Vec<Row>> {
    const PIPELINE: &str = r#"perf script -f -i "$0" | inferno-collapse-perf | inferno-flamegraph"#;
    if host::which("inferno-flamegraph").is_none() {
        return Ok(vec![Row::new("flame graph: needs `cargo install inferno`", [].into_iter())]);
    }
    let costs = bench.each(|tracer| {
        let command = match tracer {
            Tracer::Adit => tracer.program(bench).args(["export", "--format", "svg", "-i"]),
            Tracer::Perf => cmd!(bench.sh, "bash -o pipefail -c {PIPELINE}"),
            Tracer::Bpftrace => return Ok(None),
        };
        Cost::of(bench, command.arg(file).into(), "python3.11d", &output(bench, tracer)).map(Some)
    })?;
    let label = format!("flame graph (perf: with inferno), {}", FP.0);
    Ok(Target { speedup: 10.0, memory_share: None }.rows(label, &costs).into())
}

fn output(bench: &Bench, tracer: Tracer) -> PathBuf {
    bench.dir.join(format!("{tracer}.out"))
}

/// How much more adit takes for the second of two `files`.
fn growth(bench: &Bench, line: &str, files: [&Path; 2]) -> Result<[Row; 2]> {
    let [short, long] = files.map(|file| cost(bench, Tracer::Adit, line, file));
    let (short, long) = (short?, long?);
    let input = files[1].metadata()?.len() as f64 / files[0].metadata()?.len() as f64;
    let (time, memory) = (long.millis / short.millis, long.megabytes / short.megabytes);
    let row = |label, from: f64, to: f64, unit, ratio: f64| {
        let verdict = Verdict::new(format!("{ratio:.1}x"), format!("{input:.1}x"), ratio <= input);
        Row::new(label, [format!("{from:.0} to {to:.0} {unit}")].into_iter()).judged(Some(verdict))
    };
    Ok([
        row(format!("{line}, {input:.1}x the input"), short.millis, long.millis, "ms", time),
        row("  peak memory".into(), short.megabytes, long.megabytes, "MB", memory).unjudged(),
    ])
}

/// The share of the longer output's lines that the other has too, in the same sample.
fn agreement(adit: &Path, perf: &Path) -> Result<Row> {
    let (ours, theirs) = (lines(adit)?, lines(perf)?);
    let shared = ours.iter().map(|(line, count)| count.min(theirs.get(line).unwrap_or(&0)));
    let all = u64::max(ours.values().sum(), theirs.values().sum());
    let percent = 100.0 * shared.sum::<u64>() as f64 / all as f64;
    let verdict = Verdict::new(format!("of {all}"), format!("{AGREEMENT}%"), percent >= AGREEMENT);
    let row = Row::new("  lines that equal perf's", [format!("{percent:.3}%")].into_iter());
    Ok(row.judged(Some(verdict)))
}

/// How often each line occurs, by a hash of it and of its sample's first line.
fn lines(output: &Path) -> Result<HashMap<u64, u64>> {
    let (mut counts, mut sample) = (HashMap::new(), DefaultHasher::new());
    for line in BufReader::new(File::open(output)?).split(b'\n') {
        let line = line?;
        let is_first = line.first().is_some_and(|&byte| byte != b'\t');
        let mut hasher = if is_first { DefaultHasher::new() } else { sample.clone() };
        line.hash(&mut hasher);
        *counts.entry(hasher.finish()).or_default() += 1;
        if is_first {
            sample = hasher;
        }
    }
    Ok(counts)
}
