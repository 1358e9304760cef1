//! The commands that read a recording: of thousands of processes, and of a large Rust and C++ program.

use std::ffi::OsStr;
use std::path::Path;

use anyhow::Result;

use super::{Duel, forks};
use crate::bench::Bench;
use crate::bench::report::Row;
use crate::bench::tracer::{CACHE, Tracer};
use crate::{host, setup};

const DUELS: [Duel; 8] = [
    Duel::alike("report --stdio -i INPUT", "Children"),
    Duel::alike("report --stdio --no-children -g none -i INPUT", "Overhead"),
    Duel::alike("report --stats -i INPUT", "SAMPLE"),
    Duel::alike("script -i INPUT", "cpu-clock"),
    Duel::alike("annotate --stdio -s do_lookup_x -i INPUT", "do_lookup_x"),
    Duel::alike("diff INPUT", "Baseline"),
    Duel::alike("evlist -i INPUT", "cpu-clock"),
    Duel::alike("buildid-list -i INPUT", "ld-linux"),
];

const RECORD: &str = "record -q -m 4096 -e cpu-clock -F 10000 -g -o";
const FORMATS: [&str; 5] = ["svg", "folded", "pprof", "firefox", "perfetto"];

pub(in crate::bench) fn measure(bench: &Bench) -> Result<Vec<Row>> {
    if !bench.tracers.contains(&Tracer::Perf) {
        return Ok(vec![Row::new("recordings: skipped without perf", [].into_iter())]);
    }
    setup::packages(bench.sh, &["libc6-dbg", "time"])?;
    let processes = |count| (format!("{count} processes"), forks(count));
    let rustc = |runs| (format!("{runs} runs of rustc"), compile(bench, runs));
    let inputs = [processes(30), processes(3_000), rustc(2), processes(30_000), rustc(20)];
    // Both read what the recorder has cached, as they do by default.
    let _cache = bench.sh.push_env(CACHE, bench.perf_cache());
    let (file, mut rows) = (bench.dir.join("input.data"), Vec::new());
    for (name, command) in &inputs[..if bench.quick { 1 } else { inputs.len() }] {
        eprintln!("recording: {name}");
        let perf = Tracer::Perf.program(bench).args(RECORD.split(' ')).arg(&file);
        perf.arg("--").args(command).quiet().run()?;
        rows.extend(read(bench, name, &file)?);
    }
    Ok(rows)
}

/// rustc and LLVM have 300,000 symbols, and no frame pointers.
fn compile(bench: &Bench, runs: u32) -> [String; 3] {
    let source = host::workspace().join("tests/programs/shop.rs");
    let (source, output) = (source.display(), bench.dir.display());
    let rustc = format!("rustc --edition 2021 -Awarnings -O -g '{source}' --out-dir '{output}'");
    ["sh".into(), "-c".into(), format!("for i in $(seq {runs}); do {rustc}; done")]
}

fn read(bench: &Bench, name: &str, file: &Path) -> Result<Vec<Row>> {
    let (file, mut rows): (&OsStr, _) = (file.as_ref(), Vec::new());
    for duel in DUELS {
        let files = if duel.ours == "diff INPUT" { &[file, file][..] } else { &[file] };
        rows.extend(duel.rows(bench, name, files, 0.0)?);
    }
    // Every way from perf to these formats starts with `perf script`, so that is the least it takes.
    let script = Duel::alike("script -i INPUT", "");
    let theirs = script.cost(bench, Tracer::Perf, script.theirs, &[file])?;
    for format in FORMATS {
        let line = format!("export --format {format} -i INPUT");
        let ours = script.cost(bench, Tracer::Adit, &line, &[file])?;
        rows.push(script.row(bench, format!("{name}: {line}"), &ours, Some(&theirs)));
    }
    Ok(rows)
}
