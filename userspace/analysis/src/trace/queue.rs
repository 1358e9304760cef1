//! The trace of one CPU or thread, and how it is cut into pieces that any core can decode.
//!
//! ```text
//! buffers    |------|-----------|-----|   lost, or not in a snapshot   |--------|------|
//! stretches  |------------------------|                                |---------------|
//! pieces       P-------P-------P------|                                   P-------P----|
//! ```

use std::collections::VecDeque;

use adit_perfdata::Bytes;
use adit_pt::{Overlap, PSB, Tracer, bts, find_psb, last_psb, overlap, psb_time};

use super::Setup;

/// A piece ends at the first PSB after this many bytes. It is enough to forget the cost of a piece,
/// and little enough for its steps to stay in the cache.
const PIECE: usize = 8 << 10;
/// A piece that has this many ends even during a context switch.
const LONG_PIECE: usize = 16 * PIECE;
/// How much a piece has of the next: more than any PSB with what it restates.
const TAIL: usize = 1 << 10;
/// A recorder pads each buffer with up to this many zeros.
const PADDING: u64 = 7;

/// Whose trace it is. What the recording does not say is unknown.
#[derive(Clone, Copy)]
pub(super) struct Owner {
    pub(super) cpu: u32,
    pub(super) pid: u32,
    pub(super) tid: u32,
    /// Whether that is the thread of the sample that has the trace.
    pub(super) is_sampled: bool,
}

/// What a recorder took from a ring at once, or what a sample has.
#[derive(Clone)]
pub(super) struct Buffer {
    pub(super) bytes: Bytes,
    /// How many bytes the ring had had before these.
    pub(super) offset: u64,
    /// The TSC when it was taken.
    pub(super) reference: u64,
    /// When it has its turn, if it has no timestamps.
    pub(super) due: u64,
    /// The process and thread of its sample.
    pub(super) thread: Option<(u32, u32)>,
}

/// A [piece](adit_pt::Piece) with its own bytes, and all else that it takes to decode it.
pub(super) struct Job {
    pub(super) bytes: Vec<u8>,
    pub(super) start: usize,
    pub(super) end: usize,
    pub(super) reference: u64,
    pub(super) owner: Owner,
    /// How many bytes of the queue were before `bytes`.
    pub(super) offset: u64,
    /// When it starts. Without timestamps, that is the time of all of it.
    pub(super) time: u64,
    /// Whether it begins a stretch.
    pub(super) is_first: bool,
}

pub(super) struct Queue {
    pub(super) owner: Owner,
    buffers: VecDeque<Buffer>,
    /// The offsets at which the kernel had no more room, in order.
    losses: Vec<u64>,
    /// The last buffer that had anything new, and what of that is not yet in the window.
    last: Option<Buffer>,
    rest: Bytes,
    /// Whether `rest` begins a new stretch, and so must wait for the window to be used up.
    is_apart: bool,
    /// The next piece from `start` on, as far as it has been read, after the PSB period before it.
    window: Vec<u8>,
    start: usize,
    /// The buffer that the window was last filled from, without its bytes.
    source: Option<Buffer>,
    offset: u64,
    time: u64,
    is_first: bool,
}

impl Queue {
    pub(super) fn new(owner: Owner, buffers: VecDeque<Buffer>, losses: Vec<u64>) -> Self {
        let (last, rest, is_apart, window, start, source, offset, time) = Default::default();
        let is_first = true;
        Self {
            owner,
            buffers,
            losses,
            last,
            rest,
            is_apart,
            window,
            start,
            source,
            offset,
            time,
            is_first,
        }
    }

    /// How many bytes its buffers have that it has not come to.
    pub(super) fn len(&self) -> u64 {
        self.buffers.iter().map(|buffer| buffer.bytes.len() as u64).sum()
    }

    /// Its next piece. A piece should not begin at a time that `is_unsettled`.
    pub(super) fn next(
        &mut self,
        setup: &Setup,
        is_unsettled: impl Fn(u64) -> bool,
    ) -> Option<Job> {
        loop {
            if self.start == self.window.len() {
                self.forget(self.start);
                (self.is_first, self.is_apart) = (self.is_first || self.is_apart, false);
                if !self.fill(setup, 1) && !self.is_apart {
                    return None;
                }
            }
            let end = match setup.settings.tracer {
                Tracer::Bts => self.window.len(),
                Tracer::Pt if self.is_first && !self.skip_to_psb(setup) => continue,
                Tracer::Pt => self.find_end(setup, &is_unsettled),
            };
            if end > self.start {
                return self.cut(setup, end);
            }
        }
    }

