//! The wall time and peak memory of a command that answers a question and ends.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::report::{Row, Verdict};
use super::{Bench, median};

/// A command that takes longer than this is timed once.
const SLOW_MILLIS: f64 = 4000.0;

pub(super) struct Cost {
    pub(super) millis: f64,
    pub(super) megabytes: f64,
}

/// What adit is to achieve.
#[derive(Clone, Copy)]
pub(super) struct Target {
    /// How many times faster than perf.
    pub(super) speedup: f64,
    /// The most memory, as a share of perf's.
    pub(super) memory_share: Option<f64>,
}

impl Cost {
    /// Fails unless `command` prints `answer`. What it prints is kept in `output`.
    pub(super) fn of(bench: &Bench, command: Command, answer: &str, output: &Path) -> Result<Self> {
        Self::within(Duration::ZERO, bench, command, answer, output)
    }

    /// The same, but one that takes longer than a `limit` other than zero is charged just that.
    pub(super) fn within(
        limit: Duration,
        bench: &Bench,
        mut command: Command,
        answer: &str,
        output: &Path,
    ) -> Result<Self> {
        // The run that measures memory also fills the page cache for the timed ones.
        let peak = bench.dir.join("peak");
        let mut watched = Command::new("time");
        watched.args(["--format=%M", "--output"]).arg(&peak);
        watched.args(["--quiet", "timeout", &limit.as_secs().to_string()]);
        watched.arg(command.get_program()).args(command.get_args());
        command.get_current_dir().map(|dir| watched.current_dir(dir));
        let began = Instant::now();
        let first = run(watched.stdout(File::create(output)?));
        let is_cut = first.is_err() && !limit.is_zero() && began.elapsed() >= limit;
        let is_slow = is_cut || first? > SLOW_MILLIS;
        let megabytes = bench.sh.read_file(peak)?.trim().parse::<f64>()? * 1024.0 / 1e6;
        if is_cut {
            return Ok(Self { millis: limit.as_secs_f64() * 1e3, megabytes });
        }
        let mut lines = BufReader::new(File::open(output)?).split(b'\n').map_while(Result::ok);
        let has_answer = |line: Vec<u8>| String::from_utf8_lossy(&line).contains(answer);
        ensure!(answer.is_empty() || lines.any(has_answer), "{command:?} did not print {answer:?}");
        // Writing it back would compete with the timed runs.
        File::open(output)?.sync_all()?;

        let runs = if is_slow { 1 } else { bench.runs() };
        let times = (0..runs).map(|_| run(command.stdout(Stdio::null())));
        Ok(Self { millis: median(times.collect::<Result<_>>()?), megabytes })
    }
}

impl Target {
    /// The time and the memory of each tracer that has `costs`.
    pub(super) fn rows(self, label: String, costs: &[Option<Cost>]) -> [Row; 2] {
        let (mut faster, mut smaller) = (None, None);
        if let [Some(adit), .., Some(perf)] = costs {
            let (speedup, share) = (perf.millis / adit.millis, adit.megabytes / perf.megabytes);
            let (ratio, target) = (format!("{speedup:.1}x perf's speed"), self.speedup);
            faster = Some(Verdict::new(ratio, format!("{target}x"), speedup >= target));
            smaller = self.memory_share.map(|most| {
                Verdict::new(format!("{share:.2} of perf's"), most.to_string(), share <= most)
            });
        }
        let cells = |show: fn(&Cost) -> String| {
            costs.iter().map(move |cost| cost.as_ref().map_or("-".into(), show))
        };
        [
            Row::new(label, cells(|it| format!("{:.0} ms", it.millis))).judged(faster),
            Row::new("  peak memory", cells(|it| format!("{:.1} MB", it.megabytes)))
                .judged(smaller),
        ]
    }
}

/// Returns milliseconds.
fn run(command: &mut Command) -> Result<f64> {
    // A download would be timed too.
    command.env_remove("DEBUGINFOD_URLS");
    let start = Instant::now();
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    let elapsed = start.elapsed();
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed:\n{errors}");
    Ok(elapsed.as_secs_f64() * 1e3)
}
