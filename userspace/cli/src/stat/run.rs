//! Connects counters and probes to a sheet of counts, for one run after another.

use std::io;
use std::ops::Range;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use adit_abi::{Bucket, Cell};
use adit_analysis::stat::{Counted, Hits, Options, Sheet};
use adit_capture::events::{Catalog, Chosen, Counting, Meter, PerfEvent, Selection};
use adit_capture::{Consumer, Kernel, Prepared, Probes, Session, Summary, Target};
use adit_perfdata::{Event, Reading, Record};
use adit_probe::Probe;
use anyhow::{Result, ensure};

use super::Args;
use super::output::Output;
use crate::inspect;
use crate::messages::counted;
use crate::running::probes::Wanted;
use crate::running::{events, warn_of_detachment};

pub(super) struct Runs<'a> {
    args: &'a Args,
    catalog: &'a Catalog,
    chosen: Selection,
    probes: Vec<Probe>,
    out: Output<'a>,
    /// What its lines are is known once the events are open and the probes found.
    sheet: Option<(Sheet, Lines)>,
    /// It stays open until the next is, since the kernel takes long to let go of a tracepoint.
    last: Option<Meter>,
}

/// The line of the sheet for each perf event, and for each event of a probe.
struct Lines {
    of_events: Vec<usize>,
    of_hits: Vec<usize>,
}

/// Takes the counts at the end of each window of a run.
struct Windows<'a, 'b> {
    meter: &'a mut Meter,
    hits: Hits<'a>,
    /// When each probe was detached.
    detached: &'a [OnceLock<u64>],
    sheet: &'a mut Sheet,
    lines: &'a Lines,
    /// Only intervals are written as they come.
    out: Option<&'a mut Output<'b>>,
    is_interrupted: &'a AtomicBool,
}

impl<'a> Runs<'a> {
    pub(super) fn new(args: &'a Args, catalog: &'a Catalog, chosen: Selection) -> Result<Self> {
        let probes = events::probes(&chosen)?.into_iter().map(Probe::without_keys).collect();
        let out = Output::open(args)?;
        Ok(Self { args, catalog, chosen, probes, out, sheet: None, last: None })
    }

    pub(super) fn once(
        &mut self,
        is_followed: bool,
        is_interrupted: &AtomicBool,
    ) -> Result<Option<ExitStatus>> {
        let args = self.args;
        let (mut target, coverage) = args.target(!self.probes.is_empty())?;
        let cpus = coverage.cpus.clone();
        let (engine, resolved) =
            self.prepare(&mut target, cpus.is_some())?.map(|it| (it.engine, it.resolved)).unzip();
        crate::intact::begin_run()?;
        let (plans, traps, sites) =
            resolved.map(|it| (Some(it.plans), it.traps, it.sites)).unwrap_or_default();
        let probes =
            engine.zip(plans.as_ref()).map(|(engine, plans)| Probes { engine, plans, traps });
        let (mut counting, meter) =
            Counting::open(&mut self.chosen.events, coverage, &target, !args.no_inherit)?;
        let meter = self.last.insert(meter);
        for &PerfEvent { ref name, attr, .. } in &self.chosen.events {
            let event = Event { attr, ..Event::default() };
            log::debug!("{name}: {}", inspect::attr::text(&event, &Default::default(), ": "));
        }

        let hits =
            Hits::new(&sites, cpus.as_deref(), Some(&args.threads[..]).filter(|it| !it.is_empty()));
        let options = Options { per_cpu: args.no_aggr, unscaled: args.no_scale };
        let (sheet, lines) =
            self.sheet.get_or_insert_with(|| lay_out(&self.chosen, &hits, options));
        ensure!(
            lines.of_hits.len() == hits.events().count(),
            "the probes match other functions than in the first run"
        );

        let mut session = Session::with(target, probes, vec![&mut counting])?;
        let detached = Arc::<[_]>::from_iter(self.probes.iter().map(|_| OnceLock::new()));
        let (times, names) = (Arc::clone(&detached), self.chosen.probes.clone());
        session.on_detach(move |probe| {
            times[probe.probe].get_or_init(|| probe.time);
            warn_of_detachment(&names[probe.probe], &probe);
        });
        let out = args.interval.map(|_| &mut self.out);
        let mut windows =
            Windows { meter, hits, detached: &detached, sheet, lines, out, is_interrupted };
        let ending = session.run(&sites, args.limits(is_followed), &mut windows)?;
        let Summary { skipped, lost, undecided, .. } = ending.summary;
        for (hits, why) in
            [(skipped, "skipped"), (lost, "lost"), (undecided, "--if could not be evaluated")]
        {
            if hits > 0 {
                log::warn!("the probes' counts leave out {}: {why}", counted(hits, "hit"));
            }
        }
        Ok(ending.status)
    }

