//! The arrows of jumps, as characters beside the lines that are on the screen.

use std::ops::Range;

const UP: u8 = 1;
const DOWN: u8 = 2;
const LEFT: u8 = 4;
const RIGHT: u8 = 8;
const HEAD: u8 = 16;
/// By the sides of a cell that lines reach.
const SHAPES: [char; 16] =
    [' ', '│', '│', '│', '─', '┘', '┐', '┤', '─', '└', '┌', '├', '─', '┴', '┬', '┼'];

/// A column for each lane, the innermost last, and then one for the heads.
pub(super) struct Gutter {
    rows: Range<usize>,
    width: usize,
    cells: Vec<u8>,
}

impl Gutter {
    pub(super) fn new(rows: Range<usize>, lanes: usize) -> Self {
        Self { cells: vec![0; rows.len() * (lanes + 1)], width: lanes + 1, rows }
    }

    /// Adds what is to be seen of an arrow between two rows.
    pub(super) fn add(&mut self, from: usize, to: usize, lane: usize) {
        let (first, last, column) = (from.min(to), from.max(to), self.width - 2 - lane);
        for row in first.max(self.rows.start)..self.rows.end.min(last + 1) {
            let cells = &mut self.cells[(row - self.rows.start) * self.width..][..self.width];
            cells[column] |= if row > first { UP } else { 0 } | if row < last { DOWN } else { 0 };
            if row == from || row == to {
                cells[column] |= RIGHT;
                cells[column + 1..].iter_mut().for_each(|cell| *cell |= LEFT | RIGHT);
                cells[self.width - 1] |= if row == to { HEAD } else { 0 };
            }
        }
    }

    pub(super) fn row(&self, row: usize) -> impl Iterator<Item = char> {
        let cells = self.cells[(row - self.rows.start) * self.width..][..self.width].iter();
        cells.map(|&cell| SHAPES.get(usize::from(cell)).copied().unwrap_or('►'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arrows_cross_join_and_leave_the_screen() {
        let mut gutter = Gutter::new(1..6, 3);
        [(2, 4, 0), (3, 9, 1), (0, 4, 2)].iter().for_each(|it| gutter.add(it.0, it.1, it.2));
        let rows = Vec::from_iter((1..6).map(|row| String::from_iter(gutter.row(row))));
        assert_eq!(rows, ["│   ", "│ ┌─", "│┌┼─", "└┼┴►", " │  "]);
    }
}
