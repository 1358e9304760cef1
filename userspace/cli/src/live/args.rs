//! The command lines of `trace`, `count` and `latency`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use adit_capture::Scope;
use adit_capture::events::is_object;
use adit_probe::{Expression, Probe, SyntaxError};
use clap::{Arg, ArgGroup, Args};

use crate::quantities::{count, duration, interval, time};
use crate::running::objects::ObjectFlags;
use crate::running::probes::ProbeFlags;

pub(crate) const TRACE_HELP: &str = "\
A PROBE is one of:
  [NAME=]FUNC[@FILE][:LINE|+OFFSET|%return|;PATTERN] [[NAME=]EXPR[:TYPE]]...
  [NAME=]FILE:LINE [[NAME=]EXPR[:TYPE]]...
  [NAME=]SYSTEM:TRACEPOINT [[NAME=]EXPR[:TYPE]]...
  [NAME=]sdt_PROVIDER:NAME [[NAME=]EXPR[:TYPE]]...   a USDT probe, with arg1, arg2...

  `kernel:` before a FUNC or FILE means the kernel's.
  EXPR is a variable with . -> [n] * &, a %register, or $params $vars $pid $tid $comm $cpu.
  At a %return, arguments are as they were at the entry, and there are $retval and $duration.
  TYPE is u8..u64, s8..s64, x8..x64 or string. A probe with no EXPR shows $params.

Examples:
  adit trace -p 812 'malloc bytes' --if 'bytes > 4096'
  adit trace -p 812 handle --slower 5ms -g
  adit trace 'orders.c:57 fee req->user->name' --json -- ./orders
  adit trace 'syscalls:sys_enter_openat filename' -- make
  adit trace -e mine.bpf.o --attach on_order=handle -- ./orders
  adit trace -a -x libc 'getenv name' --if 'name ~ \"LC_*\"'";

pub(crate) const COUNT_HELP: &str = "\
Probes are those of `adit trace`. A value that a probe lists is a key, unless it is given a NAME=.

Examples:
  adit count -p 812 handle --by qty
  adit count -p 812 malloc --sum bytes --hist bytes
  adit count -p 812 malloc --sum bytes -g
  adit count -p 812 malloc --sum bytes -g -o flame.svg
  adit count kernel:vfs_read --by '$comm' --hist count -- make
  adit count 'handle%return' --by '$retval' -- ./orders";

pub(crate) const LATENCY_HELP: &str = "\
Keys and filters see the arguments as they were at the entry, and $retval and $duration.

Examples:
  adit latency -p 812 handle --by qty
  adit latency -p 812 'ship*' --if '$retval > 0' --interval 5s";

#[derive(Args)]
pub(crate) struct Trace {
    /// Show only the calls that take longer than this, such as 5ms, with their results
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub(super) slower: Option<Duration>,

    /// Stop after this many hits have been shown
    #[arg(short = 'n', long, value_parser = count::<u64>)]
    pub(super) count: Option<u64>,

    #[command(flatten)]
    pub(super) common: Common,
}

#[derive(Args)]
pub(crate) struct Count {
    /// Add up this integer
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true, value_parser = Expression::from_str)]
    pub(super) sum: Option<Expression>,

    /// Show the histogram and percentiles of this integer
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true, value_parser = Expression::from_str)]
    pub(super) hist: Option<Expression>,

    /// With -g, write the stacks as svg, folded or pprof [default: by the output's extension]
    #[arg(long, conflicts_with = "json", hide_possible_values = true)]
    pub(super) format: Option<crate::export::Format>,

    #[command(flatten)]
    pub(super) keyed: Keyed,
}

#[derive(Args)]
pub(crate) struct Keyed {
    /// Keep the hits apart by this value; may be repeated
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true, value_parser = Expression::from_str)]
    pub(super) by: Vec<Expression>,

    #[command(flatten)]
    pub(super) common: Common,
}

/// What every command that traces takes.
#[derive(Args)]
pub(crate) struct Common {
    /// A function or line, and the values to show there, as one argument
    #[arg(value_name = "PROBE", required_unless_present = "events", value_parser = Probe::from_str)]
    pub(super) probes: Vec<Probe>,

    /// A BPF object (FILE.o), its source (FILE.c), or one more probe; may be repeated
    #[arg(short, long = "event", value_name = "EVENT", value_parser = event)]
    pub(super) events: Vec<Event>,

    /// Stop after this long, such as 10s or 500ms
    #[arg(short, long, value_parser = duration)]
    pub(super) duration: Option<Duration>,

    /// Report this often: the totals since the last report, or for trace the summary so far
    #[arg(long, value_name = "TIME", value_parser = interval)]
    pub(super) interval: Option<Duration>,

    /// Show the stack of each hit, or keep the hits apart by their stacks
    #[arg(short = 'g', long)]
    pub(super) stacks: bool,

    /// Write one JSON object a line
    #[arg(long)]
    pub(super) json: bool,

    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    pub(super) output: Option<PathBuf>,

    #[command(flatten)]
    pub(super) target: TargetArgs,

    #[command(flatten, next_help_heading = "Probes")]
    pub(super) flags: ProbeFlags,

    #[command(flatten)]
    pub(super) objects: ObjectFlags,
}

/// An argument as the help of `latency` has it, which times functions and takes no BPF objects.
pub(crate) fn for_functions(arg: Arg) -> Arg {
    match (arg.get_id().as_str(), arg.get_help_heading()) {
        ("probes", _) => arg.value_name("FUNC").help("A function, or a pattern such as 'db_*'"),
        ("events", _) | (_, Some("BPF objects")) => arg.hide(true),
        _ => arg,
    }
}

/// What `-e` names.
#[derive(Clone)]
pub(super) enum Event {
    Object(PathBuf),
    Probe(Box<Probe>),
}

impl Common {
    /// Moves the probes of `-e` to the others, and returns the objects.
    pub(super) fn sort_events(&mut self) -> Vec<PathBuf> {
        let object = |event| match event {
            Event::Object(path) => Some(path),
            Event::Probe(probe) => {
                self.probes.push(*probe);
                None
            }
        };
        self.events.drain(..).filter_map(object).collect()
    }
}

fn event(text: &str) -> Result<Event, SyntaxError> {
    // cargo gives what it builds for BPF no extension.
    if is_object(text) || (text.contains('/') && Path::new(text).is_file()) {
        return Ok(Event::Object(text.into()));
    }
    Ok(Event::Probe(Box::new(text.strip_prefix("func:").unwrap_or(text).parse()?)))
}

#[derive(Args)]
#[command(next_help_heading = "Target", group = ArgGroup::new("target").required(true))]
pub(crate) struct TargetArgs {
    /// Running processes, and the children that they have from now on
    #[arg(short, long = "pid", value_name = "PID", value_delimiter = ',', group = "target")]
    pids: Vec<u32>,

    /// Every process in this cgroup or below it
    #[arg(long, value_name = "PATH", group = "target")]
    cgroup: Option<PathBuf>,

    /// Every process
    #[arg(short, long, group = "target")]
    all: bool,

    /// A command to launch, with its threads and children
    #[arg(last = true, group = "target")]
    command: Vec<OsString>,
}

impl From<TargetArgs> for Scope {
    fn from(TargetArgs { pids, cgroup, all, command }: TargetArgs) -> Self {
        match cgroup {
            Some(path) => Self::Cgroup(path),
            None if all => Self::All,
            None if pids.is_empty() => Self::Command(command),
            None => Self::Processes(pids),
        }
    }
}
