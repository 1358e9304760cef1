//! A report that owns what it is made of, so that it can be kept and sent to another thread.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Profile, Query, Report, Value, Weight, build};
use crate::Place;

self_cell::self_cell!(
    struct Owned {
        owner: (Arc<Profile>, Query),
        #[covariant]
        dependent: Report,
    }
);

/// One of the reports that can be made of a profile.
pub struct Snapshot(Owned);

impl Snapshot {
    /// `query` may differ from the profile's in its columns and zooms, and in how names and shares
    /// are given. A key that the profile [cannot answer](Profile::can_answer) for is unknown.
    pub fn new(profile: Arc<Profile>, query: Query) -> Self {
        Self(Owned::new((profile, query), |(profile, query)| build::report(profile, query)))
    }

    /// Its rows.
    pub fn report(&self) -> &Report<'_> {
        self.0.borrow_dependent()
    }

    /// What it was made of.
    pub fn profile(&self) -> &Arc<Profile> {
        &self.0.borrow_owner().0
    }

    /// Where the samples of the threads in its zoom were taken, each with the index of its event. A
    /// place may come several times.
    pub fn places(&self) -> impl Iterator<Item = (usize, Place, Weight)> {
        let (profile, query) = self.0.borrow_owner();
        let keys = profile.query.context_keys();
        profile.parts.iter().flat_map(move |part| {
            let is_in_zoom =
                |atoms| query.zooms.iter().all(|it| it.has_context(part, &keys, atoms));
            let contexts = Vec::from_iter(part.contexts.iter().map(is_in_zoom));
            let tallies = part.tallies.iter().filter(move |(it, _)| contexts[it.context as usize]);
            tallies.map(|(it, &weight)| {
                (it.event as usize, part.sites[it.site as usize].0.place, weight)
            })
        })
    }

    /// Which of those has the most of `event`, in the function that `within` is in.
    pub fn hottest_in(&self, within: Place, event: usize) -> Option<Place> {
        let start = |place| self.profile().objects.function(place).map(|function| function.start);
        let (own, mut sums) = (start(within), HashMap::<Place, Weight>::default());
        for (_, place, weight) in self.places().filter(|it| it.0 == event) {
            if place.object == within.object && start(place) == own {
                sums.entry(place).or_default().add(weight);
            }
        }
        sums.into_iter().max_by_key(|&(place, sum)| (sum.period, place)).map(|(place, _)| place)
    }

    /// Some place in the function that `value` is, or that it was inlined into.
    pub fn place_of(&self, value: &Value<'_>) -> Option<Place> {
        let &Value::Symbol { ref name, object, start, is_inlined, .. } = value else { return None };
        let Profile { objects, parts, .. } = &**self.profile();
        let is_meant = |&place: &Place| {
            objects.is_in(place, object)
                && objects.function(place).is_some_and(|function| match start {
                    Some(start) => function.start == start && (is_inlined || function.name == name),
                    None => objects.inlined(place).iter().any(|inlined| inlined == name),
                })
        };
        parts
            .iter()
            .flat_map(|part| &part.sites)
            .map(|(site, _)| site.instruction(objects))
            .find(is_meant)
    }
}
