//! One run of tracing, from setting the traps to the final count.

use std::future::poll_fn;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use adit_probe::{Plans, Site, Trap};
use nix::unistd::{Pid, getpgid, getpgrp};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::runtime::Runtime;
use tokio::time::sleep;

use crate::attach::Attachments;
use crate::delivery::{Delivery, now};
use crate::ending::{Signals, end};
use crate::error::Doing;
use crate::feedback::{Readers, describe};
use crate::mappings::{MapWatch, MappedFiles};
use crate::merge::Merge;
use crate::overhead::{Bursting, Bursts, Guard};
use crate::source::{TICK, Taps};
use crate::threads::Background;
use crate::{Consumer, Detached, Ending, Engine, Error, Limits, Source, Stopper, Tap, Target};

/// How often the rings are looked at while records wait for the next round, or tracing has only just begun.
const SHORT_TICK: Duration = Duration::from_millis(1);
/// More nanoseconds than a hit takes from its stamp to its ring.
const SLOWEST_HIT: u64 = 5_000_000_000;

/// Resolved probes, and the engine that runs them.
pub struct Probes<'a> {
    /// Loaded, and attached to nothing.
    pub engine: Engine,
    /// What it reads at each trap.
    pub plans: &'a Plans,
    /// Where it is attached.
    pub traps: Vec<Trap>,
}

/// A target with its traps set, and any other sources. A launched command is still held.
pub struct Session<'a> {
    engine: Option<Arc<Engine>>,
    sources: Vec<&'a mut dyn Source>,
    taps: Arc<Taps>,
    target: Target,
    runtime: Runtime,
    signals: Signals,
    guard: Option<Guard>,
    bursts: Option<Bursts>,
    bursting: Option<Bursting>,
    stopper: Stopper,
    on_detach: Arc<dyn Fn(Detached) + Send + Sync>,
    start: u64,
    mappings: Option<MapWatch>,
}

impl<'a> Session<'a> {
    /// One [`with`](Self::with) probes alone.
    pub fn start(
        engine: Engine,
        target: Target,
        plans: &Plans,
        traps: Vec<Trap>,
    ) -> Result<Self, Error> {
        Self::with(target, Some(Probes { engine, plans, traps }), Vec::new())
    }

    /// Sets the traps. From here on, SIGINT, SIGTERM and SIGHUP end the run and not the process.
    pub fn with(
        mut target: Target,
        probes: Option<Probes<'_>>,
        sources: Vec<&'a mut dyn Source>,
    ) -> Result<Self, Error> {
        // A classic uprobe takes a descriptor for each site in each process.
        adit_files::raise_limit();

        // The worker ends the run on time while this thread is blocked on its output.
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let runtime = runtime.doing("start a thread")?;
        let signals = Signals::catch(&runtime).doing("handle signals")?;

        let load = |Probes { engine, plans, traps }| {
            let engine = Arc::new(engine.with_plans(plans)?);
            let attachments = Arc::new(Attachments::new(Arc::clone(&engine), &traps)?);
            Ok::<_, Error>((engine, attachments, traps))
        };
        let probes = probes.map(load).transpose()?;
        let engine = probes.as_ref().map(|(engine, ..)| Arc::clone(engine));
        // Traps come last, since they take the longest to stop.
        let traps = probes.as_ref().map(|(_, attachments, _)| attachments.clone() as Arc<dyn Tap>);
        let taps = Arc::new(Taps::new(sources.iter().map(|it| it.tap()).chain(traps).collect()));
        let has_stacks = engine.as_ref().is_some_and(|engine| engine.options.stacks);
        let mappings = has_stacks.then(|| target.watch_mappings()).transpose()?;
        target.attach(&taps)?;
        let bursts = probes
            .as_ref()
            .and_then(|(engine, attachments, traps)| Bursts::new(engine, attachments, traps));
        let guard = probes.and_then(|(engine, attachments, traps)| {
            Guard::new(&engine, &attachments, target.cpu_time(), &traps)
        });
        let (on_detach, start) = (Arc::new(drop), now());
        Ok(Self {
            engine,
            sources,
            taps,
            target,
            runtime,
            signals,
            guard,
            bursts,
            bursting: None,
            stopper: Stopper::default(),
            on_detach,
            start,
            mappings,
        })
    }

    /// In a run with stacks, the files that its records name.
    pub fn mapped_files(&self) -> Option<MappedFiles> {
        self.mappings.as_ref().map(|watch| watch.files.clone())
    }

    /// Has `report` called as soon as a probe is detached for its cost. It may block.
    pub fn on_detach(&mut self, report: impl Fn(Detached) + Send + Sync + 'static) {
        self.on_detach = Arc::new(report);
    }

    /// Has `stopper` able to end the run.
    pub fn stop_with(&mut self, stopper: Stopper) {
        self.stopper = stopper;
    }

    /// Keeps the cost of hot probes in programs down by taking their traps out for a while, again
    /// and again, instead of for good. The run must have a limit on its overhead. `on_rest` hears
    /// how long they were in place, and how long they will now be out. It must not block.
    pub fn in_bursts(
        &mut self,
        on_rest: impl Fn(Duration, Duration) + Send + 'static,
    ) -> Result<(), Error> {
        let stopper = self.stopper.clone();
        let start = |bursts: Bursts| bursts.start(on_rest, move || stopper.stop());
        self.bursting = self.bursts.take().map(start).transpose().doing("start a thread")?;
        self.guard = None;
        Ok(())
    }

