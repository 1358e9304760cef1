//! A profile that goes on: it takes in new samples, and forgets old ones.
//!
//! It is one [`Collection`], which is made anew at each change from the sums that are left. So
//! nothing stays of an address, a stack or a thread once its last sample has gone.

use std::collections::BTreeSet;
use std::sync::Arc;

use adit_perfdata::{Error, Mode};
use foldhash::HashMap;

use super::collect::{Alike, Collection, Collector, NONE};
use super::key::{Key, Subject};
use super::{Counts, Profile, Query, Weight};
use crate::replay::{Batch, Gaps, Outcome, Replay, Worker};
use crate::{ObjectId, Objects};
use crate::{Site, Step};

/// Each time that it fades, one in this many samples goes, as in perf.
const FADING: u64 = 8;

/// The recent samples of a recording that is still being made.
pub struct Recent {
    query: Query,
    objects: Arc<Objects>,
    outcome: Outcome,
    sums: Collection,
    /// How many samples have been passed over since one was forgotten. Carrying this from sum to
    /// sum treats a thousand sums of one sample as one of a thousand.
    spared: u64,
}

/// Puts sums of several collections into a new one, with all that they refer to.
struct Gatherer<'a> {
    keys: Vec<&'a Key>,
    into: Collection,
    site_ids: HashMap<Site, u32>,
}

impl Recent {
    /// None yet.
    pub fn new(replay: &Replay, query: Query) -> Self {
        let (header, objects) = (Arc::clone(replay.header()), Arc::clone(replay.objects()));
        let outcome = Outcome { header, shortfall: None, gaps: Gaps::default() };
        Self { query, objects, outcome, sums: Collection::default(), spared: 0 }
    }

    /// Adds the samples of `batches`, and tells how many there were.
    pub fn add(&mut self, batches: impl Iterator<Item = Batch>) -> Result<u64, Error> {
        let (mut new, mut count) =
            (Collector::new(&self.query, &self.outcome.header, &self.objects), 0);
        for batch in batches {
            count += batch.iter().filter(|item| item.sampled_event().is_some()).count() as u64;
            new.work(&batch)?;
        }
        self.sums = gather(&self.query, &[&self.sums, &new.found], |_| true);
        Ok(count)
    }

    /// Forgets an eighth of its samples.
    pub fn fade(&mut self) {
        let mut thin = |samples: &mut u64| {
            let (before, due) = (*samples, self.spared + *samples);
            (*samples, self.spared) = (before - due / FADING, due % FADING);
            let left = u128::from(*samples);
            move |sum: u64| (u128::from(sum) * left / u128::from(before.max(1))) as u64
        };
        let Collection { tallies, weights, hidden, branching_samples, .. } = &mut self.sums;
        tallies.retain(|alike, Weight { period, samples }| {
            let scale = thin(samples);
            *period = scale(*period);
            weights.entry(*alike).and_modify(|sums| *sums = sums.map(&scale));
            *samples > 0
        });
        for Counts { samples, period, kernel, user, children, .. } in hidden {
            let scale = thin(samples);
            [period, kernel, user, children].into_iter().for_each(|sum| *sum = scale(*sum));
        }
        branching_samples.iter_mut().for_each(|samples| _ = thin(samples));
    }

    /// Forgets them all.
    pub fn clear(&mut self) {
        self.sums = Collection::default();
    }

    /// A copy of it as it is now, without the samples that were taken in the `hidden` modes.
    pub fn profile(&self, hidden: &[Mode], gaps: Gaps) -> Profile {
        self.objects.check();
        Profile {
            query: self.query.clone(),
            outcome: Outcome { gaps, ..self.outcome.clone() },
            objects: Arc::clone(&self.objects),
            parts: vec![gather(&self.query, &[&self.sums], |site| !hidden.contains(&site.mode))],
        }
    }
}

