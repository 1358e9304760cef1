//! The probes and the BPF objects of one run, whose hits are numbered as the sites of one list.

use std::path::PathBuf;
use std::sync::Arc;

use adit_capture::objects::Objects;
use adit_capture::{Engine, Error, Kernel, Probes, Session, Source, Target};
use adit_probe::{Plans, Probe, Site, Trap};
use adit_symbols::Binary;
use anyhow::Result;

use super::objects::{self, ObjectFlags};
use super::probes::{ProbeFlags, Wanted, announcement};
use super::warn_of_detachment;

/// What the user has named, and said of it.
pub(crate) struct Named<'a> {
    pub(crate) probes: &'a [Probe],
    pub(crate) objects: &'a [PathBuf],
    pub(crate) probe_flags: &'a ProbeFlags,
    pub(crate) object_flags: &'a ObjectFlags,
}

/// What a session takes of them.
#[derive(Default)]
pub(crate) struct Instruments {
    pub(crate) objects: Option<Objects>,
    plans: Plans,
    traps: Option<(Engine, Vec<Trap>)>,
    names: Vec<String>,
}

/// What it takes to make sense of their hits.
#[derive(Default)]
pub(crate) struct Legend {
    pub(crate) sites: Vec<Site>,
    /// In a run with stacks, the files that were opened to find them.
    pub(crate) opened: Vec<Arc<Binary>>,
    /// What tells the user where they are.
    pub(crate) announcements: Vec<String>,
}

impl Named<'_> {
    /// Checks that this kernel and user can run them, unless there are none.
    pub(crate) fn kernel(&self) -> Result<Option<Kernel>, Error> {
        (self.probes.len() + self.objects.len() > 0).then(Kernel::check).transpose()
    }

    /// Resolves the probes and loads the objects.
    pub(crate) fn prepare(
        &self,
        kernel: Option<Kernel>,
        target: &mut Target,
        wanted: Wanted,
    ) -> Result<(Instruments, Legend)> {
        let (mut all, mut legend, tally) =
            (Instruments::default(), Legend::default(), wanted.tally.clone());
        if let Some(kernel) = kernel.filter(|_| !self.probes.is_empty()) {
            let ready = self.probe_flags.prepare(kernel, target, self.probes, wanted)?;
            let announcements = vec![announcement(&ready.resolved, target.is_system_wide())];
            (all.plans, all.traps) =
                (ready.resolved.plans, Some((ready.engine, ready.resolved.traps)));
            all.names = self.probes.iter().map(|probe| probe.name().to_owned()).collect();
            legend = Legend { sites: ready.resolved.sites, opened: ready.opened, announcements };
        }
        all.objects = self.object_flags.load(
            self.objects,
            (self.probe_flags, tally),
            target,
            &mut legend.sites,
        )?;
        legend
            .announcements
            .extend(all.objects.iter().map(|it| objects::announcement(it, self.objects)));
        crate::intact::begin_run()?;
        Ok((all, legend))
    }
}

impl Instruments {
    /// Sets them in `target`, beside some other `sources`.
    pub(crate) fn session<'a>(
        &'a mut self,
        target: Target,
        mut sources: Vec<&'a mut dyn Source>,
    ) -> Result<Session<'a>, Error> {
        let probes =
            self.traps.take().map(|(engine, traps)| Probes { engine, plans: &self.plans, traps });
        sources.extend(self.objects.iter_mut().map(|loaded| loaded as &mut dyn Source));
        let (mut session, names) = (Session::with(target, probes, sources)?, self.names.clone());
        session.on_detach(move |detached| warn_of_detachment(&names[detached.probe], &detached));
        Ok(session)
    }
}
