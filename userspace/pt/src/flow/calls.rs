//! The stack of return addresses that the processor compresses returns against.

use crate::blocks::Id;

/// The processor keeps no more than this, and drops the oldest.
const DEPTH: usize = 64;

pub(super) struct Calls {
    ring: [Id; DEPTH],
    top: usize,
    len: usize,
}

impl Default for Calls {
    fn default() -> Self {
        Self { ring: [Id::default(); DEPTH], top: 0, len: 0 }
    }
}

impl Calls {
    #[inline]
    pub(super) fn push(&mut self, id: Id) {
        self.ring[self.top % DEPTH] = id;
        (self.top, self.len) = (self.top.wrapping_add(1), DEPTH.min(self.len + 1));
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Option<Id> {
        (self.len, self.top) = (self.len.checked_sub(1)?, self.top.wrapping_sub(1));
        Some(self.ring[self.top % DEPTH])
    }

    pub(super) fn clear(&mut self) {
        self.len = 0;
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Id> {
        let (newer, older) = self.ring.split_at_mut(self.top % DEPTH);
        older.iter_mut().chain(newer).rev().take(self.len)
    }
}