impl Profile {
    /// The processes whose samples or stacks are in `object`, if it tells processes apart.
    pub fn processes_in(&self, object: ObjectId) -> BTreeSet<u32> {
        let mut pids = BTreeSet::new();
        let Some(at) = self.query.context_keys().iter().position(|&key| *key == Key::Process)
        else {
            return pids;
        };
        for part in &self.parts {
            let is_in = |&site: &u32| part.sites[site as usize].0.place.object == Some(object);
            let alike = part.tallies.keys();
            let alike =
                alike.filter(|it| is_in(&it.site) || part.stacks.get(it.stack).iter().any(is_in));
            pids.extend(alike.map(|it| part.contexts.get(it.context)[at] as u32));
        }
        pids
    }
}

/// The sums of `parts` whose samples are at a site that `is_kept`.
fn gather(query: &Query, parts: &[&Collection], is_kept: impl Fn(Site) -> bool) -> Collection {
    let (into, site_ids) = Default::default();
    let mut gatherer = Gatherer { keys: query.context_keys(), into, site_ids };
    parts.iter().for_each(|part| gatherer.take(part, &is_kept));
    // The latest name of a thread may be in a part that has none of its sums.
    let Collection { names, .. } = &mut gatherer.into;
    for (tid, name) in parts.iter().flat_map(|part| &part.names) {
        names.entry(*tid).and_modify(|known| known.clone_from(name));
    }
    gatherer.into
}

impl Gatherer<'_> {
    fn take(&mut self, from: &Collection, is_kept: impl Fn(Site) -> bool) {
        let (mut sites, mut contexts) = (vec![None; from.sites.len()], HashMap::default());
        let mut stack = Vec::new();
        for (old, &weight) in &from.tallies {
            if !is_kept(from.sites[old.site as usize].0) {
                continue;
            }
            let mut site =
                |&old: &u32| *sites[old as usize].get_or_insert_with(|| self.site(from, old));
            stack.clear();
            stack.extend(from.stacks.get(old.stack).iter().map(&mut site));
            let new = Alike {
                event: old.event,
                site: site(&old.site),
                context: *contexts
                    .entry(old.context)
                    .or_insert_with(|| self.context(from, old.context)),
                stack: self.into.stacks.add(&stack),
            };
            self.into.tallies.entry(new).or_default().add(weight);
            if let Some(more) = from.weights.get(old) {
                let sums = self.into.weights.entry(new).or_default();
                *sums = [0, 1, 2].map(|at| sums[at].saturating_add(more[at]));
            }
        }
        let Collection { hidden, branching_samples, .. } = &mut self.into;
        hidden.resize(hidden.len().max(from.hidden.len()), Counts::default());
        branching_samples.resize(hidden.len(), 0);
        hidden.iter_mut().zip(&from.hidden).for_each(|(sum, more)| sum.merge(more));
        branching_samples
            .iter_mut()
            .zip(&from.branching_samples)
            .for_each(|(sum, more)| *sum += more);
    }

    fn site(&mut self, from: &Collection, old: u32) -> u32 {
        let (Site { place, mode, is_return }, address) = from.sites[old as usize];
        self.into.site(Step { address, mode, place, is_return }, &mut self.site_ids)
    }

    fn context(&mut self, from: &Collection, old: u32) -> u32 {
        let mut atoms = from.contexts.get(old).to_vec();
        for (at, atom) in atoms.iter_mut().enumerate().filter(|(_, atom)| **atom != NONE) {
            let old = *atom as u32;
            *atom = u64::from(match self.keys[at] {
                Key::Fact(_) => continue,
                Key::Thread | Key::Process => {
                    self.into.names.entry(old).or_insert_with(|| (0, Arc::default()));
                    continue;
                }
                Key::Of(Subject::Data, _) => {
                    let (site, address) = from.data[old as usize];
                    let site = self.site(from, site);
                    self.into.data.insert_full((site, address)).0 as u32
                }
                Key::Of(..) => self.site(from, old),
                Key::Comm | Key::Cgroup | Key::CgroupId | Key::Trace { .. } | Key::Field { .. } => {
                    self.into.texts.add(from.texts.get(old))
                }
            });
        }
        self.into.contexts.add(&atoms)
    }
}
