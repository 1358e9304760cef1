//! The trace of one CPU or thread, with the instructions that each part of it stands for.

use std::ops::Range;

use crate::clock::Time;
use crate::run::Position;
use crate::tracer::{Bts, Tracer};
use crate::{Options, pt::Pt};

/// Instructions that a thread ran in a row, while they were traced.
pub(crate) struct Span {
    pub(crate) thread: usize,
    pub(crate) between: Range<Position>,
    /// Whether the recording has what it takes to decode them.
    pub(crate) is_kept: bool,
}

pub(crate) struct Ring<'a> {
    pub(crate) tracer: Box<dyn Tracer + Send + Sync + 'a>,
    pub(crate) spans: Vec<Span>,
    /// The offset of each PSB, and the index of the first span after it.
    psbs: Vec<(usize, usize)>,
    /// The first span of the last snapshot or sample.
    kept_from: usize,
    /// How much of it AUX records have announced, and how much has been copied out.
    pub(crate) announced: usize,
    pub(crate) copied: usize,
    pub(crate) snapshots: usize,
    /// The last thread that it traced.
    pub(crate) thread: Option<usize>,
}

impl<'a> Ring<'a> {
    pub(crate) fn new(options: &'a Options) -> Self {
        Self {
            tracer: if options.bts { Box::new(Bts::default()) } else { Box::new(Pt::new(options)) },
            spans: Vec::new(),
            psbs: Vec::new(),
            kept_from: 0,
            announced: 0,
            copied: 0,
            snapshots: 0,
            thread: None,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.tracer.bytes().len()
    }

    /// No span may be open.
    pub(crate) fn psb(&mut self, ip: Option<u64>, now: Time) {
        self.psbs.push((self.tracer.psb(ip, now), self.spans.len()));
    }

    /// The last `len` bytes, which can be decoded from their first PSB on.
    pub(crate) fn keep_last(&mut self, len: usize) -> Range<usize> {
        let start = self.len().saturating_sub(len);
        let psb = self.psbs.partition_point(|(offset, _)| *offset < start);
        if let Some(&(_, first)) = self.psbs.get(psb) {
            // A decoder does not go back to before a part that it has had.
            self.kept_from = self.kept_from.max(first);
            self.spans[self.kept_from..].iter_mut().for_each(|span| span.is_kept = true);
        }
        start..self.len()
    }

    /// How many bytes follow the start of the last PSB.
    pub(crate) fn since_psb(&self) -> usize {
        self.len() - self.psbs.last().map_or(0, |(offset, _)| *offset)
    }
}