    /// Keeps the processes that read `results` and standard error from feeding back into them. One
    /// that the user named stays traced, with a warning.
    pub fn avoid_feedback(&self, results: BorrowedFd<'_>) -> Result<(), Error> {
        let named = self.target.named();
        if let Some(engine) = self.engine.as_ref().filter(|_| self.target.is_system_wide()) {
            let is_member = self.target.membership();
            let report = move |pids: &[u32]| {
                if let Some(readers) = describe(pids.iter().copied().filter(|&pid| is_member(pid)))
                {
                    log::warn!("the readers of adit's output are not traced: {readers}");
                }
            };
            let readers = Readers::find(&[results, io::stderr().as_fd()], |_| true);
            readers.exclude(engine, report).doing("exclude the readers of the output")?;
        } else if !named.is_empty() {
            // A pipeline is one process group, and a look at every process would slow the start.
            let is_near = |pid| {
                named.contains(&pid) || getpgid(Some(Pid::from_raw(pid as i32))) == Ok(getpgrp())
            };
            let readers = Readers::find(&[results], is_near);
            if let Some(readers) = describe(readers.pids().filter(|pid| named.contains(pid))) {
                log::warn!(
                    "adit's output passes through {readers}, so each hit that is shown may cause more\n  write it to a file with -o"
                );
            }
        }
        Ok(())
    }

    /// Passes each hit to `consumer`, in order of time, until the run ends and all are accounted for.
    pub fn run(
        self,
        sites: &[Site],
        limits: Limits,
        consumer: &mut impl Consumer,
    ) -> Result<Ending, Error> {
        let Self {
            engine,
            mut sources,
            taps,
            target,
            runtime,
            signals,
            guard,
            bursts,
            bursting,
            stopper,
            on_detach,
            start,
            mappings,
        } = self;
        drop(bursts);
        let engine = engine.as_deref();
        let rings = engine.map_or(Ok(Vec::new()), Engine::rings).doing("map the ring buffers")?;
        let logger = engine.map_or(Ok(None), Engine::logger);
        let mut logger = logger.doing("read the eBPF program's log")?;
        let patience = sources.iter().map(|source| source.patience()).chain(engine.map(|_| TICK));
        let patience = patience.min().unwrap_or(Duration::MAX);
        let mut delivery = Delivery::new(engine, sites, limits, consumer);

        let (tasks, end_run) = (runtime.handle().clone(), stopper.clone());
        let report = move |detached| {
            let on_detach = Arc::clone(&on_detach);
            tasks.spawn_blocking(move || on_detach(detached));
        };
        let watching = guard.map(|guard| guard.watch(report, move || end_run.stop()));
        let watching = watching.transpose().doing("start a thread")?;

        let (status, end) = runtime.block_on(async {
            let wakers =
                rings.iter().map(AsFd::as_fd).chain(sources.iter().flat_map(|it| it.wakers()));
            let mut wakers =
                wakers.map(watch).collect::<Result<Vec<_>, _>>().doing("watch the ring buffers")?;
            let mut merge = Merge::new(rings);

            taps.start()?;
            let traced = target.follow(Arc::clone(&taps))?;
            let mut end = tokio::spawn(end(traced, taps, signals, limits, stopper.clone()));
            // The files of a short command can be found only while it lives. Counters have no rings.
            let mut tick = if patience < Duration::MAX { SHORT_TICK } else { patience };
            let status = loop {
                let began = now();
                delivery.follow(mappings.as_ref());
                let drained = sources.iter_mut().try_for_each(|it| it.drain(&mut delivery));
                drained.doing("read the ring buffers")?;
                merge.round(|record| delivery.deliver(record));
                // Changes would pile up while there are no hits.
                if !merge.is_holding() {
                    delivery.release(u64::MAX);
                    delivery.apply_changes(began.saturating_sub(SLOWEST_HIT));
                }
                delivery.keep_up(&sources).doing("read the counters")?;
                logger.iter_mut().for_each(|logger| logger.flush());
                if delivery.has_had_enough() {
                    stopper.stop();
                }
                tick = if merge.is_holding() {
                    SHORT_TICK
                } else {
                    patience.min(tick.saturating_add(tick / 8))
                };
                tokio::select! {
                    status = &mut end => break status,
                    () = any_filled(&mut wakers) => {}
                    () = sleep(tick.min(delivery.until_due())) => {}
                }
            };
            delivery.follow(mappings.as_ref());
            let drained = sources.iter_mut().try_for_each(|it| it.finish(&mut delivery));
            drained.doing("read the ring buffers")?;
            merge.finish(|record| delivery.deliver(record));
            logger.iter_mut().for_each(|logger| logger.flush());
            status.map_err(io::Error::other).flatten().doing("stop tracing")
        })?;

        bursting.map(Bursting::finish).transpose()?;
        let detached = watching.map(Background::finish).transpose().doing("watch the overhead")?;
        let (times, detached) = (start..end, detached.unwrap_or_default());
        Ok(Ending { summary: delivery.finish(&sources)?, status, times, detached })
    }
}

fn watch(ring: BorrowedFd<'_>) -> io::Result<AsyncFd<OwnedFd>> {
    let descriptor = ring.try_clone_to_owned()?;
    // SAFETY: the descriptor is owned, so it stays open and the same for as long as it is watched.
    Ok(unsafe { AsyncFd::register_with_interest(descriptor, Interest::READABLE) }?)
}

/// Forgets those that have hung up, which would be ready for ever.
async fn any_filled(rings: &mut Vec<AsyncFd<OwnedFd>>) {
    poll_fn(|context| {
        let mut is_filled = false;
        rings.retain(|ring| {
            let Poll::Ready(Ok(mut guard)) = ring.poll_read_ready(context) else { return true };
            let is_open = !guard.ready().is_read_closed();
            guard.clear_ready();
            is_filled = true;
            is_open
        });
        if is_filled { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}
