//! Finds the instructions that are sampled, by walking the code from the branch before each.

use std::sync::Arc;

use super::Lane;
use crate::trace::sampler::Sampler;
use crate::trace::steps::Jump;
use crate::trace::{Synthesized, Traced};

impl Lane {
    /// Makes the samples that are due up to the instruction `done`, or up to a jump on the way.
    #[inline(never)]
    pub(super) fn walk(&mut self, done: u64, sampler: &mut Sampler, out: &mut Synthesized) {
        let (jump, before) = (self.jump_to_sample(), self.counts.instructions);
        let trace = Arc::clone(&sampler.trace);
        let contexts = std::mem::take(&mut self.steps.contexts);
        if let Some(((address, mode), context)) =
            self.next.zip(contexts[..self.taken.contexts].last())
        {
            for it in context.memory.instructions(&trace.objects, address, mode) {
                self.counts.instructions += 1;
                let count = self.counts.instructions;
                let target = jump
                    .filter(|jump| self.base.instructions + jump.done == count)
                    .map(|jump| jump.to);
                self.next = Some((target.unwrap_or(it.address.wrapping_add(it.len.into())), mode));
                if self.pacer.due <= count {
                    let sample =
                        self.sample(it.address, target.unwrap_or(0), it.flags, it.len, sampler);
                    let has_ipc = !trace.config.has_cycles || self.counted == count;
                    self.sample_instruction(sample, has_ipc, sampler, out);
                }
                if target.is_some() || self.pacer.due > done {
                    break;
                }
            }
        }
        // The decoder had this code, so it can be lacking only if its file is being written to.
        if self.counts.instructions == before {
            self.pacer.sampled();
        }
        self.steps.contexts = contexts;
    }

    pub(super) fn sample_instruction(
        &mut self,
        sample: Traced,
        has_ipc: bool,
        sampler: &mut Sampler,
        out: &mut Synthesized,
    ) {
        let (events, stack) = (sampler.trace.events, (self.stack, self.stretch));
        self.pacer.sampled();
        let period = sample.executed - std::mem::replace(&mut self.sampled, sample.executed);
        let (instructions, cycles) = self.ipc(1, has_ipc);
        let event = events.instructions;
        sampler.add(Traced { event, period, instructions, cycles, ..sample }, stack, None, out);
        if let (instructions, cycles @ 1..) = self.ipc(2, has_ipc) {
            let (event, period) = (events.cycles, cycles);
            sampler.add(Traced { event, period, instructions, cycles, ..sample }, stack, None, out);
        }
    }

    /// Goes on from the last jump before the instruction that is due, and returns the one after.
    fn jump_to_sample(&mut self) -> Option<Jump> {
        let (jumps, base) = (&self.steps.jumps[self.taken.jumps..], self.base.instructions);
        let is_before = |jump: &Jump| base + jump.done < self.pacer.due;
        // Where every instruction is sampled, it is one of the first.
        let near = jumps.iter().take(2).position(|jump| !is_before(jump));
        let (before, after) =
            jumps.split_at(near.unwrap_or_else(|| jumps.partition_point(is_before)));
        self.taken.jumps += before.len();
        if let Some((&Jump { done, to }, (next, _))) = before.last().zip(self.next.as_mut())
            && base + done > self.counts.instructions
        {
            (self.counts.instructions, *next) = (base + done, to);
        }
        after.first().copied()
    }
}
