//! What is known about x86-64 machine code: how control flows through it, what its instructions
//! do, and what a trap on each of them costs.

mod code;
mod effects;
mod jumps;
mod placement;
mod switch;
mod trap;

pub(crate) use code::{Code, Hints};
pub(crate) use jumps::{JumpTargets, leads_to};
pub(crate) use placement::place;
pub(crate) use trap::Trap;
