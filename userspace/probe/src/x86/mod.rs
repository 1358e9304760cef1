//! What is known about x86-64 machine code: how control flows through it, what its instructions
//! do, and what a trap on each of them costs.

mod callers;
mod calls;
mod code;
mod effects;
mod exits;
mod jumps;
mod placement;
mod switch;
mod trap;

pub(crate) use callers::{References, calls_and_jumps, return_addresses};
pub(crate) use calls::survey;
pub(crate) use code::Code;
pub(crate) use exits::traps_ahead;
pub(crate) use jumps::JumpTargets;
pub(crate) use placement::{Freedom, place};
pub(crate) use trap::fixed_offset as trap_offset;
