//! A place in a list that may be longer than the screen.

use std::ops::Range;

use super::KeyCode;

#[derive(Clone, Copy, Default)]
pub(crate) struct Cursor {
    /// The index of the selected line.
    pub(crate) at: usize,
    /// That of the first on the screen.
    pub(crate) top: usize,
    /// How many the screen last had room for.
    height: usize,
}

impl Cursor {
    /// Moves among `len` lines, and says whether `key` is one that does so.
    pub(crate) fn key(&mut self, key: KeyCode, len: usize) -> bool {
        let page = self.height.max(1);
        let (at, top) = match key {
            KeyCode::Up => (self.at.saturating_sub(1), self.top),
            KeyCode::Down => (self.at + 1, self.top),
            KeyCode::PageUp => (self.at.saturating_sub(page), self.top.saturating_sub(page)),
            KeyCode::PageDown | KeyCode::Char(' ') => (self.at + page, self.top + page),
            KeyCode::Home => (0, 0),
            KeyCode::End => (len, self.top),
            _ => return false,
        };
        (self.at, self.top) = (at.min(len.saturating_sub(1)), top);
        true
    }

    /// Selects a line. If that is off the screen, it comes to the middle.
    pub(crate) fn go(&mut self, at: usize) {
        self.at = at;
        if !(self.top..self.top + self.height).contains(&at) {
            self.top = at.saturating_sub(self.height / 2);
        }
    }

    /// Which of `len` lines to draw in `height`. The selected one is among them.
    pub(crate) fn window(&mut self, len: usize, height: usize) -> Range<usize> {
        (self.at, self.height) = (self.at.min(len.saturating_sub(1)), height);
        let least = self.at.saturating_sub(height.saturating_sub(1));
        self.top = self.top.min(len.saturating_sub(height)).clamp(least, self.at);
        self.top..len.min(self.top + height)
    }
}
