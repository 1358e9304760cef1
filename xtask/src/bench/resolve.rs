//! The wall time and peak memory of one `adit probe`, beside the same `perf probe`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use xshell::cmd;

use super::report::{Row, Verdict};
use super::tracer::Tracer;
use super::{Bench, median};
use crate::{host, setup};

/// A binary, the places to look up in it, and adit's targets there.
struct Subject {
    name: &'static str,
    flag: &'static str,
    function: &'static str,
    inline: &'static str,
    /// A line that both tools accept in Debian 12's build.
    line: &'static str,
    /// How many times faster than perf.
    speedup: f64,
    /// The most memory, as a share of perf's.
    memory_share: Option<f64>,
}

const PYTHON: Subject = Subject {
    name: "python3.11d",
    flag: "-x",
    function: "PyList_Append",
    inline: "Py_DECREF",
    line: "listobject.c:335",
    speedup: 2.0,
    memory_share: None,
};

const LIBC: Subject = Subject {
    name: "libc",
    function: "__libc_malloc",
    inline: "tcache_get",
    line: "malloc.c:3298",
    ..PYTHON
};

const VMLINUX: Subject = Subject {
    name: "vmlinux",
    flag: "-k",
    function: "vfs_read",
    inline: "file_start_write",
    line: "fs/read_write.c:460",
    speedup: 4.0,
    memory_share: Some(0.5),
};

struct Cost {
    millis: f64,
    megabytes: f64,
}

pub(super) fn measure(bench: &Bench, vmlinux: Option<&Path>) -> Result<Vec<Row>> {
    setup::packages(bench.sh, &["libc6-dbg", "time"])?;
    let python = host::which("python3.11d").context("python3.11d is not on PATH")?;
    let libc = PathBuf::from(cmd!(bench.sh, "gcc -print-file-name=libc.so.6").read()?);
    let mut rows = PYTHON.rows(bench, &python)?;
    rows.extend(LIBC.rows(bench, &libc.canonicalize()?)?);
    match vmlinux {
        Some(vmlinux) => rows.extend(VMLINUX.rows(bench, vmlinux)?),
        None => rows.push(Row::new("vmlinux: skipped without --vmlinux", [].into_iter())),
    }
    Ok(rows)
}

impl Subject {
    fn rows(&self, bench: &Bench, file: &Path) -> Result<Vec<Row>> {
        // Each question, with what only a real answer to it contains.
        let questions = [
            ("-D", self.function, "p:probe"),
            ("-D", self.inline, "p:probe"),
            ("-D", self.line, "p:probe"),
            ("-V", self.function, "\t@<"),
        ];
        let mut rows = Vec::new();
        for (action, place, answer) in questions {
            let costs = bench.each(|tracer| {
                // perf gives up beyond 128 addresses unless it is allowed more.
                let limit = match tracer {
                    Tracer::Adit => None,
                    Tracer::Bpftrace => return Ok(None),
                    Tracer::Perf => Some("--max-probes=1024"),
                };
                let probe = tracer.program(bench).args(["probe", self.flag]).arg(file);
                cost(bench, probe.args(limit).args([action, place]).into(), answer).map(Some)
            })?;
            rows.extend(self.compare(&format!("{action} {place}"), &costs));
        }
        Ok(rows)
    }

    fn compare(&self, question: &str, costs: &[Option<Cost>]) -> [Row; 2] {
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
        let label = format!("{}, probe {question}", self.name);
        [
            Row::new(label, cells(|it| format!("{:.0} ms", it.millis))).judged(faster),
            Row::new("  peak memory", cells(|it| format!("{:.1} MB", it.megabytes)))
                .judged(smaller),
        ]
    }
}

fn cost(bench: &Bench, mut command: Command, answer: &str) -> Result<Cost> {
    // The run that measures memory also fills the page cache for the timed ones.
    let peak = bench.dir.join("peak");
    let mut watched = Command::new("time");
    watched.args(["--format=%M", "--output"]).arg(&peak);
    run(watched.arg(command.get_program()).args(command.get_args()), answer)?;
    let megabytes = bench.sh.read_file(peak)?.trim().parse::<f64>()? * 1024.0 / 1e6;
    let times = (0..bench.runs()).map(|_| run(&mut command, answer));
    Ok(Cost { millis: median(times.collect::<Result<_>>()?), megabytes })
}

/// Returns milliseconds, and fails unless the command prints `answer`.
fn run(command: &mut Command, answer: &str) -> Result<f64> {
    // A download would be timed too.
    command.env_remove("DEBUGINFOD_URLS");
    let start = Instant::now();
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    let elapsed = start.elapsed();
    ensure!(
        output.status.success() && String::from_utf8_lossy(&output.stdout).contains(answer),
        "{command:?} gave no result:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(elapsed.as_secs_f64() * 1e3)
}
