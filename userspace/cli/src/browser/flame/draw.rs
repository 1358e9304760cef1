//! A flame graph in the cells of a terminal.

use std::ops::Range;

use adit_analysis::export::{Node, Rgb, Tile};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Color, Style};

use super::Flame;
use crate::browser::theme::{clipped, width};
use crate::browser::{Theme, put};

/// Of the 256 colours of a terminal.
const BLACK: Color = Color::Indexed(16);
const GREY: Color = Color::Indexed(252);
const PURPLE: Color = Color::Indexed(177);

/// What was drawn last.
#[derive(Default)]
pub(super) struct Layout {
    /// What has the whole width, and how many cells that is.
    of: Option<(Node, u16)>,
    tiles: Vec<Tile>,
    /// The depth of the first row.
    top: usize,
}

impl Layout {
    pub(super) fn forget(&mut self) {
        self.of = None;
    }

    /// The frame that is next to `node` in its row, to the right if `step` is positive.
    pub(super) fn beside(&self, node: Node, step: isize) -> Option<Node> {
        let start = self.start(node)?;
        let row = self.tiles.iter().filter(|it| it.depth == node.depth && !it.is_remainder);
        let mut others = row.filter(|tile| tile.node != node);
        let next = match step {
            1.. => others.find(|tile| tile.start > start),
            _ => others.rfind(|tile| tile.start < start),
        };
        next.map(|tile| tile.node)
    }

    /// Where `node` is, or if that is too narrow to be drawn, the remainder that has it.
    fn start(&self, node: Node) -> Option<f64> {
        let mut above = self.tiles.iter().filter(|tile| tile.node.leads_to(node));
        let drawn = above.clone().rfind(|tile| !tile.is_remainder)?;
        let rest = above.find(|it| it.is_remainder && it.node == drawn.node && it.node != node);
        Some(rest.unwrap_or(drawn).start)
    }
}

impl Flame {
    pub(super) fn paint(&mut self, whole: Rect, buf: &mut Buffer, theme: &Theme) {
        let (tree, layout) = (&self.graph.tree, &mut self.layout);
        if tree.total(tree.root()) == [0; 2] {
            put(buf, whole, 1, 0, "No samples", theme.dim);
            return;
        }
        let area = Rect { height: whole.height.saturating_sub(1).max(1), ..whole };
        if layout.of.replace((self.zoomed, area.width)) != Some((self.zoomed, area.width)) {
            layout.tiles = tree.layout(self.zoomed, 1.0 / f64::from(area.width));
        }
        // What is below the selected frame matters more than what is above it.
        let (rows, depth) = (usize::from(area.height), self.selected.depth);
        let deepest = layout.tiles.iter().map(|tile| tile.depth).fold(depth, usize::max);
        let least = (deepest.min(depth + rows / 2) + 1).saturating_sub(rows).min(depth);
        layout.top = layout.top.clamp(least, depth.saturating_sub(1).max(least));
        layout.top = layout.top.min((deepest + 1).saturating_sub(rows));

        let (layout, shown) = (&self.layout, self.layout.top..self.layout.top + rows);
        let row = |depth: usize| (depth - layout.top) as u16;
        let cell = |part: f64| (part * f64::from(area.width)).round() as u16;
        for depth in shown.start..shown.end.min(self.zoomed.depth) {
            let node = tree.ancestor(self.zoomed, depth);
            put(buf, area, 0, row(depth), &self.label(node, area.width, false), theme.dim);
        }
        let mut is_selected_drawn = false;
        for tile in layout.tiles.iter().filter(|tile| shown.contains(&tile.depth)) {
            let Range { start, end } = cell(tile.start)..cell(tile.start + tile.width);
            let (text, style) = if tile.is_remainder {
                ("·".repeat(usize::from(end - start)), theme.dim)
            } else {
                is_selected_drawn |= tile.node == self.selected && start < end;
                (
                    self.label(tile.node, end - start, theme.is_coloured),
                    self.style(tile.node, theme),
                )
            };
            put(buf, area, start, row(tile.depth), &text, style);
        }
        if let Some(start) = layout.start(self.selected).filter(|_| !is_selected_drawn) {
            put(buf, area, cell(start).min(area.width - 1), row(depth), "•", theme.selected);
        }
        self.describe(whole, area.height, buf, theme);
    }

    /// Fills `cells`. Without a colour, it takes brackets to show where a frame ends.
    fn label(&self, node: Node, cells: u16, is_coloured: bool) -> String {
        let (start, fill, end) = match cells {
            0 => return String::new(),
            _ if is_coloured => ("▏", " ", ""),
            1 => return "|".into(),
            _ => ("[", "─", "]"),
        };
        let room = usize::from(cells) - 1 - end.len();
        let (name, has_room) = (self.name(node), room > 2);
        let name =
            if has_room || width(name) <= room { clipped(name, room) } else { String::new() };
        format!("{start}{name}{}{end}", fill.repeat(room.saturating_sub(width(&name))))
    }

    fn name(&self, node: Node) -> &str {
        self.graph.tree.function(node).map_or("all", |function| &function.name)
    }

    fn style(&self, node: Node, theme: &Theme) -> Style {
        let tree = &self.graph.tree;
        let is_found = tree.id(node).and_then(|id| self.is_found.get(id as usize)) == Some(&true);
        match (theme.is_coloured, is_found) {
            _ if node == self.selected => theme.selected.bold(),
            (true, true) => Style::new().fg(BLACK).bg(PURPLE),
            (true, false) => Style::new().fg(BLACK).bg(indexed(tree.colour(node))),
            (false, true) => theme.found,
            (false, false) => Style::new(),
        }
    }

    /// The line about the selected frame, and about the search.
    fn describe(&self, area: Rect, y: u16, buf: &mut Buffer, theme: &Theme) {
        let (tree, node) = (&self.graph.tree, self.selected);
        let percent = |weights| 100.0 * tree.shares(weights)[0];
        let mut shares = format!("{:6.2}%  ", percent(tree.total(node)));
        if !tree.is_inverted() {
            shares += &format!("self {:.2}%  ", percent(tree.own(node)));
        }
        let found: f64 = self.found.iter().fold(0.0, |sum, &it| sum + percent(tree.total(it)));
        let found = match &*self.search.0 {
            "" => String::new(),
            text => format!("  {}: {found:.2}% ", clipped(text, 16)),
        };
        let x = put(buf, area, 0, y, &shares, Style::new());
        let end = area.width.saturating_sub(width(&found) as u16).max(x);
        put(buf, area, x, y, &clipped(self.name(node), usize::from(end - x)), theme.heading);
        put(buf, area, end, y, &found, theme.accent);
    }
}

/// The nearest in the cube of colours that every terminal has, or grey.
fn indexed(colour: Rgb) -> Color {
    let level = |part: u8| part.saturating_sub(35) / 40;
    let [red, green, blue] = colour.0.map(level);
    let is_grey = colour.0[0].abs_diff(colour.0[2]) < 40;
    if is_grey { GREY } else { Color::Indexed(16 + 36 * red + 6 * green + blue) }
}
