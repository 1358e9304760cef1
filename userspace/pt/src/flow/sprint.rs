//! The loop in which most of a trace is decoded.
//!
//! It takes only the steps that need nothing but the next node and the next outcome, so all that it
//! changes fits in registers. It leaves any other step, and every fault, to [`walk`](super::walk).

use super::Flow;
use crate::instruction::Way;
use crate::{Branch, Host, Outcomes, View};

/// After this many direct branches they may be going in a circle, which the walk can tell.
const PATIENCE: u32 = 32;

impl<H: Host> Flow<'_, H> {
    /// Follows as many of `outcomes` as it can, and returns the others.
    #[inline(never)]
    pub(super) fn sprint(&mut self, mut outcomes: Outcomes) -> Outcomes {
        let (nodes, host, calls) = (self.blocks.nodes(), &mut *self.host, &mut self.calls);
        let (transaction, compresses) = (self.transaction, self.config.compresses_returns);
        let (mut at, mut moment) = (self.at, self.stamp.plain());
        let (mut node, mut patience, mut view) = (&nodes[at.index()], PATIENCE, View::Same);
        while !outcomes.is_spent() {
            let block = &node.block;
            if block.way == Some(Way::Conditional) {
                if !outcomes.pop() {
                    moment.instructions += u64::from(block.instructions);
                    at = node.next[0];
                    node = &nodes[at.index()];
                    continue;
                }
                at = node.next[1];
            } else if block.way == Some(Way::Return) && compresses && outcomes.peek() {
                let Some(caller) = calls.pop() else { break };
                outcomes.pop();
                at = caller;
            } else if matches!(block.way, Some(Way::Jump | Way::Call)) && patience > 0 {
                if block.way == Some(Way::Call) {
                    calls.push(node.next[0]);
                }
                (at, patience) = (node.next[1], patience - 1);
            } else {
                break;
            }
            moment.instructions += u64::from(block.instructions);
            let (from, len, flags) = (node.last(), block.len, block.flags | transaction);
            node = &nodes[at.index()];
            view = host.branch(&Branch { from, to: node.start, len, flags, at: moment });
            if view == View::Changed {
                break;
            }
        }
        (self.at, self.stamp.moment.instructions) = (at, moment.instructions);
        self.look(view);
        outcomes
    }
}
