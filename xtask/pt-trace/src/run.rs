//! What a command did, in an order in which it could have happened on one CPU.

use std::ops::Range;
use std::path::PathBuf;

use crate::code::Block;

/// Every instruction that a command ran in user space, and what the kernel did for it.
#[derive(Default)]
pub struct Run {
    pub(crate) blocks: Vec<Block>,
    /// The blocks that ran, by their indices.
    pub(crate) steps: Vec<u32>,
    /// Each with the index of its thread.
    pub(crate) history: Vec<(usize, Action)>,
    /// For each thread, the index of its process's first thread.
    pub(crate) leaders: Vec<usize>,
}

pub(crate) enum Action {
    Exec {
        name: Vec<u8>,
    },
    Map(Mapping),
    /// Starts the thread or process with this index.
    Start(usize),
    Run(Slice),
    Exit,
}

#[derive(Clone)]
pub(crate) struct Mapping {
    pub(crate) addresses: Range<u64>,
    pub(crate) offset: u64,
    pub(crate) path: PathBuf,
}

/// Steps that end in a system call, or else are cut off by an interrupt.
pub(crate) struct Slice {
    pub(crate) steps: Range<usize>,
    /// Where the last step led.
    pub(crate) next: Option<u64>,
    /// The processor's mode: 32 or 64.
    pub(crate) bits: u32,
}

/// The moment before an instruction of a step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    pub(crate) step: usize,
    pub(crate) instruction: usize,
}

impl Position {
    pub(crate) fn before(step: usize) -> Self {
        Self { step, instruction: 0 }
    }
}

impl Run {
    /// How many instructions ran. One with a `rep` prefix counts once.
    pub fn instructions(&self) -> u64 {
        (0..self.steps.len()).map(|step| self.block(step).addresses.len() as u64).sum()
    }

    pub(crate) fn block(&self, step: usize) -> &Block {
        &self.blocks[self.steps[step] as usize]
    }

    /// Where `step` of `slice` led. That is not known of a system call that ends the slice.
    pub(crate) fn after(&self, step: usize, slice: &Slice) -> Option<u64> {
        if step + 1 < slice.steps.end { Some(self.block(step + 1).start()) } else { slice.next }
    }

    /// The addresses of the instructions between two moments of one slice.
    pub(crate) fn addresses(&self, between: &Range<Position>) -> impl Iterator<Item = u64> {
        let Range { start, end } = *between;
        (start.step..end.step + usize::from(end.instruction > 0)).flat_map(move |step| {
            let all = &self.block(step).addresses;
            let first = if step == start.step { start.instruction } else { 0 };
            all[first..if step == end.step { end.instruction } else { all.len() }].iter().copied()
        })
    }

    pub(crate) fn actions(&self, thread: usize) -> impl Iterator<Item = &Action> {
        self.history.iter().filter(move |(actor, _)| *actor == thread).map(|(_, action)| action)
    }
}
