//! A listing in perf's two layouts.

use std::io::{self, Write};

use adit_analysis::annotate::{Line, Origin};
use adit_analysis::report::Weight;
use adit_value::columns::{make_printable, printable, spaces};

use super::Sheet;
use super::words::{in_full, in_short, offset_width, sign};
use crate::report::group_name;
use crate::report::numbers::{colour, rounded};

/// With `-l`, the lines and instructions that have more than this percentage are named.
const NOTABLE: f64 = 0.5;

pub(super) struct Text<'a> {
    pub(super) sheet: Sheet<'a>,
    pub(super) is_coloured: bool,
    pub(super) names_lines: bool,
}

impl Text<'_> {
    /// That of `--stdio`.
    pub(super) fn full(&self, out: &mut dyn Write) -> io::Result<()> {
        let (Sheet { listing, shares, events, look }, mut page) = (self.sheet, Vec::new());
        self.summary(&mut page);
        let width = look.width() * events.len();
        let object = if look.full_paths { &listing.path } else { &listing.object };
        write!(page, " {:width$}|\t", look.heading())?;
        let title = format!(
            "Source code & Disassembly of {object} for {} ({} samples, percent: {})",
            group_name(events),
            shares.local[0].samples,
            look.basis_name()
        );
        line(&title, &mut page);
        line(&"-".repeat(width + title.len() + 8), &mut page);
        line(&format!("{:width$} :", ""), &mut page);
        let (address, function) = (listing.address, &listing.function);
        line(&format!("{:width$} : {address:016x} <{function}>:", ""), &mut page);
        for Line { index, is_source } in listing.lines(!look.hides_source) {
            if let Some(origin) = listing.origin_of(index).filter(|_| is_source) {
                line(&format!("{:width$} : {}", "", self.source(origin)), &mut page);
                continue;
            }
            self.numbers(shares.of(index), true, &mut page);
            let instruction = &listing.instructions[index];
            let address = format!("{:x}: ", listing.address_of(index));
            let (room, start) = (address.len().next_multiple_of(8), page.len());
            write!(
                page,
                " :   {address:room$}{}{}",
                look.bytes(instruction),
                in_full(instruction)
            )?;
            self.end(index, start, &mut page);
        }
        out.write_all(&page)
    }

    /// That of `--stdio2`.
    pub(super) fn short(&self, out: &mut dyn Write) -> io::Result<()> {
        let (Sheet { listing, shares, events, look }, mut page) = (self.sheet, Vec::new());
        self.summary(&mut page);
        let sum = |of: fn(&Weight) -> u64| shares.local.iter().map(of).fold(0, u64::saturating_add);
        let title = format!(
            "Samples: {} of event{} '{}', Event count (approx.): {}, [percent: {}]",
            rounded(sum(|it| it.samples)),
            if events.len() > 1 { "s" } else { "" },
            group_name(events),
            sum(|it| it.period),
            look.basis_name()
        );
        line(&title, &mut page);
        line(&format!("{}() {}", listing.function, listing.path), &mut page);
        line(&format!("{:>1$}", look.heading(), look.width()), &mut page);
        let (width, digits) = (look.width() * events.len(), offset_width(listing) + 2);
        for Line { index, is_source } in listing.lines(!look.hides_source) {
            if let Some(origin) = listing.origin_of(index).filter(|_| is_source) {
                line(&format!("{:width$}  {}", "", self.source(origin)), &mut page);
                continue;
            }
            self.numbers(shares.of(index), false, &mut page);
            let (it, start) = (&listing.instructions[index], page.len());
            let label = if it.jumps_here > 0 { format!("{:x}:", it.offset) } else { String::new() };
            let (sign, bytes) = (sign(listing, index), look.bytes(it));
            write!(page, " {label:>digits$} {sign} {bytes}{}", in_short(listing, it))?;
            self.end(index, start, &mut page);
        }
        out.write_all(&page)
    }

    fn summary(&self, page: &mut Vec<u8>) {
        let Sheet { listing, shares, look, .. } = self.sheet;
        if !self.names_lines {
            return;
        }
        page.push(b'\n');
        line(&format!("Sorted summary for file {}", listing.path), page);
        line(&"-".repeat(46), page);
        page.push(b'\n');
        let lines = shares.by_line(listing, look.basis).into_iter();
        let lines = lines.take_while(|(_, sums)| shares.peak(sums, look.basis) > NOTABLE);
        for ((file, number), sums) in lines {
            self.numbers(&sums, true, page);
            line(&format!(" {}", look.line(file, number)), page);
        }
    }

    fn source(&self, origin: &Origin) -> String {
        let [label, text, note] = self.sheet.look.source(origin);
        let between = if text.is_empty() || note.is_empty() { "" } else { "  // " };
        format!("{label:4} {text}{between}{note}").trim_end().to_owned()
    }

    fn numbers(&self, weights: &[Weight], shows_none: bool, page: &mut Vec<u8>) {
        let Sheet { shares, look, .. } = self.sheet;
        if !shows_none && weights.iter().all(|it| it.samples == 0) {
            return spaces(look.width() * weights.len(), page);
        }
        for (column, &weight) in weights.iter().enumerate() {
            let (text, percent) = look.number(shares, column, weight);
            spaces(look.width().saturating_sub(text.len()).max(1), page);
            let [before, after] = colour(percent, self.is_coloured);
            page.extend([before, text.as_bytes(), after].concat());
        }
    }

    /// Ends the line of an instruction, whose text begins at `start`.
    fn end(&self, index: usize, start: usize, page: &mut Vec<u8>) {
        let Sheet { listing, shares, look, .. } = self.sheet;
        let is_named = self.names_lines && shares.peak(shares.of(index), look.basis) > NOTABLE;
        if let Some(origin) = listing.origin_of(index).filter(|_| is_named) {
            page.extend(format!(" // {}", look.line(&origin.file, origin.line)).bytes());
        }
        make_printable(start, page);
        page.push(b'\n');
    }
}

fn line(text: &str, page: &mut Vec<u8>) {
    printable(text.as_bytes(), page);
    page.push(b'\n');
}
