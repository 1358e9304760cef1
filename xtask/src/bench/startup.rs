//! The wall time from starting a tracer until its first event can be read.

use std::time::Instant;

use anyhow::{Context, Result};

use super::probe::Probe;
use super::process::{Process, Stream};
use super::report::{Row, Verdict};
use super::tracer::Tracer;
use super::workload::{DICT_KEYS, Driver, PUSH, Target};
use super::{Bench, median};

/// Measures on a tiny library, and on a program with much debug information to search.
pub(super) fn measure(bench: &Bench) -> Result<Vec<Row>> {
    let small = row(bench, "small library", &Driver::start(bench)?.trickle()?, PUSH)?;
    let large =
        row(bench, "python3.11d", &Target::python(bench, "x = time.sleep(0.0005)")?, DICT_KEYS)?;
    Ok(vec![small, large])
}

fn row(bench: &Bench, name: &str, target: &Target, probe: Probe) -> Result<Row> {
    let times = bench.each(|tracer| {
        // `perf record` shows no events while it runs.
        if tracer == Tracer::Perf {
            return Ok(None);
        }
        let runs = (0..bench.runs()).map(|_| first_event(bench, tracer, target, probe));
        Ok(Some(median(runs.collect::<Result<_>>()?)))
    })?;
    let verdict = match times[..] {
        [Some(adit), Some(bpftrace), ..] => {
            let share = adit / bpftrace;
            Some(Verdict::new(format!("{share:.2} of bpftrace's"), "half", share <= 0.5))
        }
        _ => None,
    };
    let cells = times.iter().map(|time| time.map_or("-".into(), |it| format!("{it:.0} ms")));
    Ok(Row::new(format!("start to first event, {name}"), cells).judged(verdict))
}

/// Returns milliseconds.
fn first_event(bench: &Bench, tracer: Tracer, target: &Target, probe: Probe) -> Result<f64> {
    let line_buffered = (tracer == Tracer::Bpftrace).then_some("-Bline");
    let command = tracer.command(bench, target, &[probe]).args(line_buffered);
    let start = Instant::now();
    let mut process = Process::spawn(command.into(), Stream::Stdout)?;
    let first = process.output.wait_for(probe.function);
    let elapsed = start.elapsed();
    first.with_context(|| format!("{tracer} showed no event"))?;
    process.interrupt()?;
    Ok(elapsed.as_secs_f64() * 1e3)
}
