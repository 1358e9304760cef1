//! Makes a recording: perf events' rings, and any other samples, in one perf.data file.
//!
//! ```text
//! events + Sampling ─> Sampler ─ rings' bytes ─┐                 ┌─ Unwind: stacks to call chains
//!                                              ├─> Recorder ─────┼─ Builds: ids, and perf's cache
//! probes and objects ─ samples ────────────────┘      ↑          └─ Writer ─> Output
//!                                 what is there already, and the machine's description
//! ```
//!
//! The [`Sampler`] is a [`Source`](crate::Source) of a [`Session`](crate::Session), and the
//! [`Recorder`] is its [`Consumer`](crate::Consumer).

mod builds;
mod control;
mod kernel;
mod machine;
mod output;
mod present;
mod recorder;
mod ring_size;
mod rings;
mod sampler;
mod sampling;
mod signal;
mod switching;
mod trace;

pub use self::builds::BuildIds;
pub use self::output::Output;
pub use self::recorder::{Account, Recorder, Storage, Unwind};
pub use self::sampler::{Plan, Sampler};
pub use self::sampling::{CallGraph, Sampling, max_frequency, register_mask, sampled_registers};
pub use self::switching::{Switching, Trigger};
pub use self::trace::{Snapshots, Trace, Tracing};
