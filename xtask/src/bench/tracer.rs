//! Starts and stops the tracers, and counts what they really wrote.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Cmd, cmd};

use super::Bench;
use super::probe::Probe;
use super::process::{Process, Stream};
use super::workload::Target;
use crate::host;

/// The variable that names adit's cache of build ids.
pub(super) const CACHE: &str = "PERF_BUILDID_DIR";
/// The tracefs group of the probes that are defined for perf.
const PERF_GROUP: &str = "adit_bench";

/// Makes bpftrace print this same word once its probes are in place.
pub(super) const BPFTRACE_ATTACHED: &str = "__BPFTRACE_NOTIFY_PROBES_ATTACHED";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tracer {
    Adit,
    Bpftrace,
    Perf,
}

impl Tracer {
    /// adit, then the peers that are on `PATH`.
    pub(super) fn available() -> Vec<Self> {
        let peers = [Self::Bpftrace, Self::Perf].into_iter();
        let peers = peers.filter(|peer| host::which(&peer.to_string()).is_some());
        [Self::Adit].into_iter().chain(peers).collect()
    }

    pub(super) fn program<'a>(self, bench: &Bench<'a>) -> Cmd<'a> {
        let sh = bench.sh;
        match self {
            Self::Adit => sh.cmd(&bench.adit),
            Self::Bpftrace => sh.cmd("bpftrace").env(BPFTRACE_ATTACHED, "1"),
            // perf would otherwise keep a copy of each probed file in the home folder.
            Self::Perf => cmd!(sh, "perf --buildid-dir").arg(bench.perf_cache()),
        }
    }

    /// The command that traces `target`. For perf, the probes must have been defined.
    pub(super) fn command<'a>(
        self,
        bench: &Bench<'a>,
        target: &Target,
        probes: &[Probe],
    ) -> Cmd<'a> {
        let program = self.program(bench);
        let command = match self {
            Self::Adit => program
                .args(["trace", "--max-overhead", "off", "-x"])
                .arg(&target.file)
                .args(probes.iter().map(Probe::for_adit)),
            Self::Bpftrace => {
                let file = target.file.to_string_lossy();
                let script = Vec::from_iter(probes.iter().map(|it| it.for_bpftrace(&file)));
                program.args(["-q", "-e", &script.join("\n")])
            }
            // With a delay, perf says when its events are enabled.
            Self::Perf => {
                program.args(["record", "--no-buildid", "--delay=1", "-e", &all_perf_probes()])
            }
        };
        command.args(["-p", &target.process.pid().to_string()])
    }

    /// Starts streaming to a file, and returns once the probes are in place.
    pub(super) fn attach<'a>(
        self,
        bench: &'a Bench,
        target: &Target,
        probes: &'a [Probe],
    ) -> Result<Session<'a>> {
        self.attach_with(bench, target, probes, &[])
    }

    /// The same, with more `flags`.
    pub(super) fn attach_with<'a>(
        self,
        bench: &'a Bench,
        target: &Target,
        probes: &'a [Probe],
        flags: &[&str],
    ) -> Result<Session<'a>> {
        let (attached, definitions) = match self {
            Self::Adit => ("tracing ", None),
            Self::Bpftrace => (BPFTRACE_ATTACHED, None),
            Self::Perf => {
                ("Events enabled", Some(PerfProbes::define(bench, &target.file, probes)?))
            }
        };
        let file = bench.dir.join("events");
        let process = Process::spawn(
            self.command(bench, target, probes).args(flags).arg("-o").arg(&file).into(),
            Stream::Both,
        )?;
        process.output.wait_for(attached).with_context(|| format!("{self} did not attach"))?;
        Ok(Session { process, file, tracer: self, bench, probes, _definitions: definitions })
    }
}

impl fmt::Display for Tracer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Adit => "adit",
            Self::Bpftrace => "bpftrace",
            Self::Perf => "perf",
        })
    }
}

/// A tracer at work.
pub(super) struct Session<'a> {
    pub(super) process: Process,
    file: PathBuf,
    tracer: Tracer,
    bench: &'a Bench<'a>,
    probes: &'a [Probe],
    /// Dropped after the process, because the kernel keeps a probe that is in use.
    _definitions: Option<PerfProbes<'a>>,
}

/// What a tracer left behind.
pub(super) struct Outcome {
    /// The number of events found in its output file.
    pub(super) delivered: u64,
    /// What it said after attaching.
    pub(super) messages: String,
}

impl Session<'_> {
    /// Stops the tracer as Ctrl-C would, and lets it write out what it has.
    pub(super) fn finish(mut self) -> Result<Outcome> {
        let messages = self.process.interrupt()?.join("\n");
        let delivered = self.count_events().with_context(|| {
            format!("cannot count the events of {}, which said:\n{messages}", self.tracer)
        })?;
        self.bench.sh.remove_path(&self.file)?;
        Ok(Outcome { delivered, messages })
    }

    fn count_events(&self) -> Result<u64> {
        let file = &self.file;
        if self.tracer == Tracer::Perf {
            return Ok(count_records(self.bench, file, ["SAMPLE"])?[0]);
        }
        let names = self.probes.iter().flat_map(|probe| ["-e", probe.function]);
        let grep = cmd!(self.bench.sh, "grep --count --text --fixed-strings {names...} {file}");
        Ok(grep.ignore_status().read()?.parse()?)
    }
}

/// How many records of some kinds perf finds in a recording.
pub(super) fn count_records<const N: usize>(
    bench: &Bench,
    file: &Path,
    kinds: [&str; N],
) -> Result<[u64; N]> {
    let report = Tracer::Perf.program(bench).args(["report", "--stats", "-i"]);
    let stats = report.arg(file).ignore_stderr().read()?;
    let count = |kind| {
        stats.split(&format!(" {kind} events:")).nth(1)?.split_whitespace().next()?.parse().ok()
    };
    Ok(kinds.map(|kind| count(kind).unwrap_or(0)))
}

/// Probes defined in tracefs, which perf mounts if need be. They would outlast the benchmark.
pub(super) struct PerfProbes<'a>(&'a Bench<'a>);

impl<'a> PerfProbes<'a> {
    pub(super) fn define(bench: &'a Bench, file: &Path, probes: &[Probe]) -> Result<Self> {
        let defined = Self(bench);
        // An interrupted benchmark leaves its probes behind.
        defined.remove();
        // `--no-inlines` keeps to the symbol's address, as bpftrace does.
        let add = Tracer::Perf.program(bench).args(["probe", "--no-inlines", "-x"]).arg(file);
        add.args(probes.iter().map(|it| format!("--add={}", it.for_perf(PERF_GROUP)))).output()?;
        Ok(defined)
    }

    fn remove(&self) {
        // This fails when there are none.
        let _ = Tracer::Perf.program(self.0).args(["probe", "--del", &all_perf_probes()]).output();
    }
}

impl Drop for PerfProbes<'_> {
    fn drop(&mut self) {
        self.remove();
    }
}

fn all_perf_probes() -> String {
    format!("{PERF_GROUP}:*")
}
