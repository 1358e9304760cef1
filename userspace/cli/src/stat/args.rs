//! The command line of `stat`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use adit_capture::events::{Coverage, cpu_list, online_cpus};
use adit_capture::{Error, Limits, Target};
use clap::ArgAction;

use crate::lacking;
use crate::running::events::EventFlags;
use crate::running::probes::ProbeFlags;
use crate::running::subject::Subject;

const HELP: &str = "\
With -p, -t, -a or -C, a COMMAND only says how long to count. With no target at all, -a is meant.

Examples:
  adit stat -- make
  adit stat -r 10 -e '{cycles,instructions}:u' -- ./bench
  adit stat -p 812 -I 1000 -e handle -e 'syscalls:sys_enter_*read*' -e cs
  adit stat -e malloc --if 'bytes > 4096' -e page-faults -- ./orders
  adit stat -a -A -x, -e cpu-clock,cs -- sleep 5";

const LACKING: &[&str] = &[
    "-b --bpf-prog",
    "-D --delay",
    "-M --metrics",
    "-S --sync",
    "-T --transaction",
    "--affinity",
    "--all-kernel",
    "--all-user",
    "--bpf-counters",
    "--control",
    "--cputype",
    "--for-each-cgroup",
    "--hide-zero-events",
    "--hybrid-merge",
    "--interval-clear",
    "--iostat",
    "--log-fd",
    "--metric-no-group",
    "--metric-no-merge",
    "--metric-no-threshold",
    "--metric-only",
    "--no-csv-summary",
    "--per-cache",
    "--per-cluster",
    "--per-core",
    "--per-die",
    "--per-node",
    "--per-socket",
    "--per-thread",
    "--percore-show-thread",
    "--pmu-filter",
    "--post",
    "--pre",
    "--quiet",
    "--record-tpebs",
    "--smi-cost",
    "--summary",
    "--table",
    "--td-level",
    "--topdown",
    "--tpebs-mode",
];

#[derive(clap::Args)]
#[command(
    after_help = HELP,
    mut_arg("files", |arg| arg.short(None)),
    args = lacking::flags(LACKING)
)]
pub(crate) struct Args {
    #[command(flatten)]
    pub(super) events: EventFlags,

    /// Also count the L1 and last-level caches; twice, the TLBs too; three times, prefetches
    #[arg(short, long, action = ArgAction::Count)]
    pub(super) detailed: u8,

    /// Count nothing, and only time the command
    #[arg(short, long, conflicts_with_all = ["event", "detailed"])]
    pub(super) null: bool,

    /// Leave out the threads and children that start from now on
    #[arg(short = 'i', long)]
    pub(super) no_inherit: bool,

