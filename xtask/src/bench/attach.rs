//! The wall time for adit to attach to a thousand sites or more, and to detach from them.

use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::probe::Probe;
use super::process::{Process, Stream};
use super::report::{Row, Verdict};
use super::tracer::Tracer;
use super::workload::Target;
use super::{Bench, median};

/// CPython's public functions, each with its parameters.
const MANY: Probe = Probe { function: "Py*", values: &[] };
const FEWEST_SITES: usize = 1000;

struct Cycle {
    sites: usize,
    /// Milliseconds from adit's start until its probes are in place.
    attach: f64,
    /// Milliseconds from Ctrl-C until it has ended.
    detach: f64,
}

pub(super) fn measure(bench: &Bench) -> Result<Vec<Row>> {
    // It sleeps, so that no time goes on writing out hits.
    let python = Target::python(bench, "time.sleep(3600)")?;
    let cycles: Vec<_> = (0..bench.runs()).map(|_| cycle(bench, &python)).collect::<Result<_>>()?;
    let typical = |part: fn(&Cycle) -> f64| median(cycles.iter().map(part).collect());
    let row = |label: &str, millis: f64| {
        let cell = |it: &Tracer| match it {
            Tracer::Adit => format!("{millis:.0} ms"),
            _ => "-".into(),
        };
        Row::new(label, bench.tracers.iter().map(cell))
    };
    let total = typical(|it| it.attach + it.detach);
    let label = format!("attach and detach {} sites, python3.11d", cycles[0].sites);
    Ok(vec![
        row(&label, total).judged(Some(Verdict::new("", "under 1 s", total < 1e3))),
        row("  start until attached", typical(|it| it.attach)),
        row("  Ctrl-C until ended", typical(|it| it.detach)),
    ])
}

fn cycle(bench: &Bench, target: &Target) -> Result<Cycle> {
    let command = Tracer::Adit.command(bench, target, &[MANY]);
    let start = Instant::now();
    let mut adit = Process::spawn(command.into(), Stream::Both)?;
    let banner = adit.output.wait_for("tracing ").context("adit did not attach")?;
    let attached = Instant::now();
    let farewell = adit.interrupt()?.join("\n");
    let detach = attached.elapsed();

    ensure!(farewell.contains(" delivered"), "adit did not end cleanly:\n{farewell}");
    let sites = banner.split(' ').find_map(|word| word.parse().ok()).unwrap_or(0);
    ensure!(sites >= FEWEST_SITES, "{FEWEST_SITES} sites are needed, but adit said: {banner}");
    let attach = attached - start;
    Ok(Cycle { sites, attach: attach.as_secs_f64() * 1e3, detach: detach.as_secs_f64() * 1e3 })
}
