//! Makes answers of records, wherever they come from.
//!
//! ```text
//! cells from the kernel ─┬─> Tallies ─> Rows: a count, a sum and a Histogram for each key
//! samples ─> Stacks ─────┘
//!              ↑
//! other records ─> Processes: threads, and the Mappings of Objects
//! ```
//!
//! ```
//! use adit_abi::{Cell, Signs};
//! use adit_analysis::Histogram;
//!
//! let mut latencies = Histogram::default();
//! for nanoseconds in [900u64, 950, 8_100_000] {
//!     let mut payload = [0; 18];
//!     payload[10..].copy_from_slice(&nanoseconds.to_le_bytes());
//!     let (cell, bucket, _) = Cell::of_hit(&payload, Signs::default());
//!     latencies.add(bucket, &cell, Signs::default());
//! }
//! assert_eq!(latencies.extremes(), Some([900, 8_100_000]));
//! assert_eq!(latencies.percentile(50.0), Some(951));
//! ```

pub mod annotate;
pub mod calls;
mod census;
mod cores;
pub mod diff;
mod disassembler;
pub mod export;
mod filter;
mod histogram;
mod instructions;
mod mappings;
mod objects;
mod processes;
mod registers;
pub mod replay;
pub mod report;
mod stacks;
pub mod stat;
mod tallies;
mod thread;
pub mod trace;
pub mod typed;
mod unwinder;
mod walker;

pub use census::{Build, Census, EventCensus, sampled_files};
pub use disassembler::disassemble;
pub use filter::{BadTimes, Filter, Times};
pub use histogram::{Bar, Histogram};
pub use instructions::{Instruction, Passage};
pub use mappings::Mappings;
pub use objects::{Function, ObjectId, Objects, Open, Place, Search};
pub use processes::Processes;
pub use stacks::{Frame, FrameId, PlaceId, ReadKernel, Stack, Stacks};
pub use tallies::{Row, Tallies, Totals};
pub use thread::{Step, Thread, Views};
pub use unwinder::Unwinder;
pub use walker::Walker;
