//! The metrics of rows, as perf writes them.

use std::io::Write;

use adit_analysis::report::{Counts, Metric};
use adit_value::columns::{decimal, spaces};

/// Writes percentages. Most rows have the same as the row before, so it remembers the last.
#[derive(Clone, Default)]
pub(crate) struct Percent {
    is_coloured: bool,
    last: Option<f64>,
    text: Vec<u8>,
}

impl Percent {
    pub(crate) fn new(is_coloured: bool) -> Self {
        Self { is_coloured, ..Self::default() }
    }

    /// Keeps to the right of `width`.
    pub(crate) fn write(&mut self, percent: f64, width: usize, out: &mut Vec<u8>) {
        if self.last.replace(percent) != Some(percent) {
            self.text.clear();
            let _ = write!(self.text, "{percent:.2}%");
        }
        spaces(width.saturating_sub(self.text.len()), out);
        let [before, after] = colour(percent, self.is_coloured);
        [before, &self.text, after].into_iter().for_each(|part| out.extend_from_slice(part));
    }

    /// Writes the value of any `metric` after a blank, to the right of `width` with that.
    pub(crate) fn metric(
        &mut self,
        metric: Metric,
        counts: &Counts,
        total: &Counts,
        width: usize,
        out: &mut Vec<u8>,
    ) {
        let width = width.saturating_sub(1);
        out.push(b' ');
        match metric {
            Metric::Samples | Metric::Period => decimal(counts.sum(metric), width, out),
            Metric::Weight(_) => drop(write!(out, "{:width$.1}", counts.measure(metric, total))),
            _ => self.write(counts.measure(metric, total), width, out),
        }
    }
}

/// What goes before and after a number that stands for `percent`.
pub(crate) fn colour(percent: f64, is_coloured: bool) -> [&'static [u8]; 2] {
    match percent {
        5.0.. if is_coloured => [b"\x1b[31m", b"\x1b[m"],
        0.5.. if is_coloured => [b"\x1b[32m", b"\x1b[m"],
        _ => [b"", b""],
    }
}

/// How wide `metric` is for one event.
pub(crate) fn width(metric: Metric) -> usize {
    if matches!(metric, Metric::Samples | Metric::Period) { 12 } else { 8 }
}

/// `381 `, `379K`
pub(crate) fn rounded(mut count: u64) -> String {
    let mut unit = ' ';
    for next in ['K', 'M', 'G'] {
        if count > 1000 {
            (count, unit) = (count / 1000, next);
        }
    }
    format!("{count}{unit}")
}
