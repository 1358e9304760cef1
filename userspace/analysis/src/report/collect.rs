//! The first pass: sums up the samples that are alike, before anything has a name.

use std::sync::Arc;

use adit_perfdata::{Branch, Error, Event, Header, RuntimeAddress, Sample, Template};
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::facts::{self, Facts};
use super::key::{Key, Subject, Unit};
use super::{Counts, Query, Weight};
use crate::replay::{Batch, Worker};
use crate::slices::Slices;
use crate::{Objects, Site, Step, Thread, Walker};

/// What one worker has seen. Its numbers for things are its own.
#[derive(Default)]
pub(super) struct Collection {
    /// With the address that each had when it was first seen.
    pub(super) sites: Vec<(Site, RuntimeAddress)>,
    /// The addresses of loads and stores, each with its site.
    pub(super) data: IndexSet<(u32, RuntimeAddress), RandomState>,
    pub(super) texts: Slices<u8>,
    /// An atom for each key that is not [of the code](Subject::Code): a number, or that of a site,
    /// of some data or of a text.
    pub(super) contexts: Slices<u64>,
    /// Sites, the innermost first.
    pub(super) stacks: Slices<u32>,
    pub(super) tallies: HashMap<Alike, Weight>,
    /// The sums of their weights, if a column has those.
    pub(super) weights: HashMap<Alike, [u64; 3]>,
    /// By event, the samples of the threads that the filter hides.
    pub(super) hidden: Vec<Counts>,
    /// By event, how many samples there are if rows count branches.
    pub(super) branching_samples: Vec<u64>,
    /// The latest name of each thread, and when it had that.
    pub(super) names: HashMap<u32, (u64, Arc<[u8]>)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Alike {
    pub(super) event: u32,
    pub(super) context: u32,
    pub(super) site: u32,
    pub(super) stack: u32,
}

/// The atom of a key that a sample has no value for.
pub(super) const NONE: u64 = u64::MAX;

pub(super) struct Collector<'a> {
    pub(super) found: Collection,
    query: &'a Query,
    objects: &'a Objects,
    facts: Facts,
    site_ids: HashMap<Site, u32>,
    has_weights: bool,
    keys: Vec<&'a Key>,
    /// By event, and then by key.
    templates: Vec<Vec<Option<Template>>>,
    walker: Option<Walker>,
    steps: Vec<Step>,
    stack: Vec<u32>,
    context: Vec<u64>,
    text: Vec<u8>,
}

/// What a row counts once.
#[derive(Clone, Copy)]
struct Occurrence<'a> {
    index: usize,
    event: &'a Event,
    thread: &'a Thread,
    /// The number of the thread's name.
    comm: u32,
    sample: &'a Sample<'a>,
    branch: Option<Branch>,
}

impl<'a> Collector<'a> {
    pub(super) fn new(query: &'a Query, header: &Header, objects: &'a Arc<Objects>) -> Self {
        let walker = query
            .needs_chains()
            .then(|| Walker::new(header, Arc::clone(objects)).with_max_stack(query.max_stack));
        let (found, templates, steps, stack, context, text) = Default::default();
        Self {
            found,
            query,
            objects,
            facts: Facts::new(query, header),
            site_ids: HashMap::default(),
            has_weights: query.has_weights(),
            keys: query.context_keys(),
            templates,
            walker,
            steps,
            stack,
            context,
            text,
        }
    }

    #[inline]
    fn count(&mut self, it: Occurrence<'_>, is_shown: bool) {
        let Occurrence { index, sample, thread, .. } = it;
        let period = match self.query.unit {
            Unit::Sample => sample.period,
            Unit::Branch => 1,
            Unit::Access => sample.weights[0].max(1),
        };
        let weight = Weight { period, samples: 1 };
        if !is_shown {
            return self.found.hidden[index].add(weight, [0; 3], sample.mode);
        }
        self.context.clear();
        for at in 0..self.keys.len() {
            let atom = self.atom(at, it);
            self.context.push(atom);
        }
        self.stack.clear();
        if let Some(walker) = &mut self.walker {
            walker.walk(it.event, thread, sample, &mut self.steps);
            let site = |&step: &Step| self.found.site(step, &mut self.site_ids);
            self.stack.extend(self.steps.iter().map(site));
        }
        let alike = Alike {
            event: index as u32,
            context: self.found.contexts.add(&self.context),
            site: self.found.site(thread.find(sample.mode, sample.ip), &mut self.site_ids),
            stack: self.found.stacks.add(&self.stack),
        };
        self.found.tallies.entry(alike).or_default().add(weight);
        if self.has_weights {
            let sums = self.found.weights.entry(alike).or_default();
            *sums = [0, 1, 2].map(|at| sums[at].saturating_add(sample.weights[at]));
        }
    }

