//! All that talks to the kernel: loading the eBPF program, attaching it to a target, and turning
//! what it sends into [`Record`](adit_perfdata::Record)s.
//!
//! ```text
//! Kernel::check ─> Engine::load ─────────────────────────┐
//! Scope ─> Target::open ─> programs ─> adit_probe::resolve ─> Session::start ─> run ─> Consumer
//! ```
//!
//! Every kernel object hangs from a file descriptor of this process, so no probe outlives it,
//! however it ends. Only [`ProbeEvents`], which are for other tools, are meant to stay.
//!
//! ```no_run
//! use std::io;
//!
//! use adit_capture::{Consumer, Engine, EngineOptions, Kernel, Limits, Scope, Session, Target};
//! use adit_perfdata::Record;
//!
//! struct Print;
//!
//! impl Consumer for Print {
//!     fn record(&mut self, record: Record<'_>) -> io::Result<()> {
//!         Ok(println!("{record:?}"))
//!     }
//!
//!     fn flush(&mut self) -> io::Result<()> {
//!         Ok(())
//!     }
//! }
//!
//! let kernel = Kernel::check()?;
//! let target = Target::open(Scope::Command(vec!["ls".into()]))?;
//! let probes = ["malloc %di".parse()?];
//! let resolved = adit_probe::resolve(&target.programs()?, &probes, &Default::default())?;
//! let engine = Engine::load(kernel, EngineOptions::new(&target))?;
//! let session = Session::start(engine, target, &resolved.plans, resolved.traps)?;
//! let ending = session.run(&resolved.sites, Limits::default(), &mut Print)?;
//! println!("{} hits", ending.summary.hits());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod attach;
mod cells;
mod checkup;
mod delivery;
mod engine;
mod error;
pub mod events;
mod feedback;
mod held;
mod in_kernel;
mod kernel;
mod mappings;
mod merge;
pub mod objects;
mod overhead;
pub mod record;
mod ring;
mod room;
mod session;
mod source;
mod stacks;
mod summary;
mod target;
mod tracefs;

pub use checkup::{Check, checkup};
pub use delivery::Consumer;
pub use engine::{Engine, EngineOptions};
pub use error::Error;
pub use kernel::Kernel;
pub use kernel::features::KernelFeatures;
pub use kernel::image::check_running_kernel;
pub use kernel::running::RunningKernel;
pub use kernel::tracepoints::Tracefs;
pub use mappings::MappedFiles;
pub use overhead::{Detached, MaxOverhead};
pub use room::Room;
pub use session::{Ending, Limits, Probes, Session, Stopper};
pub use source::{Source, Tap};
pub use summary::Summary;
pub use target::{Scope, Target};
pub use tracefs::{EventSite, ProbeEvent, ProbeEvents};
