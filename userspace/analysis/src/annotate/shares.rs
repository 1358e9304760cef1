//! How much of some events each instruction of a listing has.

use std::ops::Range;
use std::path::Path;

use indexmap::IndexMap;

use super::{Heat, Listing};
use crate::report::Weight;

/// What a percentage is of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Basis {
    /// All samples of the event, and not only the function's.
    pub is_global: bool,
    /// The number of samples, and not the sum of their periods.
    pub is_of_hits: bool,
}

/// The samples of one listing. Its columns are the events that were asked for.
#[derive(Clone, Debug)]
pub struct Shares {
    /// For each instruction, one for each column.
    weights: Vec<Weight>,
    /// For each column, all that the function has.
    pub local: Vec<Weight>,
    /// And all that there is.
    pub global: Vec<Weight>,
}

impl Shares {
    /// A sample in the middle of an instruction counts for that instruction.
    pub fn new(listing: &Listing, heat: &Heat, events: &Range<usize>) -> Self {
        let mut local = vec![Weight::default(); events.len()];
        let mut weights = local.repeat(listing.instructions.len());
        for (place, event, weight) in heat.within(listing.start, listing.size()) {
            if let Some(index) = listing.index_of(place).filter(|_| events.contains(&event)) {
                let column = event - events.start;
                weights[index * events.len() + column].add(weight);
                local[column].add(weight);
            }
        }
        Self { weights, local, global: events.clone().map(|event| heat.total(event)).collect() }
    }

    /// Those of an instruction, by column.
    pub fn of(&self, index: usize) -> &[Weight] {
        &self.weights[index * self.local.len()..][..self.local.len()]
    }

    /// What `weight` is of a column.
    pub fn percent(&self, weight: Weight, column: usize, basis: Basis) -> f64 {
        let whole = if basis.is_global { self.global[column] } else { self.local[column] };
        let size = |it: Weight| if basis.is_of_hits { it.samples } else { it.period };
        100.0 * size(weight) as f64 / size(whole).max(1) as f64
    }

    /// The greatest percentage among `weights`, which has one for each column.
    pub fn peak(&self, weights: &[Weight], basis: Basis) -> f64 {
        let columns = weights.iter().enumerate();
        columns.map(|(column, &weight)| self.percent(weight, column, basis)).fold(0.0, f64::max)
    }

    /// The indices of the instructions that have samples, the hottest first.
    pub fn hottest(&self, basis: Basis) -> Vec<usize> {
        let len = self.weights.len().checked_div(self.local.len()).unwrap_or(0);
        let peak = |&index: &usize| self.peak(self.of(index), basis);
        let mut all = Vec::from_iter((0..len).filter(|index| peak(index) > 0.0));
        all.sort_by(|one, other| peak(other).total_cmp(&peak(one)));
        all
    }

    /// The sums of the lines of source that have samples, the hottest first.
    pub fn by_line<'a>(
        &self,
        listing: &'a Listing,
        basis: Basis,
    ) -> Vec<((&'a Path, u64), Vec<Weight>)> {
        let mut lines = IndexMap::new();
        for index in self.hottest(basis) {
            let Some(origin) = listing.origin_of(index) else { continue };
            let none = || vec![Weight::default(); self.local.len()];
            let sums = lines.entry((&*origin.file, origin.line)).or_insert_with(none);
            sums.iter_mut().zip(self.of(index)).for_each(|(sum, &weight)| sum.add(weight));
        }
        lines.sort_by(|_, one, _, other| self.peak(other, basis).total_cmp(&self.peak(one, basis)));
        lines.into_iter().collect()
    }
}
