//! From the texts of probes to all that a session needs, for every command that takes probes.

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;

use adit_capture::{EngineOptions, Kernel, MaxOverhead, Prepared, RunningKernel, Target};
use adit_probe::{Filter, Hook, Probe, Query, Resolved, Tally};
use anyhow::{Context, Result};

use crate::messages::counted;
use crate::usage::{Usage, ensure_usage};

/// Where probes are looked for, and which of their hits are taken.
#[derive(clap::Args, Default)]
pub(crate) struct ProbeFlags {
    /// Take only the hits where this C expression holds; it is evaluated in the kernel
    #[arg(long = "if", value_name = "EXPR", allow_hyphen_values = true, value_parser = Filter::from_str)]
    pub(crate) filter: Option<Filter>,

    /// Look for the probes in this executable or library, which may be loaded later
    #[arg(short = 'x', long = "exec", value_name = "FILE")]
    pub(crate) files: Vec<PathBuf>,

    /// Take the running kernel's debug information from this file
    #[arg(long, value_name = "FILE")]
    vmlinux: Option<PathBuf>,

    /// Look for lines and inlined functions in this loaded module too; may be repeated
    #[arg(long = "module", value_name = "NAME|FILE")]
    modules: Vec<PathBuf>,

    /// Look for debug files and unstripped binaries under this directory first, as if it were /
    #[arg(long, value_name = "DIR")]
    symfs: Option<PathBuf>,

    /// Take only one in this many of the hits that pass the filter
    #[arg(long, value_name = "N", value_parser = crate::quantities::count::<u32>)]
    sample: Option<u32>,

    /// Take at most this many hits in each second, such as 100/s
    #[arg(long, value_name = "N/s", value_parser = rate)]
    rate: Option<NonZeroU32>,

    /// Detach probes that cost more than this share of the target's CPU time, or `off`
    /// [default: 10%, and off for a launched command]
    #[arg(long, value_name = "PERCENT", value_parser = overhead)]
    max_overhead: Option<Overhead>,

    /// Trap at the very address that a probe means, even where another is cheaper
    #[arg(long)]
    exact: bool,

    /// How much memory holds hits until they are written [default: 16MiB, or 64MiB with -g]
    #[arg(long, value_name = "SIZE", value_parser = buffer)]
    pub(crate) buffer: Option<u64>,
}

/// What a command wants of the hits.
#[derive(Default)]
pub(crate) struct Wanted {
    /// How they are added up in the kernel, unless each is delivered.
    pub(crate) tally: Option<Tally>,
    pub(crate) stacks: bool,
}

impl ProbeFlags {
    /// What they ask of all hits. It also tells `target` where debug files are.
    pub(crate) fn query(&self, target: &mut Target, tally: Option<Tally>) -> Result<Query> {
        let mut running = RunningKernel::default();
        if let Some(directory) = &self.symfs {
            target.set_symfs(directory)?;
            running.set_symfs(directory);
        }
        self.vmlinux.iter().try_for_each(|file| running.use_vmlinux(file))?;
        self.modules.iter().try_for_each(|module| running.use_module(module))?;
        let (filter, kernel) = (self.filter.clone(), Some(Arc::new(running) as _));
        Ok(Query { filter, tally, exact: self.exact, kernel, ..Query::default() })
    }

    /// Fails if one is given that would choose among hits, for a run that has only perf events.
    pub(crate) fn refuse_any(&self) -> Result<()> {
        ensure_usage!(self.filter.is_none(), "--if is for probes\n  a tracepoint takes --filter");
        self.refuse_those_for_probes()
    }

    /// Fails if one is given that does nothing to a BPF object.
    pub(crate) fn refuse_those_for_probes(&self) -> Result<()> {
        let limits = self.max_overhead.is_some_and(|given| given.0.is_some());
        let given = [
            ("--sample", self.sample.is_some()),
            ("--rate", self.rate.is_some()),
            ("--max-overhead", limits),
        ];
        match given.into_iter().find(|&(_, is_given)| is_given) {
            Some((flag, _)) => {
                Err(Usage(format!("{flag} is for probes, and there are none")).into())
            }
            None => Ok(()),
        }
    }

    pub(crate) fn prepare(
        &self,
        kernel: Kernel,
        target: &mut Target,
        probes: &[Probe],
        wanted: Wanted,
    ) -> Result<Prepared> {
        let Wanted { tally, stacks } = wanted;
        let query = self.query(target, tally)?;
        let mut options = EngineOptions::new(target);
        if stacks {
            (options.stacks, options.buffer) = (true, EngineOptions::STACKS_BUFFER);
        }
        options.buffer = self.buffer.unwrap_or(options.buffer);
        options.log = log::log_enabled!(log::Level::Debug);
        (options.sample, options.rate) = (self.sample, self.rate.map(u32::from));
        if let Some(limit) = self.max_overhead.map_or(target.default_overhead(), |given| given.0) {
            options.limit_overhead(limit, probes.len())?;
        }
        let ready = Prepared::new((kernel, options), (target, &self.files), probes, query)?;
        for site in &ready.resolved.sites {
            log::info!("{}: {site}", probes[site.probe].name());
        }
        Ok(ready)
    }
}

/// What tells the user where the probes are.
pub(super) fn announcement(resolved: &Resolved, system_wide: bool) -> String {
    let files = resolved.traps.iter().map(|trap| match &trap.hook {
        Hook::File(binary, _) => binary.path(),
        Hook::Kernel(..) => "the kernel".as_ref(),
    });
    let files = Vec::from_iter(
        BTreeSet::from_iter(files).into_iter().map(|path| path.display().to_string()),
    );
    let files = if files.len() > 3 { format!("{} files", files.len()) } else { files.join(", ") };
    let cost = if system_wide { "; every process that runs this code is slowed" } else { "" };
    format!("tracing {} in {files}{cost}", counted(resolved.sites.len() as u64, "site"))
}

/// A limit, or none.
#[derive(Clone, Copy)]
struct Overhead(Option<MaxOverhead>);

fn overhead(text: &str) -> Result<Overhead, &'static str> {
    (text != "off").then(|| text.trim().parse()).transpose().map(Overhead)
}

fn rate(text: &str) -> Result<NonZeroU32> {
    let hits = text.trim().trim_end_matches(['s', 'S']).trim_end_matches('/');
    hits.parse().context("write a whole number of hits a second, such as 100/s")
}

fn buffer(text: &str) -> Result<u64> {
    let size = crate::quantities::size(text)?;
    anyhow::ensure!(
        size <= EngineOptions::MAX_BUFFER,
        "the most is {} MiB",
        EngineOptions::MAX_BUFFER >> 20
    );
    Ok(size)
}
