//! What the maps must have room for.

use adit_abi::Insn;
use adit_probe::Plans;

/// The needs of some plans.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Room {
    pub(crate) insns: u32,
    /// Whether registers are saved at functions' entries.
    pub(crate) saves: bool,
    /// How many words a hit's keys take, if hits are added up.
    pub(crate) key_words: Option<u32>,
    /// How many words of fields are kept from a call's entry, if calls are followed.
    pub(crate) kept_words: Option<u32>,
}

impl Room {
    /// What most plans need, in a run that `tallies` its hits or follows `calls`: two numbers.
    pub(crate) fn expected(tallies: bool, calls: bool) -> Self {
        Self {
            insns: 1 << 13,
            saves: false,
            key_words: tallies.then_some(3),
            kept_words: calls.then_some(4),
        }
    }

    pub(crate) fn of(plans: &Plans) -> Self {
        let words = |len: usize| len.div_ceil(8) as u32;
        Self {
            insns: plans.code.len() as u32,
            saves: plans.code.iter().any(|insn| matches!(insn, Insn::Save { .. })),
            key_words: plans.key_len.map(words),
            // A short word is read as a whole one.
            kept_words: plans.kept_len.map(|len| words(len) + 1),
        }
    }

    pub(crate) fn holds(self, needed: Self) -> bool {
        self.insns >= needed.insns
            && self.saves >= needed.saves
            && self.kept_words >= needed.kept_words
            && self.key_words >= needed.key_words
            && self.key_words.is_some() == needed.key_words.is_some()
    }
}
