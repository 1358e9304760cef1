//! Decoding Intel PT beside libipt and perf, on simulated recordings of gcc and Python.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use pt_trace::{Options, Run};
use xshell::cmd;

use super::commands::Duel;
use super::cost::{Cost, Target};
use super::report::{Row, Verdict};
use super::tracer::Tracer;
use super::{Bench, median};
use crate::{host, setup};

const LEAST_INSTRUCTIONS: u64 = 100_000_000;
const OVER_LIBIPT: f64 = 3.0;
const OVER_ONE_CORE: f64 = 1.7;
const OVER_PERF: Target = Target { speedup: 10.0, memory_share: None };
/// What "no more heap" allows for the chance of scheduling.
const HEAP_GROWTH: f64 = 1.1;

const COMMANDS: [&str; 3] = ["script --itrace=b", "script --call-trace", "report --stdio"];
/// perf has no table of calls, and the list that one would be made from stands in for it.
const DUELS: [Duel; 2] = [
    Duel::alike("pt packets INPUT", "").against(Tracer::Perf, "script -D --itrace=e -f -i INPUT"),
    Duel::alike("pt calls -i INPUT", "")
        .against(Tracer::Perf, "script --call-ret-trace -f -i INPUT"),
];
/// As `perf record -e intel_pt//u` would trace.
const PER_CPU: &str = "--cpus 2";

/// Builds the program that times adit's flow decoder.
pub(super) fn build_counter(sh: &xshell::Shell) -> Result<()> {
    Ok(cmd!(sh, "cargo build --release --package adit-pt --example count").run()?)
}

pub(super) fn measure(bench: &Bench) -> Result<Vec<Row>> {
    setup::packages(bench.sh, &[setup::PT_TRACE, &["libipt-dev", "python3", "time"]].concat())?;
    let libipt = pt_trace::build_libipt_decoder(bench.dir)?;
    let gcc = follow(bench, compiler(bench)?)?;
    let mut rows = Vec::from(flow(bench, "gcc", &gcc, &libipt)?);
    if !bench.quick {
        rows.extend(flow(bench, "Python", &follow(bench, python())?, &libipt)?);
    }

    let file = save(bench, &gcc, 1)?;
    for line in COMMANDS {
        rows.extend(beside_perf(bench, line, &file)?);
    }
    for duel in DUELS {
        rows.extend(duel.rows(bench, "gcc", &[file.as_ref()], 0.0)?);
    }
    let longer = save(bench, &gcc, 10)?;
    for line in COMMANDS {
        let (short, long) = (heap(bench, line, &file)?, heap(bench, line, &longer)?);
        let (ratio, figure) = (long / short, format!("{short:.0} to {long:.0} MB"));
        let verdict =
            Verdict::new(format!("{ratio:.2}x"), format!("{HEAP_GROWTH}x"), ratio <= HEAP_GROWTH);
        let label = format!("{line}, heap at 10x the trace");
        rows.push(Row::new(label, [figure].into_iter()).judged(Some(verdict)));
    }
    Ok(rows)
}

/// It runs megabytes of code, and little of it often.
fn compiler(bench: &Bench) -> Result<Command> {
    let source = host::workspace().join("tests/programs/household.c");
    let cc1 = cmd!(bench.sh, "gcc -print-prog-name=cc1").read()?;
    let goal = if bench.quick { "-E" } else { "-O2" };
    Ok(cmd!(bench.sh, "{cc1} -quiet -imultiarch x86_64-linux-gnu {goal} {source} -o /dev/null")
        .into())
}

fn python() -> Command {
    let mut python = Command::new("/usr/bin/python3");
    python.arg("-sS").arg(host::workspace().join("xtask/src/bench/python/variety.py"));
    python.env("PYTHONHASHSEED", "0");
    python
}

fn follow(bench: &Bench, command: Command) -> Result<Run> {
    let run = Run::follow(&command, Stdio::null())?;
    ensure!(bench.quick || run.instructions() >= LEAST_INSTRUCTIONS, "{command:?} is too short");
    Ok(run)
}

fn save(bench: &Bench, run: &Run, times: usize) -> Result<PathBuf> {
    let file = bench.dir.join(format!("pt-{times}.data"));
    run.trace(&Options::parse(&format!("{PER_CPU} --repeat {times}"))?).save(&file)?;
    Ok(file)
}