    fn cut(&mut self, setup: &Setup, end: usize) -> Option<Job> {
        let &Buffer { reference, due, thread, .. } = self.source.as_ref()?;
        let Self { start, offset, is_first, mut owner, .. } = *self;
        let time = if setup.is_timed { self.time_at(start) } else { Some(due) };
        self.time = time.unwrap_or(self.time);
        if let Some((pid, tid)) = thread {
            owner = Owner { pid, tid, is_sampled: true, ..owner };
        }
        let bytes = self.window[..self.window.len().min(end + TAIL)].to_vec();
        let kept = last_psb(&self.window[..end]).filter(|_| end < self.window.len());
        (self.start, self.is_first) = (end, false);
        self.forget(kept.unwrap_or(end));
        Some(Job { bytes, start, end, reference, owner, offset, time: self.time, is_first })
    }

    /// Drops what is before the first PSB of a stretch, and tells whether it has one.
    fn skip_to_psb(&mut self, setup: &Setup) -> bool {
        loop {
            let has_more = self.fill(setup, TAIL);
            if let Some(first) = find_psb(&self.window) {
                self.forget(first);
                return true;
            }
            self.forget(self.window.len().saturating_sub(if has_more { PSB.len() } else { 0 }));
            if !has_more {
                return false;
            }
        }
    }

    fn find_end(&mut self, setup: &Setup, is_unsettled: impl Fn(u64) -> bool) -> usize {
        // Without timestamps, a sample's trace comes just before it only if it has pieces of its own.
        let is_sampled =
            !setup.is_timed && self.source.as_ref().is_some_and(|it| it.thread.is_some());
        let mut from = self.start + if is_sampled { PSB.len() } else { PIECE };
        loop {
            match self.window.get(from..).and_then(find_psb).map(|at| from + at) {
                Some(end) => {
                    self.fill(setup, end + TAIL);
                    let is_short = end - self.start < LONG_PIECE;
                    if !(is_short && self.time_at(end).is_some_and(&is_unsettled)) {
                        return end;
                    }
                    from = end + PSB.len();
                }
                None => {
                    let len = self.window.len();
                    from = from.max(len.saturating_sub(PSB.len()));
                    if !self.fill(setup, len + 1) {
                        return len;
                    }
                }
            }
        }
    }

    fn time_at(&self, psb: usize) -> Option<u64> {
        psb_time(&self.window[psb..], self.source.as_ref()?.reference)
    }

    fn forget(&mut self, len: usize) {
        self.window.drain(..len);
        (self.start, self.offset) = (self.start.saturating_sub(len), self.offset + len as u64);
    }

    /// Makes the window at least `len` bytes long, unless its stretch ends first.
    fn fill(&mut self, setup: &Setup, len: usize) -> bool {
        while self.window.len() < len {
            if self.rest.is_empty() && !self.take_buffer(setup) || self.is_apart {
                return false;
            }
            let taken =
                self.rest.split_to(self.rest.len().min(PIECE.next_multiple_of(bts::RECORD)));
            self.window.extend(&taken[..]);
            self.source = self.last.as_ref().map(|last| Buffer { bytes: Bytes::new(), ..*last });
        }
        true
    }

    /// Goes on to the next buffer that has anything new, if there is one.
    fn take_buffer(&mut self, setup: &Setup) -> bool {
        while let Some(buffer) = self.buffers.pop_front() {
            let new = self.last.as_ref().map(|last| self.compare(setup, last, &buffer));
            let Overlap { start, is_continuous } =
                new.unwrap_or(Overlap { start: 0, is_continuous: false });
            if start < buffer.bytes.len() {
                (self.rest, self.is_apart) = (buffer.bytes.slice(start..), !is_continuous);
                self.last = Some(buffer);
                return true;
            }
        }
        false
    }

    fn compare(&self, setup: &Setup, earlier: &Buffer, later: &Buffer) -> Overlap {
        match setup.settings.tracer {
            Tracer::Pt if setup.overlaps => overlap(&earlier.bytes, &later.bytes, setup.has_tsc),
            Tracer::Bts if setup.overlaps => bts::overlap(&earlier.bytes, &later.bytes),
            _ => {
                let end = earlier.offset.saturating_add(earlier.bytes.len() as u64);
                let loss = self.losses.partition_point(|&at| at < end.saturating_sub(PADDING));
                let is_cut = self.losses.get(loss).is_some_and(|&at| at <= end);
                Overlap { start: 0, is_continuous: later.offset <= end && !is_cut }
            }
        }
    }
}
