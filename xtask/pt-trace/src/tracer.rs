//! What the hardware is told of a running program, and the simpler of the two kinds of it.

use crate::clock::{Speed, Time};
use crate::code::Block;

/// Traces user space. Times never go back.
pub(crate) trait Tracer {
    /// All that it has written.
    fn bytes(&self) -> &[u8];
    /// `block` has run, and led to `next`. It did not enter the kernel.
    fn branch(&mut self, block: &Block, next: u64, now: Time);

    /// The kernel turns it on, for a thread that comes onto the CPU.
    fn start(&mut self, _: Speed, _: Time) {}
    /// The kernel goes to `ip`, in a mode with so many bits.
    fn enter(&mut self, _ip: u64, _bits: u32, _: Time) {}
    /// The thread makes a system call, or is interrupted before an instruction.
    fn leave(&mut self, _interrupted: Option<u64>, _: Time) {}

    fn is_psb_due(&self) -> bool {
        false
    }
    /// Writes a PSB before the instruction at `ip`, or in the kernel. Returns its offset.
    fn psb(&mut self, _ip: Option<u64>, _: Time) -> usize {
        0
    }
    /// Begins to lose packets.
    fn overflow(&mut self) {}
    /// Stops losing them, before the instruction at `ip`, or in the kernel.
    fn recover(&mut self, _ip: Option<u64>, _: Time) {}
}

/// The Branch Trace Store.
#[derive(Default)]
pub(crate) struct Bts(Vec<u8>);

impl Tracer for Bts {
    fn bytes(&self) -> &[u8] {
        &self.0
    }

    fn branch(&mut self, block: &Block, next: u64, _: Time) {
        const PREDICTED: u64 = 1 << 4;
        if block.branched(next) {
            self.0.extend([block.last(), next, PREDICTED].map(u64::to_le_bytes).as_flattened());
        }
    }
}
