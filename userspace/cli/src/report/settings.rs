//! What the flags of `report` come to.

use adit_analysis::report::{Calls, Layout, Metric, Query, Request, Unit};
use adit_perfdata::{Attr, BranchType, Header, SampleType};
use anyhow::{Context, Result, ensure};
use clap::ColorChoice;

use super::Presentation;
use super::args::{Args, Percentage};
use super::style::{Shape, Style};
use crate::browser;
use crate::usage::ensure_usage;

impl Args {
    /// What they ask of the recording that has this `header`.
    pub(crate) fn query(&self, header: &Header, is_verbose: bool) -> Result<Query> {
        let Self { stacks, look, .. } = self;
        let any = |has: fn(&Attr) -> bool| header.events.iter().any(|event| has(&event.attr));
        let unit = self.unit(header)?;
        let has_chains = any(|attr| {
            attr.has(SampleType::CALLCHAIN)
                || attr.has(SampleType::REGS_USER | SampleType::STACK_USER)
        });
        ensure!(
            has_chains || stacks.call_graph.is_none_or(|style| style.shape == Shape::None),
            "cannot show call graphs: the samples have no stacks\n  record with -g"
        );
        let has_chains = has_chains && unit != Unit::Branch;
        let children = has_chains && unit == Unit::Sample && !stacks.no_children && !self.hierarchy;
        let style = self.style();
        let calls = (has_chains && style.shape != Shape::None).then(|| Calls {
            is_caller_first: stacks.inverted || style.is_caller_first.unwrap_or(children),
            key: style.key,
        });
        let metrics = [
            (children, Metric::Children),
            (true, Metric::Overhead),
            (look.show_cpu_utilization, Metric::Kernel),
            (look.show_cpu_utilization, Metric::User),
            (look.show_nr_samples, Metric::Samples),
            (look.show_total_period, Metric::Period),
        ];
        let request = Request {
            sort: self.sort.as_deref(),
            default_keys: self.default_keys,
            fields: self.fields.as_deref(),
            metrics: metrics.into_iter().filter_map(|(is_on, it)| is_on.then_some(it)).collect(),
            unit,
            raw_trace: look.raw_trace,
        };
        Ok(Query {
            layout: Layout::new(&request, header)?,
            unit,
            filter: self.filters.of(header)?,
            is_relative: self.percentage == Percentage::Relative,
            hide_unresolved: self.hide_unresolved,
            children,
            calls,
            max_stack: stacks.max_stack,
            inline: !stacks.no_inline,
            grouping: self.groups.grouping(),
            time_quantum: look.time_quantum,
            is_verbose,
            keeps_threads: false,
            zooms: Vec::new(),
        })
    }

    /// A flag that only text can follow asks for text.
    pub(crate) fn wants_browser(&self) -> Result<bool> {
        let for_text = [
            (self.look.field_separator.is_some(), "--field-separator"),
            (!self.look.column_widths.is_empty(), "--column-widths"),
            (self.look.quiet, "--quiet"),
            (self.look.no_skip_empty, "--no-skip-empty"),
            (self.look.stdio_color != ColorChoice::Auto, "--stdio-color"),
            (self.inspect.wants_header(), "--header"),
            (self.style().shape == Shape::Flat, "-g flat"),
            (self.style().shape == Shape::Folded, "-g folded"),
        ];
        if let Some((_, flag)) = for_text.into_iter().find(|&(is_given, _)| is_given) {
            ensure_usage!(!self.tui, "{flag} is for text, and cannot be used with --tui");
            return Ok(false);
        }
        Ok(self.tui || !self.stdio && !self.json && browser::is_possible())
    }

    pub(crate) fn presentation(&self) -> Presentation {
        Presentation {
            hierarchy: self.hierarchy,
            percent_limit: self.percent_limit.unwrap_or(0.0),
            style: self.style(),
            full_paths: self.look.full_source_path,
            nanoseconds: self.look.ns,
        }
    }

    /// How call graphs are drawn.
    pub(super) fn style(&self) -> Style {
        let style = self.stacks.call_graph.unwrap_or_default();
        Style { threshold: style.threshold.or(self.percent_limit), ..style }
    }

    fn unit(&self, header: &Header) -> Result<Unit> {
        let mut attrs = header.events.iter().map(|event| &event.attr);
        let mut branching = attrs.clone().filter(|attr| attr.has(SampleType::BRANCH_STACK));
        if self.mem_mode {
            ensure!(
                attrs.any(|attr| attr.has(SampleType::DATA_SRC)),
                "cannot use --mem-mode: the samples are of no loads or stores\n  record with -d"
            );
            Ok(Unit::Access)
        } else if self.branch_stack {
            let none = "cannot use --branch-stack: the samples have no branches\n  record with -b";
            branching.next().map(|_| Unit::Branch).context(none)
        } else if !self.no_branch_stack
            && branching.any(|attr| !attr.branch_sample_type.contains(BranchType::CALL_STACK))
        {
            Ok(Unit::Branch)
        } else {
            Ok(Unit::Sample)
        }
    }
}