/// Each decoder starts with nothing cached, and must count the true number of instructions.
fn flow(bench: &Bench, name: &str, run: &Run, libipt: &Path) -> Result<[Row; 3]> {
    let options = Options::parse("")?;
    let (trace, truth) = (run.trace(&options), run.instructions());
    let tid = trace.threads().next().context("nothing ran")?;
    let args = trace.save_raw(tid, &bench.dir.join("raw"))?;
    let adit = host::target().join("release/examples/count");
    let speed = |program: &Path, mode| speed(bench, program, mode, &args, truth);
    let (theirs, one, two) = (speed(libipt, "count")?, speed(&adit, "1")?, speed(&adit, "2")?);

    let version = bench.sh.cmd(libipt).arg("version").read()?;
    let row = |label: String, speed: f64| Row::new(label, [format!("{speed:.0} M/s")].into_iter());
    let verdict = |ratio: f64, of: &str, target: f64| {
        Some(Verdict::new(format!("{ratio:.1}x {of}"), format!("{target}x"), ratio >= target))
    };
    let label = format!("flow of {name}, {} M instructions, one core", truth / 1_000_000);
    Ok([
        row(label, one).judged(verdict(one / theirs, "libipt's speed", OVER_LIBIPT)),
        row(format!("  libipt {version}'s block decoder"), theirs),
        row("  two cores".into(), two).judged(verdict(two / one, "one core", OVER_ONE_CORE)),
    ])
}

/// In millions of instructions a second.
fn speed(bench: &Bench, program: &Path, mode: &str, args: &[OsString], truth: u64) -> Result<f64> {
    let speeds = (0..bench.runs()).map(|_| {
        let answer = bench.sh.cmd(program).arg(mode).args(args).read()?;
        let (count, seconds) = answer.split_once(' ').context("a decoder gave no count")?;
        ensure!(count.parse() == Ok(truth), "{program:?} found {count} of {truth} instructions");
        Ok(truth as f64 / 1e6 / seconds.parse::<f64>()?)
    });
    Ok(median(speeds.collect::<Result<_>>()?))
}

fn reader(bench: &Bench, tracer: Tracer, line: &str, file: &Path) -> Command {
    tracer.program(bench).args(line.split(' ')).args(["-f", "-i"]).arg(file).into()
}

fn beside_perf(bench: &Bench, line: &str, file: &Path) -> Result<Vec<Row>> {
    let output = |tracer| bench.dir.join(format!("{tracer}.out"));
    let costs = bench.each(|tracer| {
        let cost = || Cost::of(bench, reader(bench, tracer, line, file), "cc1", &output(tracer));
        (tracer != Tracer::Bpftrace).then(cost).transpose()
    })?;
    let mut rows = Vec::from(OVER_PERF.rows(format!("{line}, gcc"), &costs));
    if line.starts_with("script") && bench.tracers.contains(&Tracer::Perf) {
        rows.push(agreement(&output(Tracer::Adit), &output(Tracer::Perf))?);
    }
    // They have gigabytes.
    bench.each(|tracer| Ok(bench.sh.remove_path(output(tracer))?))?;
    Ok(rows)
}

/// The share of perf's lines that adit has in the same place. Spaces do not count, since perf's
/// indentation restarts when a thread moves to another CPU.
fn agreement(adit: &Path, perf: &Path) -> Result<Row> {
    let unspaced = |line: io::Result<String>| line.map(|it| it.replace(' ', ""));
    let lines = |path| anyhow::Ok(BufReader::new(File::open(path)?).lines().map(unspaced));
    let (mut ours, mut same, mut all) = (lines(adit)?, 0u64, 0u64);
    for theirs in lines(perf)? {
        same += u64::from(ours.next().transpose()? == Some(theirs?));
        all += 1;
    }
    let percent = 100.0 * same as f64 / (all + ours.count() as u64) as f64;
    Ok(Row::new(
        "  lines that equal perf's, but for spaces",
        [format!("{percent:.3}%")].into_iter(),
    ))
}

/// The most megabytes of anonymous memory that adit is seen with. That leaves out the mapped trace.
fn heap(bench: &Bench, line: &str, file: &Path) -> Result<f64> {
    let mut command = reader(bench, Tracer::Adit, line, file);
    let mut adit = command.stdout(Stdio::null()).env_remove("DEBUGINFOD_URLS").spawn()?;
    let mut kilobytes = 0.0f64;
    while adit.try_wait()?.is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", adit.id()))?;
        let now = status.split("RssAnon:").nth(1).and_then(|it| it.split_whitespace().next());
        kilobytes = kilobytes.max(now.map_or(Ok(0.0), str::parse)?);
        thread::sleep(Duration::from_millis(2));
    }
    ensure!(adit.wait()?.success(), "{command:?} failed");
    Ok(kilobytes * 1024.0 / 1e6)
}