    /// Writes the results of all runs, unless they have been written interval by interval.
    pub(super) fn finish(&mut self) -> io::Result<()> {
        match self.sheet.as_ref().zip(self.last.as_ref()).filter(|_| self.args.interval.is_none()) {
            Some(((sheet, _), meter)) => self.out.totals(sheet, meter.command_times()),
            None => Ok(()),
        }
    }

    fn prepare(&self, target: &mut Target, by_cpu: bool) -> Result<Option<Prepared>> {
        let Self { args, probes, .. } = self;
        let tally = || Some(Hits::tally(by_cpu, !args.threads.is_empty()));
        let prepare = || {
            args.probes.prepare(
                Kernel::check()?,
                target,
                probes,
                Wanted { tally: tally(), stacks: false },
            )
        };
        let prepared = (!probes.is_empty()).then(prepare).transpose();
        prepared.map_err(|error| events::with_similar(error, self.catalog, &self.chosen))
    }
}

/// In the order in which they were given.
fn lay_out(chosen: &Selection, hits: &Hits<'_>, options: Options) -> (Sheet, Lines) {
    let (mut all, mut of_events, mut of_hits) =
        (Vec::new(), Vec::new(), vec![0; hits.events().count()]);
    for &one in &chosen.order {
        if let Chosen::Event(event) = one {
            of_events.push(all.len());
            all.push(describe(&chosen.events[event]));
        }
        for (line, (probe, name)) in of_hits.iter_mut().zip(hits.events()) {
            if one == Chosen::Probe(probe) {
                *line = all.len();
                all.push(Counted { name: name.into(), ..Counted::default() });
            }
        }
    }
    (Sheet::new(all, options), Lines { of_events, of_hits })
}

fn describe(event: &PerfEvent) -> Counted {
    let usual = Counted::event(&event.name, event.attr);
    Counted {
        attr: usual.attr.filter(|_| event.tool.is_none()),
        cgroup: event.terms.cgroup.clone(),
        unit: if event.unit.is_empty() { usual.unit } else { event.unit.clone() },
        scale: event.scale.or(usual.scale),
        is_unsupported: event.is_unsupported,
        instance: event.pmu.clone().filter(|_| event.is_uncore),
        name: usual.name,
    }
}

impl Consumer for Windows<'_, '_> {
    fn record(&mut self, _: Record<'_>) -> io::Result<()> {
        Ok(())
    }

    fn cell(&mut self, site: u32, keys: &[u8], _: Bucket, cell: &Cell) {
        self.hits.add(site as usize, keys, cell.count);
    }

    fn end_window(&mut self, times: Range<u64>, _: &Summary) -> io::Result<()> {
        let Self { meter, hits, detached, sheet, lines, .. } = self;
        // A run that was cut short would spoil the means of the whole ones.
        if self.is_interrupted.load(Ordering::Relaxed) && sheet.elapsed().count() > 0 {
            return Ok(());
        }
        let mut add = |line, cpu, reading: Reading| sheet.add(line, cpu, reading);
        let elapsed =
            meter.read(|event, cpu, reading| add(lines.of_events[event], cpu, reading))?;
        let detached = |probe: usize| detached[probe].get().copied();
        hits.read(times, detached, |event, cpu, reading| add(lines.of_hits[event], cpu, reading));
        sheet.end_run(elapsed);
        if let Some(out) = &mut self.out {
            out.interval(sheet, meter.elapsed())?;
            sheet.clear();
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
