//! A simulated recording, and the truth about it.

use std::io::{self, Write};

use crate::ring::Ring;
use crate::run::Action;
use crate::sideband::{FIRST_TID, Note};
use crate::{Options, Run};

/// What a machine would have recorded of a [`Run`].
pub struct Trace<'a> {
    pub(crate) run: &'a Run,
    pub(crate) options: &'a Options,
    /// One for each CPU, or else for each thread.
    pub(crate) rings: Vec<Ring<'a>>,
    pub(crate) notes: Vec<Note<'a>>,
}

impl Trace<'_> {
    /// The ids of the threads.
    pub fn threads(&self) -> impl Iterator<Item = u32> + use<> {
        (FIRST_TID..).take(self.run.leaders.len() * self.options.repeat)
    }

    /// The address of each instruction of a thread that a decoder should find, in order. That leaves
    /// out what overflows lost, and what no snapshot or sample has after a PSB.
    pub fn addresses(&self, tid: u32) -> impl Iterator<Item = u64> {
        let spans = self.rings.iter().flat_map(|ring| &ring.spans);
        let mut spans = Vec::from_iter(spans.filter(|it| it.is_kept && it.thread == index(tid)));
        spans.sort_by_key(|span| (span.between.start, span.between.end));
        spans.into_iter().flat_map(|span| self.run.addresses(&span.between))
    }

    /// Each branch that a thread took within user space, from where to where, kept or not.
    pub fn branches(&self, tid: u32) -> impl Iterator<Item = (u64, u64)> {
        let run = self.run;
        let slices =
            run.actions(index(tid) % run.leaders.len()).filter_map(|action| match action {
                Action::Run(slice) => Some(slice),
                _ => None,
            });
        slices.flat_map(move |slice| {
            slice.steps.clone().filter_map(move |step| {
                let (block, next) = (run.block(step), run.after(step, slice)?);
                block.branched(next).then(|| (block.last(), next))
            })
        })
    }

    /// Writes a line for each true address, with its thread, one thread after another.
    pub fn write_truth(&self, mut out: impl Write) -> io::Result<()> {
        for tid in self.threads() {
            self.addresses(tid).try_for_each(|address| writeln!(out, "{tid} {address:x}"))?;
        }
        out.flush()
    }

    /// The index of the first thread in the process of the one with this index.
    pub(crate) fn leader(&self, thread: usize) -> usize {
        let original = thread % self.run.leaders.len();
        thread - original + self.run.leaders[original]
    }
}

pub(crate) fn index(tid: u32) -> usize {
    (tid - FIRST_TID) as usize
}
