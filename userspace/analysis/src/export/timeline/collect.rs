//! Finds the stacks and values of samples on every core, and adds them to a timeline in order.

use std::ops::Range;
use std::sync::Arc;

use adit_perfdata::{Attr, Error, Header, Sample};
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use parking_lot::Mutex;

use super::{Span, Tick, Timeline};
use crate::replay::{Batch, Item, Outcome, Replay, Worker};
use crate::slices::Slices;
use crate::typed::Values;
use crate::{Filter, Objects, Place, Site, Step, Thread, Walker};

type Sites = IndexSet<Site, RandomState>;

struct Job<'a> {
    header: Arc<Header>,
    objects: Arc<Objects>,
    filter: &'a Filter,
    /// By event.
    roles: Vec<Role>,
    whole: Mutex<(Timeline, Sites)>,
}

enum Role {
    Unwanted,
    Counter,
    /// Each of its samples is something that happened, and has values.
    Hits(Values),
}

struct Collector<'a> {
    job: &'a Job<'a>,
    walker: Walker,
    allowed: HashMap<Place, bool>,
    /// By its own numbers, which depend on the batches that it has had.
    sites: Sites,
    stacks: Slices<u32>,
    /// The timeline's numbers for those.
    site_numbers: Vec<u32>,
    stack_numbers: Vec<u32>,
    /// What it has of the batch. A tick's track is one of the threads.
    threads: Vec<Thread>,
    found: Vec<(Tick, Range<usize>)>,
    json: Vec<u8>,
    steps: Vec<Step>,
    stack: Vec<u32>,
}

/// Each track has one lane, with its calls as they ended.
pub(super) fn all(
    replay: Replay,
    events: &[usize],
    filter: &Filter,
    max_stack: Option<usize>,
) -> Result<(Timeline, Vec<Site>, Outcome), Error> {
    let (header, objects) = (Arc::clone(replay.header()), Arc::clone(replay.objects()));
    let role = |(index, event): (usize, &adit_perfdata::Event)| match event.attr.kind {
        _ if !events.contains(&index) => Role::Unwanted,
        Attr::TRACEPOINT | Attr::SYNTHESIZED => Role::Hits(Values::of(event)),
        _ => Role::Counter,
    };
    let roles = header.events.iter().enumerate().map(role).collect();
    let job = Job { header, objects, filter, roles, whole: Mutex::default() };
    let (_, outcome) = replay.run(|| Collector::new(&job, max_stack))?;
    let (timeline, sites) = job.whole.into_inner();
    Ok((timeline, sites.into_iter().collect(), outcome))
}

impl Worker for Collector<'_> {
    type Error = Error;

    fn work(&mut self, batch: &Batch) -> Result<(), Error> {
        self.threads = batch.threads().to_vec();
        for item in batch.iter() {
            let Some(event) = item.sampled_event() else { continue };
            let (role, sample) = (self.job.roles.get(event), item.sample()?);
            if matches!(role, None | Some(Role::Unwanted)) || !self.allows(item.thread, &sample) {
                continue;
            }
            let (start, stack) = (self.json.len(), self.stack_of(event, item, &sample));
            if let Some(Role::Hits(values)) = role {
                values.write_json(sample.raw, item.payload(), &mut self.json);
            }
            let (Sample { time, period, cpu, .. }, track) = (sample, item.thread_index as u32);
            let tick = Tick { time, period, event: event as u32, track, cpu, stack };
            self.found.push((tick, start..self.json.len()));
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<(), Error> {
        let (timeline, sites) = &mut *self.job.whole.lock();
        let new_sites = self.sites[self.site_numbers.len()..].iter();
        self.site_numbers.extend(new_sites.map(|&site| sites.insert_full(site).0 as u32));
        for (tick, members) in self.found.drain(..) {
            if tick.stack as usize == self.stack_numbers.len() {
                let own = self.stacks.get(tick.stack).iter();
                self.stack.clear();
                self.stack.extend(own.map(|&site| self.site_numbers[site as usize]));
                self.stack_numbers.push(timeline.stacks.add(&self.stack));
            }
            let Thread { pid, tid, name, .. } = &self.threads[tick.track as usize];
            let track = timeline.track(*pid, *tid, name);
            let tick = Tick { track, stack: self.stack_numbers[tick.stack as usize], ..tick };
            if members.is_empty() {
                timeline.ticks.push(tick);
            } else {
                let name = &self.job.header.events[tick.event as usize].name;
                add_hit(timeline, tick, name, &self.json[members]);
            }
        }
        self.json.clear();
        Ok(())
    }
}

impl<'a> Collector<'a> {
    fn new(job: &'a Job<'a>, max_stack: Option<usize>) -> Self {
        Self {
            job,
            walker: Walker::new(&job.header, Arc::clone(&job.objects)).with_max_stack(max_stack),
            allowed: HashMap::default(),
            sites: Sites::default(),
            stacks: Slices::default(),
            site_numbers: Vec::new(),
            stack_numbers: Vec::new(),
            threads: Vec::new(),
            found: Vec::new(),
            json: Vec::new(),
            steps: Vec::new(),
            stack: Vec::new(),
        }
    }

    fn allows(&mut self, thread: &Thread, sample: &Sample<'_>) -> bool {
        self.job.filter.allows_sample(&self.job.objects, thread, sample, &mut self.allowed)
    }

    fn stack_of(&mut self, event: usize, item: Item<'_>, sample: &Sample<'_>) -> u32 {
        let event = &self.job.header.events[event];
        self.walker.walk(event, item.thread, sample, &mut self.steps);
        if self.steps.is_empty() {
            self.steps.push(item.thread.find(sample.mode, sample.ip));
        }
        self.stack.clear();
        self.stack.extend(self.steps.iter().map(|it| self.sites.insert_full(it.site()).0 as u32));
        self.stacks.add(&self.stack)
    }
}

/// `members` are what [`Values`] writes.
fn add_hit(timeline: &mut Timeline, tick: Tick, name: &str, members: &[u8]) {
    let (values, duration) = Values::split(members);
    let span = Span {
        name: timeline.name(name),
        event: Some(tick.event),
        start: tick.time.saturating_sub(duration.unwrap_or(0)),
        end: tick.time,
        depth: 0,
        stack: Some(tick.stack),
        values: timeline.keep(values),
    };
    let track = &mut timeline.tracks[tick.track as usize];
    track.lanes.resize_with(1, Vec::new);
    if duration.is_some() { &mut track.lanes[0] } else { &mut track.instants }.push(span);
}
