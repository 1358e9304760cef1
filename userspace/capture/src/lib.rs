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
//! This counts the calls of `exit` that a command makes. It takes root.
//!
//! ```
//! use std::io;
//!
//! use adit_capture::{Consumer, Engine, EngineOptions, Kernel, Limits, Scope, Session, Target};
//! use adit_perfdata::Record;
//!
//! struct Callers(Vec<u32>);
//!
//! impl Consumer for Callers {
//!     fn record(&mut self, record: Record<'_>) -> io::Result<()> {
//!         if let Record::Sample(sample) = record {
//!             self.0.push(sample.pid);
//!         }
//!         Ok(())
//!     }
//!
//!     fn flush(&mut self) -> io::Result<()> {
//!         Ok(())
//!     }
//! }
//!
//! # if !nix::unistd::geteuid().is_root() && std::env::var_os("CI").is_none() {
//! #     return Ok(eprintln!("skipped: this takes root"));
//! # }
//! let kernel = Kernel::check()?;
//! let target = Target::open(Scope::Command(vec!["true".into()]))?;
//! let command = target.command();
//! let resolved = adit_probe::resolve(&target.programs()?, &["exit".parse()?], &Default::default())?;
//! let engine = Engine::load(kernel, EngineOptions::new(&target))?;
//! let session = Session::start(engine, target, &resolved.plans, resolved.traps)?;
//!
//! let mut callers = Callers(Vec::new());
//! let ending = session.run(&resolved.sites, Limits::default(), &mut callers)?;
//! assert_eq!((callers.0, ending.summary.lost), (Vec::from_iter(command), 0));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod attach;
mod cells;
mod checkup;
mod delivery;
mod ending;
mod engine;
mod error;
pub mod events;
mod feedback;
mod held;
mod in_kernel;
mod kernel;
mod linking;
mod mappings;
mod merge;
pub mod objects;
mod options;
mod overhead;
mod prepare;
pub mod record;
mod ring;
mod room;
mod session;
mod source;
mod stacks;
mod summary;
mod target;
mod threads;
mod tracefs;

pub use checkup::{Check, checkup};
pub use delivery::Consumer;
pub use ending::{Ending, Limits, Stopper};
pub use engine::Engine;
pub use error::Error;
pub use kernel::Kernel;
pub use kernel::image::check_running_kernel;
pub use kernel::running::RunningKernel;
pub use kernel::tracepoints::Tracefs;
pub use mappings::MappedFiles;
pub use options::EngineOptions;
pub use overhead::{Detached, MaxOverhead};
pub use prepare::Prepared;
pub use session::{Probes, Session};
pub use source::{Source, Tap};
pub use summary::Summary;
pub use target::{Scope, Target};
pub use tracefs::{EventSite, ProbeEvent, ProbeEvents};
