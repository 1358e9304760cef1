//! Resolves probes in a target while the kernel verifies the program that will run them.

use std::path::PathBuf;
use std::sync::Arc;
use std::{panic, thread};

use adit_probe::{Probe, Query, Resolved};
use adit_symbols::Binary;

use crate::error::Doing;
use crate::room::Room;
use crate::{Engine, EngineOptions, Error, Kernel, Target};

/// Probes that are ready to be set.
pub struct Prepared {
    /// Loaded, and attached to nothing.
    pub engine: Engine,
    /// Their sites, plans and traps.
    pub resolved: Resolved,
    /// In a run with stacks, the files that were opened to find them.
    pub opened: Vec<Arc<Binary>>,
}

impl Prepared {
    /// Looks for `probes` in the kernel, and in `files` or else in what `target` runs.
    pub fn new(
        (kernel, mut options): (Kernel, EngineOptions),
        (target, files): (&Target, &[PathBuf]),
        probes: &[Probe],
        query: Query,
    ) -> Result<Self, Error> {
        let in_programs = || probes.iter().filter(|probe| !probe.is_in_kernel());
        options.uprobes = in_programs().next().is_some();
        options.room =
            Room::expected(query.tally.is_some(), probes.iter().any(Probe::is_on_return));
        let engine = thread::Builder::new().spawn(move || Engine::load(kernel, options));
        let (engine, stacks) = (engine.doing("start a thread")?, options.stacks);

        let mut programs = if options.uprobes { target.programs_or(files)? } else { Vec::new() };
        let loaded =
            in_programs().any(Probe::is_on_return).then(|| target.hijackable(&programs)).flatten();
        let resolved = adit_probe::resolve(&programs, probes, &Query { stacks, loaded, ..query })?;
        programs.retain(|_| stacks);
        let engine = engine.join().unwrap_or_else(|panic| panic::resume_unwind(panic))?;
        Ok(Self { engine, resolved, opened: programs.concat() })
    }
}
