//! The sums of a recording, as the writers of other formats take them.

use adit_perfdata::section::SampleTime;
use adit_perfdata::{Error, Feature};
use adit_value::to_printable;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use rayon::slice::ParallelSliceMut;

use super::collect::{Alike, Collection, NONE};
use super::{Column, Heading, Key, Layout, Profile, Query};
use crate::export::{self, Measure, Owner, Sum};
use crate::replay::{Outcome, Replay};
use crate::{Detail, Filter, Place, Site, cores};

/// The keys that samples are told apart by, and their labels. A flame graph has only the first.
const LABELS: [(Key, &str); 4] =
    [(Key::Comm, "thread"), (Key::Process, "pid"), (Key::Thread, "tid"), (Key::Cgroup, "cgroup")];

impl export::Profile {
    /// Reads all of a recording, and has a measure for each of its events. With `detail.lines`,
    /// threads and cgroups are kept apart too.
    pub fn of_recording(
        replay: Replay,
        filter: Filter,
        max_stack: Option<usize>,
        detail: Detail,
    ) -> Result<(Self, Outcome), Error> {
        let heading = |(key, name): (Key, &str)| Heading {
            column: Column::Key(key),
            name: name.into(),
            title: String::new(),
            level: 0,
        };
        let keys = LABELS.into_iter().take(if detail.lines { LABELS.len() } else { 1 });
        let layout = Layout { order: keys.map(heading).collect(), shown: Vec::new() };
        let query = Query { filter, max_stack, children: true, ..Query::new(layout) };
        let sums = Profile::collect(replay, query)?;
        Ok((sums.export(detail), sums.outcome.clone()))
    }
}

impl Profile {
    fn export(&self, detail: Detail) -> export::Profile {
        let header = &self.outcome.header;
        let host = header.features.string(Feature::HOSTNAME).map(to_printable);
        let span = header.features.get::<SampleTime>().filter(|span| span.last != 0);
        let mut profile = export::Profile {
            measures: header.events.iter().map(Measure::of).collect(),
            duration: span.map(|span| span.last.saturating_sub(span.first)),
            ..Default::default()
        };
        let mut sites = IndexSet::<Site, RandomState>::default();
        let mut owners = IndexSet::<Owner, RandomState>::default();
        let mut stack = Vec::new();
        for part in &self.parts {
            let owner = |atoms| owners.insert_full(owner(part, atoms, host.as_deref())).0 as u32;
            let owner_of = Vec::from_iter(part.contexts.iter().map(owner));
            let seen = cores::map(&part.sites, |&(site, _)| {
                let place = if detail.lines { site.place } else { self.coarse(site.place) };
                (Site { place, ..site }, self.query.filter.allows_place(&self.objects, site.place))
            });
            // By the worker's own number for a site.
            let mut known = vec![None; part.sites.len()];
            let shown = part.tallies.iter().filter(|(alike, _)| seen[alike.site as usize].1);
            let mut shown = Vec::from_iter(shown);
            shown.par_sort_unstable_by_key(|(alike, _)| alike.stack);
            for (&Alike { event, context, site, stack: chain }, &weight) in shown {
                let own = [site];
                let chain =
                    Some(part.stacks.get(chain)).filter(|it| !it.is_empty()).unwrap_or(&own);
                stack.clear();
                stack.extend(chain.iter().map(|&at| at as usize).map(|at| {
                    *known[at].get_or_insert_with(|| sites.insert_full(seen[at].0).0 as u32)
                }));
                let (owner, stack) = (owner_of[context as usize], profile.stacks.add(&stack));
                profile.sums.push(Sum { measure: event, owner, stack, weight });
            }
        }
        profile.locations = export::resolve(&Vec::from_iter(sites), &self.objects, detail);
        profile.owners = owners.into_iter().collect();
        profile
    }

    /// One place for all those of an object that have no symbol, of which there may be millions.
    fn coarse(&self, place: Place) -> Place {
        // A return address may be just past its function.
        let before = Place { offset: place.offset.saturating_sub(1), ..place };
        let is_named = [place, before].into_iter().any(|it| self.objects.function(it).is_some());
        if is_named { place } else { Place { offset: u64::MAX, ..place } }
    }
}

fn owner(part: &Collection, atoms: &[u64], host: Option<&str>) -> Owner {
    let known = LABELS.iter().zip(atoms).filter(|&(_, &atom)| atom != NONE);
    let mut labels = Vec::from_iter(known.map(|((key, name), &atom)| match key {
        Key::Comm | Key::Cgroup => (name.to_string(), to_printable(part.texts.get(atom as u32))),
        _ => (name.to_string(), (atom as i32).to_string()),
    }));
    let roots = labels.iter().take(1).map(|(_, name)| name.clone()).collect();
    labels.extend(host.map(|host| ("host".to_owned(), host.to_owned())));
    Owner { roots, labels }
}
