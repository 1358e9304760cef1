//! Writes samples as lines of text or JSON.

use std::fs::File;
use std::io::{self, Write};

use adit_abi::Fields;
use adit_capture::{Consumer, Summary};
use adit_perfdata::{Record, Sample};
use adit_probe::Site;
use adit_value::{Format, Json, Text, write_integer};

/// How much is gathered for one write.
const BATCH: usize = 64 << 10;

pub(crate) struct Printer<'a> {
    sites: &'a [Site],
    json: bool,
    /// Only whole lines are written, so they do not mix with a launched command's.
    lines: Vec<u8>,
    out: File,
}

impl<'a> Printer<'a> {
    pub(crate) fn new(sites: &'a [Site], json: bool, out: File) -> Self {
        Self { sites, json, lines: Vec::with_capacity(2 * BATCH), out }
    }

    /// Writes the last line of JSON output.
    pub(crate) fn summary(&mut self, summary: &Summary) -> io::Result<()> {
        let (hits, Summary { filtered, undecided, skipped, delivered, lost }) =
            (summary.hits(), summary);
        let undecided =
            if *undecided == 0 { String::new() } else { format!(r#","undecided":{undecided}"#) };
        writeln!(
            self.lines,
            r#"{{"summary":{{"hits":{hits},"filtered":{filtered},"skipped":{skipped},"delivered":{delivered},"lost":{lost}{undecided}}}}}"#
        )?;
        self.flush()
    }

    /// `shop 812/815 [001] 5021.000123: handle: qty=3 tag="gold"`
    fn text(&mut self, sample: &Sample<'_>, site: &Site) {
        let out = &mut self.lines;
        Text::escape(sample.comm.unwrap_or_default(), out);
        number(b" ", sample.pid, out);
        number(b"/", sample.tid, out);
        padded(b" [", sample.cpu.into(), 3, out);
        number(b"] ", sample.time / 1_000_000_000, out);
        padded(b".", sample.time % 1_000_000_000 / 1_000, 6, out);
        out.extend_from_slice(b": ");
        out.extend_from_slice(Text::name(&site.event));
        values::<Text>(sample, site, [b": ", b" "], out);
        out.push(b'\n');
    }

    fn json(&mut self, sample: &Sample<'_>, site: &Site) {
        let out = &mut self.lines;
        number(br#"{"time_ns":"#, sample.time, out);
        number(br#","pid":"#, sample.pid, out);
        number(br#","tid":"#, sample.tid, out);
        number(br#","cpu":"#, sample.cpu, out);
        out.extend_from_slice(br#","comm":"#);
        Json::string(sample.comm.unwrap_or_default(), out);
        out.extend_from_slice(br#","event":"#);
        out.extend_from_slice(Json::name(&site.event));
        out.extend_from_slice(br#","values":{"#);
        values::<Json>(sample, site, [b"", b","], out);
        out.extend_from_slice(b"}}\n");
    }
}

impl Consumer for Printer<'_> {
    fn record(&mut self, record: Record<'_>) -> io::Result<()> {
        if let Record::Sample(sample) = record
            && let Some(site) = self.sites.get(sample.id as usize)
        {
            if self.json { self.json(&sample, site) } else { self.text(&sample, site) }
        }
        if self.lines.len() >= BATCH { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        let written = self.out.write_all(&self.lines);
        self.lines.clear();
        written
    }
}

/// Writes each key and value, with `first` before the first and `between` before the others.
fn values<F: Format>(
    sample: &Sample<'_>,
    site: &Site,
    [first, between]: [&[u8]; 2],
    out: &mut Vec<u8>,
) {
    let mut fields = Fields::new(sample.raw);
    for (index, (key, layout)) in site.values.iter().enumerate() {
        out.extend_from_slice(if index == 0 { first } else { between });
        F::key(key, out);
        layout.write::<F>(&mut fields, out);
    }
}

#[inline]
fn number(before: &[u8], number: impl Into<u64>, out: &mut Vec<u8>) {
    out.extend_from_slice(before);
    write_integer(number.into(), out);
}

#[inline]
fn padded(before: &[u8], number: u64, width: u32, out: &mut Vec<u8>) {
    out.extend_from_slice(before);
    out.extend((1 + number.checked_ilog10().unwrap_or(0)..width).map(|_| b'0'));
    write_integer(number, out);
}
