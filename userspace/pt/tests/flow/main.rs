//! The flow decoder, on traces and code whose meaning is known by construction.

mod branches;
mod faults;
mod random;
mod snapshots;
mod support;
mod time;
