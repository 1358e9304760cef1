//! The flags of `adit annotate`.

use std::path::PathBuf;

use adit_analysis::Filter;
use adit_analysis::annotate::{Basis, Options, Syntax};
use adit_perfdata::Header;
use anyhow::{Result, ensure};
use clap::{ColorChoice, ValueEnum};

use super::words::{Look, Numbers};
use crate::quantities::percentage;
use crate::recorded::{Files, Filters, Groups, Input, Tracing};

#[rustfmt::skip]
const LACKING: &[&str] = &[
    "--addr2line", "--code-with-type", "--data-type", "--demangle-kernel", "-D --dump-raw-trace",
    "--gtk", "--ignore-vmlinux", "--insn-stat", "-m --modules", "--objdump", "--type-stat",
];

const HELP: &str = "\
Examples:
  adit annotate
  adit annotate --stdio digest
  adit annotate --json -d orders";

#[derive(clap::Args)]
#[command(mut_arg("dsos", |arg| arg.short('d')), args = crate::lacking::flags(LACKING))]
#[command(after_help = HELP)]
pub(crate) struct Args {
    /// The function [default: each that has samples, the hottest first]
    #[arg(value_name = "SYMBOL")]
    function: Option<String>,

    /// The function, as a flag
    #[arg(short, long, conflicts_with = "function")]
    symbol: Option<String>,

    #[command(flatten)]
    pub(super) input: Input,

    /// Open the browser [default on a terminal]
    #[arg(long, group = "form", conflicts_with_all = ["print_line", "stdio_color", "percent_limit"])]
    tui: bool,

    /// Print text, with instructions as objdump has them [default off a terminal]
    #[arg(long, group = "form")]
    stdio: bool,

    /// Print text, with instructions as the browser has them
    #[arg(long, group = "form")]
    pub(super) stdio2: bool,

    /// Print one JSON object for each instruction
    #[arg(long, group = "form")]
    pub(super) json: bool,

    #[command(flatten)]
    pub(super) groups: Groups,

    /// Leave out the functions that have less than this percentage of their event
    #[arg(long, value_name = "PERCENT", value_parser = percentage, default_value_t = 0.0)]
    pub(super) percent_limit: f64,

    /// Say nothing of the functions that cannot be annotated
    #[arg(long)]
    pub(super) skip_missing: bool,

    /// Accepted as in perf: an event without samples is never shown by itself
    #[arg(long)]
    skip_empty: bool,

    /// Print no warnings
    #[arg(short, long)]
    pub(super) quiet: bool,

    /// Show the number of samples in place of a percentage
    #[arg(short = 'n', long, help_heading = "Columns")]
    show_nr_samples: bool,

    /// Show the sum of the samples' periods in place of a percentage
    #[arg(long, help_heading = "Columns")]
    show_total_period: bool,

    /// Whether percentages are of the function or of all, and of periods or of samples
    #[arg(long, value_enum, value_name = "TYPE", help_heading = "Columns")]
    #[arg(default_value_t = PercentType::LocalPeriod)]
    percent_type: PercentType,

    /// When to colour the percentages
    #[arg(long, value_name = "WHEN", default_value = "auto", num_args = 0..=1)]
    #[arg(default_missing_value = "always", help_heading = "Columns")]
    pub(super) stdio_color: ColorChoice,

    /// Sum up the hot lines first, and name the line of each hot instruction
    #[arg(short = 'l', long, help_heading = "Code")]
    pub(super) print_line: bool,

    /// Print the whole paths of files
    #[arg(short = 'P', long, help_heading = "Code")]
    full_paths: bool,

    #[command(flatten)]
    code: Code,

    #[command(flatten)]
    filters: Filters,

    #[command(flatten)]
    pub(super) tracing: Tracing,

    #[command(flatten)]
    pub(super) files: Files,
}

/// How code is shown.
#[derive(clap::Args)]
#[command(next_help_heading = "Code")]
pub(crate) struct Code {
    /// Show the source among the instructions [default]
    #[arg(long, overrides_with = "no_source")]
    source: bool,

    /// Show the instructions without the source
    #[arg(long)]
    no_source: bool,

    /// Show the bytes of instructions
    #[arg(long, overrides_with = "no_asm_raw")]
    asm_raw: bool,

    /// Leave out the bytes of instructions [default]
    #[arg(long)]
    no_asm_raw: bool,

    /// The syntax of x86 [default: att]
    #[arg(short = 'M', long, value_enum, value_name = "STYLE")]
    disassembler_style: Option<Style>,

    /// Look for source files under DIR
    #[arg(long, value_name = "DIR")]
    prefix: Option<PathBuf>,

    /// Have --prefix replace the first N directories of source paths
    #[arg(long, value_name = "N", requires = "prefix")]
    prefix_strip: Option<usize>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Style {
    Att,
    Intel,
}

#[derive(Clone, Copy, ValueEnum)]
enum PercentType {
    LocalPeriod,
    LocalHits,
    GlobalPeriod,
    GlobalHits,
}

impl Args {
    pub(super) fn symbol(&self) -> Option<&str> {
        self.function.as_deref().or(self.symbol.as_deref())
    }

    /// A flag that only text has asks for text.
    pub(super) fn wants_browser(&self) -> Result<bool> {
        let is_possible = crate::browser::is_possible();
        ensure!(is_possible || !self.tui, "the browser needs a terminal\n  --stdio prints text");
        let shapes_text =
            self.print_line || self.percent_limit > 0.0 || self.stdio_color != ColorChoice::Auto;
        Ok(is_possible && !(self.stdio || self.stdio2 || self.json || shapes_text))
    }

    pub(super) fn filter(&self, header: &Header) -> Result<Filter> {
        let mut filter = self.filters.of(header)?;
        filter.symbols.extend(self.symbol().map(str::to_owned));
        Ok(filter)
    }

    pub(super) fn options(&self) -> Options {
        self.code.options()
    }

    pub(super) fn look(&self) -> Look {
        use PercentType::{GlobalHits, GlobalPeriod, LocalHits};
        let numbers = match (self.show_total_period, self.show_nr_samples) {
            (true, _) => Numbers::Period,
            (_, true) => Numbers::Samples,
            _ => Numbers::Percent,
        };
        let basis = Basis {
            is_global: matches!(self.percent_type, GlobalPeriod | GlobalHits),
            is_of_hits: matches!(self.percent_type, LocalHits | GlobalHits),
        };
        Look { numbers, basis, full_paths: self.full_paths, ..self.code.look() }
    }
}

impl Code {
    pub(crate) fn options(&self) -> Options {
        let syntax = match self.disassembler_style {
            None | Some(Style::Att) => Syntax::Att,
            Some(Style::Intel) => Syntax::Intel,
        };
        let prefix = self.prefix.clone().map(|prefix| (prefix, self.prefix_strip.unwrap_or(0)));
        Options { syntax, prefix }
    }

    pub(crate) fn look(&self) -> Look {
        Look { hides_source: self.no_source, has_bytes: self.asm_raw, ..Look::default() }
    }
}
