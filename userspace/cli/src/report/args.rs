//! The flags of `adit report`.

use std::num::NonZero;

use anyhow::{Context, Result, ensure};
use clap::{ColorChoice, ValueEnum};

use super::style::Style;
use crate::inspect::Inspect;
use crate::quantities::percentage;
use crate::recorded::{Files, Filters, Groups, Input, Tracing};

#[rustfmt::skip]
const LACKING: &[&str] = &[
    "--addr2line", "--addr2line-style", "--branch-history", "--demangle-kernel",
    "--disable-order", "-x --exclude-other", "--group-sort-idx", "--gtk",
    "--ignore-callees", "--ignore-vmlinux", "--latency", "--mmaps", "-m --modules",
    "--objdump", "--parallelism", "-p --parent", "--percent-type",
    "--pretty", "--samples", "--show-on-off-events", "--show-ref-call-graph", "--socket-filter",
    "--stitch-lbr", "--switch-off", "--switch-on", "--symbol-filter", "--tasks",
    "-T --threads", "--total-cycles", "--unwind-style",
];

const HELP: &str = "\
In the browser, Enter shows what can be done with a line, and `?` lists the keys.

Examples:
  adit report
  adit report -i shop.data --stdio --no-children
  adit report --sort srcline -g none
  adit report --hierarchy --percent-limit 1";

#[derive(clap::Args)]
#[command(mut_arg("dsos", |arg| arg.short('d')), args = crate::lacking::flags(LACKING))]
#[command(after_help = HELP)]
pub(crate) struct Args {
    #[command(flatten)]
    pub(super) input: Input,

    /// Browse the rows [default on a terminal]
    #[arg(long, conflicts_with_all = ["stdio", "json"])]
    pub(super) tui: bool,

    /// Print text [default off a terminal]
    #[arg(long)]
    pub(super) stdio: bool,

    /// Print one JSON object for each row
    #[arg(long, conflicts_with = "field_separator")]
    pub(crate) json: bool,

    /// What tells rows apart: comm, pid, dso, symbol, srcline, cpu, time, a tracepoint's field...
    /// +KEY adds to the default
    #[arg(short, long, value_name = "KEY,...", overrides_with = "sort")]
    pub(super) sort: Option<String>,

    /// What `top` has in place of the usual ones.
    #[arg(skip)]
    pub(crate) default_keys: Option<&'static str>,

    /// The columns: the keys of --sort, and overhead, overhead_children, sample, period...
    #[arg(short = 'F', long, value_name = "KEY,...", overrides_with = "fields")]
    pub(super) fields: Option<String>,

    /// Nest the rows, with a level for each key
    #[arg(short = 'H', long, conflicts_with_all = ["fields", "children"])]
    pub(crate) hierarchy: bool,

    /// Leave out the rows and calls that have less than this percentage
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    pub(super) percent_limit: Option<f64>,

    /// Count each of the samples' last branches [default if they have any]
    #[arg(short, long, overrides_with = "no_branch_stack", conflicts_with = "mem_mode")]
    pub(super) branch_stack: bool,

    /// Count samples even if they have branches
    #[arg(long)]
    pub(super) no_branch_stack: bool,

    /// Count loads and stores, by their weights
    #[arg(long)]
    pub(super) mem_mode: bool,

    #[command(flatten)]
    pub(super) groups: Groups,

    #[command(flatten)]
    pub(super) stacks: Stacks,

    #[command(flatten)]
    pub(super) look: Look,

    #[command(flatten)]
    pub(super) filters: Filters,

    /// Whether shares are of the samples that pass the filters, or of all
    #[arg(long, value_enum, default_value_t = Percentage::Absolute, ignore_case = true)]
    pub(super) percentage: Percentage,

    /// Only the samples and calls that are in a known function
    #[arg(short = 'U', long)]
    pub(super) hide_unresolved: bool,

    #[command(flatten)]
    pub(super) code: crate::annotate::Code,

    #[command(flatten)]
    pub(super) tracing: Tracing,

    #[command(flatten)]
    pub(crate) files: Files,

    #[command(flatten)]
    pub(super) inspect: Inspect,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum Percentage {
    Relative,
    Absolute,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Call graphs")]
pub(super) struct Stacks {
    /// Any of graph|fractal|flat|folded|none, the least percentage, the most branches,
    /// caller|callee, function|srcline|address and percent|period|count [default: graph,0.5]
    #[arg(short = 'g', long, value_name = "WORD,...", num_args = 0..=1)]
    #[arg(default_missing_value = "", overrides_with = "call_graph")]
    pub(super) call_graph: Option<Style>,

    /// Start call graphs at the outermost caller
    #[arg(short = 'G', long)]
    pub(super) inverted: bool,

    /// Also count each sample for its callers [default]
    #[arg(long, overrides_with = "no_children")]
    children: bool,

    /// Count each sample for its own function only
    #[arg(long)]
    pub(super) no_children: bool,

    /// Show the functions that were inlined [default]
    #[arg(long, overrides_with = "no_inline")]
    inline: bool,

    /// Leave out the functions that were inlined
    #[arg(long)]
    pub(super) no_inline: bool,

    /// Use only the innermost N calls of each stack
    #[arg(long, value_name = "N")]
    pub(super) max_stack: Option<usize>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Columns")]
pub(super) struct Look {
    /// Add the number of samples
    #[arg(short = 'n', long)]
    pub(super) show_nr_samples: bool,

    /// Add the sum of the samples' periods
    #[arg(long)]
    pub(super) show_total_period: bool,

    /// Add the shares of the kernel and of user space
    #[arg(long)]
    pub(super) show_cpu_utilization: bool,

    /// Put this between columns. Within a value it becomes a dot
    #[arg(short = 't', long, value_name = "TEXT", value_parser = separator)]
    pub(super) field_separator: Option<String>,

    /// The widths of the first columns; 0 leaves one as it is
    #[arg(short = 'w', long, value_name = "WIDTH,...", value_delimiter = ',')]
    pub(super) column_widths: Vec<u16>,

    /// Print the whole paths of source files
    #[arg(long)]
    pub(super) full_source_path: bool,

    /// Print times to the nanosecond
    #[arg(long)]
    pub(super) ns: bool,

    /// What the key `time` rounds down to
    #[arg(long, value_name = "DURATION", default_value = "100ms", value_parser = quantum)]
    pub(super) time_quantum: NonZero<u64>,

    /// Show a tracepoint's fields as they are, and not by its `print fmt`
    #[arg(long)]
    pub(super) raw_trace: bool,

    /// Print only the rows
    #[arg(short, long)]
    pub(super) quiet: bool,

    /// When to colour the percentages
    #[arg(long, value_name = "WHEN", default_value = "auto", num_args = 0..=1)]
    #[arg(default_missing_value = "always")]
    pub(super) stdio_color: ColorChoice,

    /// Leave out the events that have no samples [default]
    #[arg(long, overrides_with = "no_skip_empty")]
    skip_empty: bool,

    /// Show a table for each event, even one without samples
    #[arg(long)]
    pub(super) no_skip_empty: bool,
}

pub(crate) fn separator(text: &str) -> Result<String> {
    ensure!(!matches!(text, "" | "."), "a separator cannot be empty, or a dot");
    Ok(text.to_owned())
}

fn quantum(text: &str) -> Result<NonZero<u64>> {
    let nanoseconds = crate::quantities::time(text)?.as_nanos().try_into()?;
    NonZero::new(nanoseconds).context("it must be more than 0")
}