    #[inline]
    fn atom(&mut self, at: usize, it: Occurrence<'_>) -> u64 {
        let (Occurrence { thread, sample, branch, .. }, found) = (it, &mut self.found);
        let atom = match *self.keys[at] {
            Key::Comm => Some(it.comm),
            Key::Thread => Some(thread.tid),
            Key::Process => Some(thread.pid),
            Key::Cgroup => thread.cgroup(sample.cgroup).map(|path| found.texts.add(path)),
            Key::CgroupId => {
                let (device, inode) = thread.cgroup_namespace;
                Some(found.texts.add(format!("{device}/{inode:#x}").as_bytes()))
            }
            Key::Of(Subject::Data, _) => {
                let address = sample.access.address;
                let site = found.site(thread.find_anywhere(address), &mut self.site_ids);
                Some(found.data.insert_full((site, address)).0 as u32)
            }
            Key::Of(subject, _) => branch.map(|Branch { from, to, .. }| {
                let address = if subject == Subject::From { from } else { to };
                found.site(thread.find_anywhere(address), &mut self.site_ids)
            }),
            Key::Fact(fact) => return self.facts.atom(fact, sample, branch),
            Key::Trace { .. } | Key::Field { .. } => {
                let symbols = |address| thread.kernel_symbol(self.objects, address);
                self.templates[it.index][at].as_ref().map(|template| {
                    self.text.clear();
                    template.write(sample.raw, &symbols, &mut self.text);
                    found.texts.add(&self.text)
                })
            }
        };
        atom.map_or(NONE, u64::from)
    }
}

impl Worker for Collector<'_> {
    type Error = Error;

    fn work(&mut self, batch: &Batch) -> Result<(), Error> {
        let (events, Query { filter, unit, .. }) = (&batch.header().events, self.query);
        self.found.hidden.resize(events.len(), Counts::default());
        self.found.branching_samples.resize(events.len(), 0);
        for (index, event) in events.iter().enumerate().skip(self.templates.len()) {
            self.templates
                .push(self.keys.iter().map(|key| facts::template(key, index, event)).collect());
        }
        let mut judge =
            |thread: &Thread| (self.found.texts.add(&thread.name), filter.allows_thread(thread));
        let threads = Vec::from_iter(batch.threads().iter().map(&mut judge));
        let mut latest = vec![0; threads.len()];
        for item in batch.iter() {
            latest[item.thread_index] = item.entry.time;
            let Some(index) = item.sampled_event() else { continue };
            let (sample, (comm, is_shown)) = (&item.sample()?, threads[item.thread_index]);
            let (event, thread) = (&events[index], item.thread);
            let it = Occurrence { index, event, thread, comm, sample, branch: None };
            if !filter.allows_moment(sample) {
                continue;
            } else if *unit != Unit::Branch {
                self.count(it, is_shown);
                continue;
            }
            self.found.branching_samples[index] += 1;
            for branch in sample.branches.iter() {
                self.count(Occurrence { branch: Some(branch), ..it }, is_shown);
            }
        }
        if self.keys.iter().any(|key| matches!(key, Key::Thread | Key::Process)) {
            let named = batch.threads().iter().zip(latest);
            self.found.names.extend(named.map(|(it, time)| (it.tid, (time, Arc::clone(&it.name)))));
        }
        Ok(())
    }
}

impl Collection {
    #[inline]
    pub(super) fn site(&mut self, step: Step, ids: &mut HashMap<Site, u32>) -> u32 {
        *ids.entry(step.site()).or_insert_with_key(|&site| {
            self.sites.push((site, step.address));
            self.sites.len() as u32 - 1
        })
    }
}
