//! A tracer's resident memory while it streams from a busy CPython.

use std::{fs, thread};

use anyhow::{Context, Result, ensure};

use super::Bench;
use super::report::{Row, Verdict};
use super::tracer::Tracer;
use super::workload::{DICT_KEYS, Target};

const BUSY: &str = "x = json.loads(json.dumps({'id': 7, 'tags': ['a', 'b'], 'user': {'n': 1}}))";

/// Megabytes resident.
struct Memory {
    peak: f64,
    /// At the end of each third of the run. The first third is for buffers to fill.
    thirds: [f64; 3],
}

pub(super) fn measure(bench: &Bench) -> Result<Vec<Row>> {
    let results = bench.each(|tracer| sample(bench, tracer))?;
    let Memory { peak, thirds: [early, _, late] } = results[0];
    let growth = late - early;

    let peaks = results.iter().map(|it| format!("{:.1} MB", it.peak));
    let small = Verdict::new("", "under 60 MB", peak < 60.0);
    let mut rows = vec![Row::new("peak memory, tracing python3.11d", peaks).judged(Some(small))];
    let mut flat =
        Some(Verdict::new(format!("{growth:+.1} MB"), "flat, within 1 MB", growth < 1.0));
    for third in 0..3 {
        let label = format!("  after {:?}", bench.duration(3000) * (third as u32 + 1));
        let row = Row::new(label, results.iter().map(|it| format!("{:.1} MB", it.thirds[third])));
        rows.push(row.judged(flat.take_if(|_| third == 2)));
    }
    Ok(rows)
}

fn sample(bench: &Bench, tracer: Tracer) -> Result<Memory> {
    let python = Target::python(bench, BUSY)?;
    let session = tracer.attach(bench, &python, &[DICT_KEYS])?;
    let pid = session.process.pid();
    let mut thirds = [0.0; 3];
    for resident in &mut thirds {
        thread::sleep(bench.duration(3000));
        *resident = megabytes(pid, "VmRSS:")?;
    }
    let peak = megabytes(pid, "VmHWM:")?;
    ensure!(session.finish()?.delivered > 0, "{tracer} delivered no events from python3.11d");
    Ok(Memory { peak, thirds })
}

fn megabytes(pid: u32, field: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"));
    Ok(value.context("the tracer has ended")?.trim().parse::<f64>()? * 1024.0 / 1e6)
}
