//! The command line.

use clap::{ArgAction, Parser, Subcommand};

use crate::live::args::{COUNT_HELP, Count, Keyed, LATENCY_HELP, TRACE_HELP, Trace};

/// Trace functions and lines of running programs, by their names in the source
#[derive(Parser)]
#[command(version, infer_long_args = true)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,

    /// Show each site and where its trap is; twice, also the eBPF program's log
    #[arg(short, long, action = ArgAction::Count, global = true)]
    pub(crate) verbose: u8,

    /// Write to a terminal directly, and not through $PERF_PAGER, $PAGER or less
    #[arg(long, global = true)]
    pub(crate) no_pager: bool,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Print each hit of some probes, with the values that they name
    #[command(after_help = TRACE_HELP, override_usage = usage("trace"))]
    Trace(Trace),
    /// Count the hits of some probes in the kernel, with sums and histograms
    #[command(after_help = COUNT_HELP, override_usage = usage("count"))]
    Count(Count),
    /// Show how long the calls of some functions take
    #[command(after_help = LATENCY_HELP, override_usage = usage("latency"))]
    Latency(Keyed),
    /// List the functions, lines and variables that can be probed, or define probes for tracefs
    Probe(crate::probe::Args),
    /// Count events and the hits of probes, as perf stat does
    Stat(Box<crate::stat::Args>),
    /// Record events, probes and BPF objects into a file that perf reads too
    Record(Box<crate::record::Args>),
    /// Show where a recording's samples are, and what called that
    Report(Box<crate::report::Args>),
    /// Show where the time is going now, and the values at its hot lines
    Top(Box<crate::top::Args>),
    /// Show the instructions and source of functions, each with its share of the samples
    Annotate(Box<crate::annotate::Args>),
    /// Print each sample of a recording
    Script(Box<crate::script::Args>),
    /// Compare recordings with a baseline
    Diff(Box<crate::diff::Args>),
    /// Write a recording as a flame graph, or for another viewer
    Export(Box<crate::export::Args>),
    /// Read a trace of Intel PT or BTS
    Pt(crate::pt::Args),
    /// List a recording's events; -v adds their settings
    Evlist(crate::inspect::evlist::Args),
    /// List the build ids of a recording's files
    BuildidList(crate::inspect::build_ids::Args),
    /// List events and kernel functions, or a program's USDT probes; -v adds their values
    List(crate::list::Args),
    /// Show what this kernel and user can do, and how to get the rest
    Doctor(crate::doctor::Args),
}

impl Cli {
    /// That of this process. A wrong one ends it.
    pub(crate) fn read() -> Self {
        let words = Vec::from_iter(std::env::args_os());
        let name = words.iter().skip(1).find(|word| !word.as_encoded_bytes().starts_with(b"-"));
        if name.is_none_or(|name| name != "record") {
            return Self::parse_from(words);
        }
        let mut cli = Self::parse_from(words.iter().map(crate::record::Args::with_equals));
        if let Command::Record(args) = &mut cli.command {
            args.restore_command(&words);
        }
        cli
    }
}

fn usage(command: &str) -> String {
    format!("adit {command} [OPTIONS] <PROBE>... <-p PID | --cgroup PATH | -a | -- COMMAND...>")
}
