//! `record` beside perf's: its start, its CPU time, the size of its files, and what a probe adds.

use std::path::{Path, PathBuf};
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use xshell::Cmd;

use super::overhead::{self, Overhead};
use super::probe::Probe;
use super::process::{Process, Stream};
use super::report::{Row, Verdict};
use super::tracer::{Tracer, count_records};
use super::workload::{Driver, LIBRARY, Target};
use super::{Bench, median};
use crate::{host, setup};

const RECORDERS: [Tracer; 2] = [Tracer::Adit, Tracer::Perf];

pub(super) fn measure(bench: &Bench) -> Result<Vec<Row>> {
    if !bench.tracers.contains(&Tracer::Perf) {
        return Ok(vec![Row::new("record: skipped without perf", [].into_iter())]);
    }
    setup::packages(bench.sh, &["g++"])?;
    let mut rows = vec![start(bench)?];
    rows.extend(per_sample(bench)?);
    rows.extend(stacks(bench)?);
    rows.extend(probes(bench)?);
    if let Some(column) = bench.tracers.iter().position(|&it| it == Tracer::Bpftrace) {
        rows.iter_mut().for_each(|row| row.leave_out(column));
    }
    Ok(rows)
}

/// Once the cache of build ids has what it needs.
fn start(bench: &Bench) -> Result<Row> {
    let millis = both(|tracer| {
        let run = |_| {
            let began = Instant::now();
            recorder(bench, tracer, "-- true").ignore_stderr().quiet().run()?;
            Ok(began.elapsed().as_secs_f64() * 1e3)
        };
        let times: Vec<_> = (0..=bench.runs()).map(run).collect::<Result<_>>()?;
        Ok(median(times[1..].to_vec()))
    })?;
    Ok(lower("record -- true", millis, "ms", 4.0))
}

/// While it is under way, so that perf's slow start does not count.
fn per_sample(bench: &Bench) -> Result<[Row; 2]> {
    let results = both(|tracer| {
        let target = Target::python(bench, "json.dumps([time.time()] * 9)")?;
        let flags = format!("-e cpu-clock -F 15000 --call-graph fp -p {}", target.process.pid());
        let mut recorder = attach(recorder(bench, tracer, &flags), tracer)?;
        let before = recorder.cpu_time()?;
        thread::sleep(bench.duration(10_000));
        let own = recorder.cpu_time()? - before;
        drop(target);
        recorder.interrupt()?;
        let [samples, lost] = count_records(bench, &file(bench, tracer), ["SAMPLE", "LOST"])?;
        Ok((own.as_nanos() as f64 / samples as f64, lost))
    })?;
    let lost = results.map(|(_, lost)| lost);
    let verdict = Verdict::new("", "none", lost[0] == 0);
    Ok([
        lower("recorder's CPU per sample, 15 kHz, fp", results.map(|it| it.0), "ns", 1.0),
        Row::new("  records of loss", lost.iter().map(u64::to_string)).judged(Some(verdict)),
    ])
}

/// adit's `-g` and perf's `--call-graph dwarf`, on an interpreter and a compiler.
fn stacks(bench: &Bench) -> Result<[Row; 5]> {
    let workload = host::workspace().join("xtask/src/bench/python/build_farm.py");
    let results = both(|tracer| {
        let graph = if tracer == Tracer::Adit { "-g" } else { "--call-graph dwarf" };
        let command =
            recorder(bench, tracer, &format!("-e cpu-clock -F 1000 {graph} -- python3.11d"));
        let command = command.arg(&workload).arg(bench.duration(10_000).as_secs_f64().to_string());
        let recording = Process::spawn(command.into(), Stream::Both)?.final_cpu_time()?;

        let (file, before) = (file(bench, tracer), children_millis()?);
        let report = tracer.program(bench).args(["report", "--stdio", "-i"]).arg(&file);
        report.env_remove("DEBUGINFOD_URLS").ignore_stdout().ignore_stderr().quiet().run()?;
        let (recording, reporting) = (recording.as_secs_f64() * 1e3, children_millis()? - before);
        let whole = whole_stacks(bench, &file)?;
        Ok([file.metadata()?.len() as f64 / 1e6, recording + reporting, recording, whole])
    })?;
    let column = |index: usize| results.map(|figures| figures[index]);
    let lost = both(|tracer| Ok(count_records(bench, &file(bench, tracer), ["LOST"])?[0]))?;
    Ok([
        lower("-g beside --call-graph dwarf: file size", column(0), "MB", 20.0),
        lower("  CPU of the recorder and of report", column(1), "ms", 5.0),
        lower("  of the recorder alone", column(2), "ms", 1.0).unjudged(),
        Row::new("  stacks that are whole", column(3).iter().map(|it| format!("{it:.1}%"))),
        Row::new("  records of loss", lost.iter().map(u64::to_string)),
    ])
}

