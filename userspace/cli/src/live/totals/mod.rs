//! Reports the totals of `count` and `latency`, at the end of each window.

mod json;
mod text;

use std::io;
use std::ops::Range;

use adit_abi::{Bucket, Cell};
use adit_analysis::{Row, Tallies};
use adit_capture::{Consumer, Summary};
use adit_perfdata::Record;
use adit_probe::{Expression, Site, Tally};

use super::output::Output;
use super::stacks::StackWriter;
use super::units::Unit;

/// The percentiles that are reported, and their names.
const PERCENTILES: [(&str, f64); 4] = [("p50", 50.0), ("p90", 90.0), ("p99", 99.0), ("p999", 99.9)];

pub(super) struct Reporter<'a> {
    tallies: Tallies<'a>,
    tally: &'a Tally,
    stacks: Option<StackWriter<'a>>,
    out: &'a mut Output,
    has_intervals: bool,
}

/// What the rows of one report have in common.
struct Report<'a> {
    tally: &'a Tally,
    /// The window's times, if the run has several.
    window: Option<Range<u64>>,
    stacks: Option<&'a StackWriter<'a>>,
}

impl Report<'_> {
    fn write_stack(&self, row: &Row<'_>, out: &mut Vec<u8>) {
        self.stacks.into_iter().for_each(|stacks| stacks.write(&row.stack, out));
    }
}

impl<'a> Reporter<'a> {
    pub(super) fn new(
        sites: &'a [Site],
        tally: &'a Tally,
        stacks: Option<StackWriter<'a>>,
        out: &'a mut Output,
        has_intervals: bool,
    ) -> Self {
        Self {
            tallies: Tallies::new(sites, tally.measure.is_some()),
            tally,
            stacks,
            out,
            has_intervals,
        }
    }
}

impl Consumer for Reporter<'_> {
    fn record(&mut self, record: Record<'_>) -> io::Result<()> {
        match (record, &mut self.stacks) {
            (Record::Sample(hit), Some(writer)) => self.tallies.add_sample(&hit, writer.walk(&hit)),
            (_, Some(writer)) => writer.stacks.apply(&record),
            (_, None) => {}
        }
        Ok(())
    }

    fn cell(&mut self, site: u32, keys: &[u8], bucket: Bucket, cell: &Cell) {
        self.tallies.add_cell(site, keys, bucket, cell);
    }

    fn refused(&self) -> u64 {
        self.tallies.refused()
    }

    fn end_window(&mut self, times: Range<u64>, _: &Summary) -> io::Result<()> {
        let rows = self.tallies.take(self.stacks.as_mut().map(|writer| &mut writer.stacks));
        self.stacks.iter_mut().for_each(StackWriter::learn_frames);
        let window = self.has_intervals.then_some(times);
        let report = Report { tally: self.tally, window, stacks: self.stacks.as_ref() };
        let write = if self.out.json { json::write } else { text::write };
        let Some((export, writer)) = self.out.export.as_mut().zip(report.stacks) else {
            return write(&report, &rows, self.out);
        };
        export.take(&rows, &writer.stacks);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

fn unit_of(expression: &Expression) -> Unit {
    if expression.is_duration() { Unit::Nanoseconds } else { Unit::Plain }
}
