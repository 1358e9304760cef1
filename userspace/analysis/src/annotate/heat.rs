//! Samples, summed up by the very byte that they are at.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use adit_perfdata::Error;
use foldhash::HashMap;
use rayon::prelude::*;

use crate::replay::{Batch, Outcome, Replay, Worker};
use crate::report::Weight;
use crate::{Filter, Objects, Place};

type Sum = ((Place, usize), Weight);

/// How much of each event is at each place.
#[derive(Clone, Debug, Default)]
pub struct Heat {
    /// In order of place, and then of the index of the event. No two have the same.
    sums: Vec<Sum>,
    totals: Vec<Weight>,
}

/// A function that has samples.
#[derive(Clone, Copy, Debug)]
pub struct Sampled<'a> {
    /// What it is called.
    pub name: &'a str,
    /// That of one of its samples. Its start may also be that of a shorter symbol.
    pub place: Place,
    /// What it has of the first of the events that were asked about.
    pub weight: Weight,
}

struct Collector<'a> {
    filter: &'a Filter,
    sums: HashMap<(usize, Place), Weight>,
}

impl Heat {
    /// Reads all of a recording, and keeps the samples whose thread and moment `filter` allows.
    pub fn collect(replay: Replay, filter: &Filter) -> Result<(Self, Outcome), Error> {
        let (workers, outcome) = replay.run(|| Collector { filter, sums: HashMap::default() })?;
        let sums = workers.into_iter().flat_map(|worker| worker.sums);
        Ok((sums.map(|((event, place), weight)| (event, place, weight)).collect(), outcome))
    }

    /// The functions that have samples of these `events` at places that `filter` allows, the
    /// heaviest first.
    pub fn functions<'a>(
        &self,
        objects: &'a Objects,
        events: &Range<usize>,
        filter: &Filter,
    ) -> Vec<Sampled<'a>> {
        let sums = Vec::from_iter(self.sums.iter().filter(|((_, it), _)| events.contains(it)));
        let of_object = |sums: &[&Sum]| {
            let mut found = BTreeMap::new();
            for &&((place, event), weight) in sums {
                let is_allowed = filter.allows_place(objects, place);
                if let Some(function) = is_allowed.then(|| objects.function(place)).flatten() {
                    let new = Sampled { name: function.name, place, weight: Weight::default() };
                    let sampled = found.entry((function.start, function.len)).or_insert(new);
                    sampled.weight.add(if event == events.start { weight } else { new.weight });
                }
            }
            found.into_values()
        };
        let objects =
            Vec::from_iter(sums.chunk_by(|one, other| one.0.0.object == other.0.0.object));
        let mut all: Vec<_> =
            objects.into_par_iter().with_max_len(1).flat_map_iter(of_object).collect();
        all.sort_by_key(|it| (Reverse(it.weight.period), it.name));
        all
    }

    /// All that there is of an event.
    pub fn total(&self, event: usize) -> Weight {
        self.totals.get(event).copied().unwrap_or_default()
    }

    /// The sums in the `len` bytes from `start` on, each with its place and its event.
    pub(super) fn within(
        &self,
        start: Place,
        len: u64,
    ) -> impl Iterator<Item = (Place, usize, Weight)> {
        let end = Place { offset: start.offset.saturating_add(len), ..start };
        let [first, last] = [start, end].map(|at| self.sums.partition_point(|sum| sum.0.0 < at));
        self.sums[first..last].iter().map(|&((place, event), sum)| (place, event, sum))
    }
}

/// Of the index of an event, a place and some samples. A place may come many times.
impl FromIterator<(usize, Place, Weight)> for Heat {
    fn from_iter<I: IntoIterator<Item = (usize, Place, Weight)>>(samples: I) -> Self {
        let mut heat = Self::default();
        for (event, place, weight) in samples {
            heat.sums.push(((place, event), weight));
            heat.totals.resize(heat.totals.len().max(event + 1), Weight::default());
            heat.totals[event].add(weight);
        }
        heat.sums.par_sort_unstable_by_key(|&(key, _)| key);
        heat.sums.dedup_by(|next, kept| (next.0 == kept.0).then(|| kept.1.add(next.1)).is_some());
        heat
    }
}

impl Worker for Collector<'_> {
    type Error = Error;

    fn work(&mut self, batch: &Batch) -> Result<(), Error> {
        let allowed =
            Vec::from_iter(batch.threads().iter().map(|it| self.filter.allows_thread(it)));
        for item in batch.iter().filter(|item| allowed[item.thread_index]) {
            let Some(event) = item.sampled_event() else { continue };
            let sample = item.sample()?;
            if self.filter.allows_moment(&sample) {
                let place = item.thread.find(sample.mode, sample.ip).place;
                let weight = Weight { period: sample.period, samples: 1 };
                self.sums.entry((event, place)).or_default().add(weight);
            }
        }
        Ok(())
    }
}