/// The percentage of samples whose stacks reach the start of their process, as adit reads them.
fn whole_stacks(bench: &Bench, file: &Path) -> Result<f64> {
    let script = Tracer::Adit.program(bench).args(["script", "-F", "ip,sym", "--max-stack=9999"]);
    let text = script.args(["--no-inline", "-i"]).arg(file).ignore_stderr().read()?;
    let is_whole =
        |stack: &&str| stack.contains("__libc_start_main") || stack.contains("_dl_start");
    let stacks = Vec::from_iter(text.split("\n\n").filter(|stack| !stack.trim().is_empty()));
    Ok(100.0 * stacks.iter().copied().filter(is_whole).count() as f64 / stacks.len() as f64)
}

/// The library's functions that have two arguments.
fn probes(bench: &Bench) -> Result<Vec<Row>> {
    let probes = Vec::from_iter(LIBRARY.iter().copied().filter(|probe| probe.values.len() == 2));
    let duration = bench.duration(100);
    let own = |target: &Target| {
        let flags = format!("--max-overhead off -p {} -x", target.process.pid());
        let events = probes.iter().flat_map(|it| ["-e".to_owned(), Probe::for_adit(it)]);
        let command = recorder(bench, Tracer::Adit, &flags).arg(&target.file).args(events);
        let mut recorder = attach(command, Tracer::Adit)?;
        Ok(move || {
            recorder.interrupt()?;
            Ok(count_records(bench, &file(bench, Tracer::Adit), ["SAMPLE"])?[0])
        })
    };
    let results: [Overhead; 2] = [
        overhead::compare(bench, Driver::start(bench)?, (&probes, duration), own)?,
        overhead::measure(bench, Tracer::Perf, &probes, duration)?,
    ];
    Ok(overhead::mean_rows("recording a probe, added per hit", &probes, &results, 8.0))
}

fn recorder<'a>(bench: &Bench<'a>, tracer: Tracer, flags: &str) -> Cmd<'a> {
    tracer.program(bench).args(["record", "-o"]).arg(file(bench, tracer)).args(flags.split(' '))
}

fn file(bench: &Bench, tracer: Tracer) -> PathBuf {
    bench.dir.join(format!("{tracer}.data"))
}

/// Returns once it is recording. With a delay, perf says when that is.
fn attach(command: Cmd, tracer: Tracer) -> Result<Process> {
    let (command, marker) = match tracer {
        Tracer::Perf => (command.arg("--delay=1"), "Events enabled"),
        _ => (command, "recording"),
    };
    let process = Process::spawn(command.into(), Stream::Both)?;
    process.output.wait_for(marker).with_context(|| format!("{tracer} did not attach"))?;
    Ok(process)
}

fn both<T>(mut measure: impl FnMut(Tracer) -> Result<T>) -> Result<[T; 2]> {
    Ok([measure(RECORDERS[0])?, measure(RECORDERS[1])?])
}

/// A row in which adit's figure is to be `wanted` times lower than perf's.
fn lower(label: &str, figures: [f64; 2], unit: &str, wanted: f64) -> Row {
    let ratio = figures[1] / figures[0];
    let verdict =
        Verdict::new(format!("{ratio:.1}x lower"), format!("{wanted}x lower"), ratio >= wanted);
    Row::new(label, figures.iter().map(|it| format!("{it:.1} {unit}"))).judged(Some(verdict))
}

/// The CPU time of all the children that have ended, and of theirs.
fn children_millis() -> Result<f64> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e3)
}