    /// Run the command this many times, or with 0 until interrupted, and show means
    #[arg(
        short,
        long,
        value_name = "N",
        default_value_t = 1,
        requires = "command",
        conflicts_with = "interval"
    )]
    pub(super) repeat: u64,

    /// Show the counts of each interval of this many milliseconds
    #[arg(short = 'I', long = "interval-print", alias = "interval", value_name = "MS", value_parser = milliseconds)]
    pub(super) interval: Option<Duration>,

    /// Stop after this many intervals
    #[arg(long, value_name = "N", requires = "interval", value_parser = crate::quantities::count::<u32>)]
    pub(super) interval_count: Option<u32>,

    /// Stop after this many milliseconds, and end the command
    #[arg(long, value_name = "MS", value_parser = milliseconds)]
    pub(super) timeout: Option<Duration>,

    /// Show each CPU by itself
    #[arg(short = 'A', long, alias = "no-merge")]
    pub(super) no_aggr: bool,

    /// Show what a counter that shared the PMU saw, and no estimate of the whole
    #[arg(long, overrides_with = "scale")]
    pub(super) no_scale: bool,

    #[arg(long, hide = true)]
    scale: bool,

    /// Do not separate thousands as the locale does
    #[arg(long, overrides_with = "big_num")]
    pub(super) no_big_num: bool,

    #[arg(short = 'B', long, hide = true)]
    big_num: bool,

    /// Write a line of fields for each count, with this between them
    #[arg(short = 'x', long = "field-separator", value_name = "TEXT", allow_hyphen_values = true)]
    pub(super) separator: Option<String>,

    /// Write one JSON object a line
    #[arg(short, long, alias = "json-output", conflicts_with = "separator")]
    pub(super) json: bool,

    /// Write to this file instead of standard error; - is standard output
    #[arg(short, long, value_name = "FILE")]
    pub(super) output: Option<PathBuf>,

    /// Add to the end of the file of -o
    #[arg(long, requires = "output")]
    pub(super) append: bool,

    /// Running processes, with all their threads
    #[arg(short, long = "pid", value_name = "PID", value_delimiter = ',', help_heading = "Target")]
    pids: Vec<u32>,

    /// Running threads
    #[arg(
        short,
        long = "tid",
        value_name = "TID",
        value_delimiter = ',',
        conflicts_with = "pids",
        help_heading = "Target"
    )]
    pub(super) threads: Vec<u32>,

    /// Whatever runs on any CPU
    #[arg(short, long, conflicts_with_all = ["pids", "threads"], help_heading = "Target")]
    all_cpus: bool,

    /// Whatever runs on these CPUs, such as 0,2-3
    #[arg(short = 'C', long = "cpu", value_name = "CPUS", value_parser = cpus, conflicts_with_all = ["pids", "threads"], help_heading = "Target")]
    cpus: Option<Cpus>,

    /// A command to launch, with its threads and children
    #[arg(trailing_var_arg = true, help_heading = "Target")]
    pub(super) command: Vec<OsString>,

    #[command(flatten, next_help_heading = "Probes")]
    pub(super) probes: ProbeFlags,
}

#[derive(Clone)]
struct Cpus {
    text: String,
    list: Vec<u32>,
}

impl Args {
    /// Whether it is CPUs that are counted, and not tasks.
    pub(super) fn is_for_cpus(&self) -> bool {
        let has_tasks =
            !(self.pids.is_empty() && self.threads.is_empty() && self.command.is_empty());
        self.all_cpus || self.cpus.is_some() || !has_tasks
    }

    /// The CPUs, if it matters on which one something happens.
    pub(super) fn cpus(&self) -> Result<Option<Vec<u32>>, Error> {
        match &self.cpus {
            Some(cpus) => Ok(Some(cpus.list.clone())),
            None => self.no_aggr.then(online_cpus).transpose(),
        }
    }

    /// Finds or launches what is counted. Only probes need a command to be under ptrace.
    pub(super) fn target(&self, has_probes: bool) -> Result<(Target, Coverage), Error> {
        let (Self { pids, threads: tids, command, .. }, cpus) = (self, self.cpus()?);
        Subject { is_system_wide: self.is_for_cpus(), pids, tids, cpus, command }.open(has_probes)
    }

    pub(super) fn limits(&self, is_followed: bool) -> Limits {
        let intervals = self.interval.zip(self.interval_count);
        let intervals = intervals.map(|(each, count)| each.saturating_mul(count));
        let duration = self.timeout.into_iter().chain(intervals).min();
        Limits { interval: self.interval, duration, is_followed, ..Limits::default() }
    }

    /// What the results are for, in perf's words.
    pub(super) fn subject(&self) -> String {
        let list = |ids: &[u32]| Vec::from_iter(ids.iter().map(u32::to_string)).join(",");
        match &self.cpus {
            Some(cpus) => format!("'CPU(s) {}'", cpus.text),
            None if self.is_for_cpus() => "'system wide'".into(),
            None if !self.pids.is_empty() => format!("process id '{}'", list(&self.pids)),
            None if !self.threads.is_empty() => format!("thread id '{}'", list(&self.threads)),
            None => format!("'{}'", self.command.join(" ".as_ref()).display()),
        }
    }
}

fn cpus(text: &str) -> Result<Cpus, String> {
    Ok(Cpus { text: text.into(), list: cpu_list(text)? })
}

/// A number alone is milliseconds, as it is to perf.
fn milliseconds(text: &str) -> anyhow::Result<Duration> {
    let time =
        text.parse().map(Duration::from_millis).or_else(|_| humantime::parse_duration(text))?;
    anyhow::ensure!(time >= Duration::from_millis(1), "the least is 1");
    Ok(time)
}
