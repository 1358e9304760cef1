//! A heading, the lines of a function, and where the selected one comes from.

use std::ops::Range;

use adit_analysis::annotate::{Arrow, Basis, Flow, Line};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;

use super::Common;
use super::gutter::Gutter;
use super::page::Page;
use crate::annotate::words::{caveat, offset_width, sign};
use crate::browser::{Theme, put};
use crate::messages::counted;

/// How many lines are kept in sight around the one that the cursor has leapt to.
const MARGIN: usize = 2;

/// How much of an event's name stands above its column.
const MAX_NAME: usize = 12;

struct Painter<'a> {
    page: &'a Page,
    common: &'a Common,
    theme: &'a Theme,
}

/// The pieces of one line, each with its style.
type Pieces = Vec<(String, Style)>;

pub(super) fn page(page: &mut Page, common: &Common, area: Rect, buf: &mut Buffer, theme: &Theme) {
    let caveat = caveat(&page.listing).filter(|_| !common.look.hides_source);
    let top = 1 + u16::from(caveat.is_some());
    let (cursor, height) = (&mut page.cursor, usize::from(area.height.saturating_sub(top + 1)));
    let in_sight = cursor.top + MARGIN..(cursor.top + height).saturating_sub(MARGIN);
    if std::mem::take(&mut page.has_leapt) && !in_sight.contains(&cursor.at) {
        let last_top = page.lines.len().saturating_sub(height);
        cursor.top = cursor.at.saturating_sub(height / 2).min(last_top);
    }
    let rows = cursor.window(page.lines.len(), height);

    let painter = Painter { page, common, theme };
    let mut write = |y: u16, pieces: Pieces, whole: Option<Style>| {
        let line = Rect { y: area.y.saturating_add(y), height: 1, ..area }.intersection(area);
        whole.inspect(|&style| buf.set_style(line, style));
        let piece =
            |x, (text, style): (String, _)| put(buf, area, x, y, &text, whole.unwrap_or(style));
        pieces.into_iter().fold(0, piece);
    };
    write(0, vec![(painter.heading(), theme.heading)], Some(theme.heading));
    caveat.inspect(|caveat| write(1, vec![(format!(" {caveat}"), theme.dim)], None));
    let gutters = painter.gutters(&rows);
    for (row, y) in rows.zip(top..) {
        let selected = (row == page.cursor.at).then_some(theme.selected);
        write(y, painter.line(row, gutters.as_ref()), selected);
    }
    if area.height > top {
        write(area.height - 1, vec![(painter.whereabouts(), theme.dim)], None);
    }
}

impl Painter<'_> {
    /// How wide a column of numbers is. Those of a group have its events' names above them.
    fn room(&self) -> usize {
        let Common { look, event_names, .. } = self.common;
        let names = event_names.iter().filter(|_| event_names.len() > 1);
        names.map(|name| name.len().min(MAX_NAME)).fold(look.width() - 1, usize::max)
    }

    fn heading(&self) -> String {
        let (Page { listing, shares, .. }, Common { look, event_names, .. }) =
            (self.page, self.common);
        let room = self.room();
        let (columns, event) = match &event_names[..] {
            [one] => (format!(" {:>room$}", look.heading()), &**one),
            all => (all.iter().map(|name| format!(" {name:>room$.room$}")).collect(), &*all[0]),
        };
        let share = shares.percent(shares.local[0], 0, Basis { is_global: true, ..look.basis });
        let (samples, basis) = (counted(shares.local[0].samples, "sample"), look.basis_name());
        format!("{columns}  {samples}, {share:.2}% of {event}, in {} [{basis}]", listing.object)
    }

    /// `0x11d3  annotated.c:10 in square < annotated.c:20 in work`
    fn whereabouts(&self) -> String {
        let (listing, index) = (&self.page.listing, self.page.index());
        let chain = listing.origin_of(index).into_iter().flat_map(|origin| &origin.chain);
        let places = Vec::from_iter(chain.filter_map(|it| {
            let ((file, line), function) = it.line.as_ref().zip(it.function.as_ref())?;
            Some(format!("{} in {function}", self.common.look.line(file, *line)))
        }));
        format!(" {:#x}  {}", listing.address_of(index), places.join(" < "))
    }

    /// One with the arrows that have lanes, and one with that of the selected jump. If that has no
    /// lane, it gets one outside the others.
    fn gutters(&self, rows: &Range<usize>) -> Option<[Gutter; 2]> {
        let Page { arrows, cursor, .. } = self.page;
        let outside = |arrow: &Arrow| arrow.lane.map_or(0, |lane| usize::from(lane) + 1);
        let spare = arrows.iter().map(outside).max().filter(|_| self.common.has_arrows)?;
        let lanes = spare + usize::from(arrows.iter().any(|arrow| arrow.lane.is_none()));
        let [mut all, mut selected] = [(); 2].map(|()| Gutter::new(rows.clone(), lanes));
        for arrow in arrows {
            let [from, to] = [arrow.from, arrow.to].map(|index| self.page.row_of(index));
            let lane = arrow.lane.map(usize::from);
            lane.inspect(|&lane| all.add(from, to, lane));
            (from == cursor.at).then(|| selected.add(from, to, lane.unwrap_or(spare)));
        }
        Some([all, selected])
    }

    fn line(&self, row: usize, gutters: Option<&[Gutter; 2]>) -> Pieces {
        let (&Self { page, common, theme }, plain) = (self, Style::new());
        let (Line { index, is_source }, listing) = (page.lines[row], &page.listing);
        let (instruction, look) = (&listing.instructions[index], common.look);
        let shown = |text: String, is_shown| if is_shown { text } else { " ".repeat(text.len()) };

        let mut pieces =
            Vec::from_iter(page.shares.of(index).iter().enumerate().map(|(column, &it)| {
                let (text, percent) = look.number(&page.shares, column, it);
                let text = format!(" {text:>0$}", self.room());
                (shown(text, !is_source && it.samples > 0), theme.heat(percent))
            }));
        let label = match common.is_raw {
            true => format!("  {:x} ", listing.address_of(index)),
            false => format!("  {:1$x} ", instruction.offset, offset_width(listing)),
        };
        let is_target = instruction.jumps_here > 0;
        pieces.push((shown(label, !is_source), if is_target { plain } else { theme.dim }));
        if let Some([all, selected]) = gutters {
            pieces.extend(all.row(row).zip(selected.row(row)).map(|cell| match cell {
                (other, ' ') => (other.into(), theme.dim),
                (_, own) => (own.into(), theme.accent.bold()),
            }));
        }

        let or_found = |style| if page.matches(row, common) { theme.found } else { style };
        if let Some(origin) = listing.origin_of(index).filter(|_| is_source) {
            let [label, text, note] = look.source(origin);
            // Without colours, bold is for what is hot.
            let source = if theme.is_coloured { theme.accent } else { plain.italic() };
            pieces.push((format!(" {label:>3} "), theme.dim));
            pieces.push((
                format!("{text}{}", if text.is_empty() { "" } else { "  " }),
                or_found(source),
            ));
            pieces.push((note, or_found(theme.dim)));
        } else {
            let way = if instruction.flow == Flow::Jump { theme.dim } else { plain };
            let peak = page.shares.peak(page.shares.of(index), look.basis);
            // Cold code is still to be read.
            let heat = Some(theme.heat(peak)).filter(|&it| it != theme.dim).unwrap_or(plain);
            pieces.push((format!("     {} ", sign(listing, index)), way));
            pieces.push((look.bytes(instruction), theme.dim));
            pieces.push((page.code(index, common), or_found(heat)));
        }
        pieces
    }
}
