//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use adit_capture::{EngineOptions, Scope};
use adit_probe::{Filter, Probe};
use clap::{ArgAction, ArgGroup, Args, Parser, Subcommand};

const TRACE_HELP: &str = "\
Probes:
  [NAME=]FUNC[@FILE][:LINE|+OFFSET|;PATTERN] [[NAME=]EXPR[:TYPE]]...
  [NAME=]FILE:LINE [[NAME=]EXPR[:TYPE]]...

  EXPR is a variable with . -> [n] * &, a %register, or $params $vars $pid $tid $comm $cpu.
  TYPE is u8..u64, s8..s64, x8..x64 or string. A probe with no EXPR shows $params.

Examples:
  adit trace -p 812 'malloc bytes' --if 'bytes > 4096'
  adit trace 'orders.c:214 fee req->user->name' --json -- ./orders
  adit trace -a -x libc 'getenv name' --if 'name ~ \"LC_*\"'";

/// Trace functions and lines of running programs, by their names in the source
#[derive(Parser)]
#[command(version, infer_long_args = true)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,

    /// Show each site and where its trap is; twice, also the eBPF program's log
    #[arg(short, long, action = ArgAction::Count, global = true)]
    pub(crate) verbose: u8,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Print each hit of some probes, with the values that they name
    #[command(after_help = TRACE_HELP, override_usage = "adit trace [OPTIONS] <PROBE>... <-p PID | --cgroup PATH | -a | -- COMMAND...>")]
    Trace(Trace),
    /// List the functions, lines and variables that can be probed, or define probes for tracefs
    Probe(crate::probe::Args),
}

#[derive(Args)]
pub(crate) struct Trace {
    /// A function or line, and the values to show there, as one argument
    #[arg(value_name = "PROBE", required = true, value_parser = Probe::from_str)]
    pub(crate) probes: Vec<Probe>,

    /// Show only the hits where this C expression holds; it is evaluated in the kernel
    #[arg(long = "if", value_name = "EXPR", allow_hyphen_values = true, value_parser = Filter::from_str)]
    pub(crate) filter: Option<Filter>,

    /// Look for the probes in this executable or library, which may be loaded later
    #[arg(short = 'x', long = "exec", value_name = "FILE")]
    pub(crate) files: Vec<PathBuf>,

    /// Look for debug files and unstripped binaries under this directory first, as if it were /
    #[arg(long, value_name = "DIR")]
    pub(crate) symfs: Option<PathBuf>,

    /// Stop after this many hits have been shown
    #[arg(short = 'n', long, value_parser = clap::value_parser!(u64).range(1..))]
    pub(crate) count: Option<u64>,

    /// Stop after this long, such as 10s or 500ms
    #[arg(short, long, value_parser = duration)]
    pub(crate) duration: Option<Duration>,

    /// Write one JSON object a line
    #[arg(long)]
    pub(crate) json: bool,

    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    pub(crate) output: Option<PathBuf>,

    /// Trap at the very address that a probe means, even where another is cheaper
    #[arg(long)]
    pub(crate) exact: bool,

    /// How much memory holds hits until they are written [default: 16MiB]
    #[arg(long, value_name = "SIZE", value_parser = buffer)]
    pub(crate) buffer: Option<u64>,

    #[command(flatten)]
    pub(crate) target: TargetArgs,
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

/// A number alone is seconds, as it is to `sleep` and `timeout`.
fn duration(text: &str) -> anyhow::Result<Duration> {
    Ok(match text.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds)?,
        Err(_) => humantime::parse_duration(text)?,
    })
}

fn buffer(text: &str) -> anyhow::Result<u64> {
    let size = parse_size::Config::new().with_binary().parse_size(text.trim())?;
    anyhow::ensure!(
        size <= EngineOptions::MAX_BUFFER,
        "the most is {} MiB",
        EngineOptions::MAX_BUFFER >> 20
    );
    Ok(size)
}
