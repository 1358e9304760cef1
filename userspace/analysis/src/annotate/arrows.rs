//! Lanes for the jumps within a function, in which their arrows do not overlap.

use super::Listing;

/// A jump over more instructions than this has no lane. Its ends would never be seen together.
const MAX_SPAN: usize = 120;

/// A jump within a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arrow {
    /// The index of its instruction.
    pub from: usize,
    /// That of its target.
    pub to: usize,
    /// 0 is nearest to the code. It has none if it is long, or if shorter ones have taken them all.
    pub lane: Option<u8>,
}

impl Listing {
    /// Its jumps, the shortest first, in at most this many `lanes`, and never more than 8.
    pub fn arrows(&self, lanes: u8) -> Vec<Arrow> {
        let jumps = self.instructions.iter().enumerate();
        let jumps = jumps.filter_map(|(from, it)| Some((from, it.target.as_ref()?.index?)));
        lay_out(jumps.collect(), self.instructions.len(), lanes.min(8))
    }
}

fn lay_out(mut jumps: Vec<(usize, usize)>, len: usize, lanes: u8) -> Vec<Arrow> {
    jumps.sort_by_key(|&(from, to)| from.abs_diff(to));
    // For each instruction, a bit for each lane that is taken beside it.
    let mut taken = vec![0u8; len];
    let mut lane = |from: usize, to: usize| {
        let beside =
            Some(&mut taken[from.min(to)..=from.max(to)]).filter(|it| it.len() <= MAX_SPAN)?;
        let free = beside.iter().fold(0, |all, taken| all | taken).trailing_ones() as u8;
        let lane = Some(free).filter(|&free| free < lanes)?;
        beside.iter_mut().for_each(|taken| *taken |= 1 << lane);
        Some(lane)
    };
    jumps.into_iter().map(|(from, to)| Arrow { from, to, lane: lane(from, to) }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_inner_loop_is_nearer_to_the_code() {
        let lanes = lay_out(vec![(9, 0), (5, 2), (6, 8)], 10, 2).into_iter();
        let lanes = Vec::from_iter(lanes.map(|it| (it.from, it.lane)));
        assert_eq!(lanes, [(6, Some(0)), (5, Some(0)), (9, Some(1))]);
    }

    #[test]
    fn arrows_in_one_lane_never_touch() {
        let mut random = fastrand::Rng::with_seed(8);
        for lanes in 0..=8 {
            let jumps =
                Vec::from_iter((0..200).map(|_| (random.usize(..300), random.usize(..300))));
            let arrows = lay_out(jumps, 300, lanes);
            assert_eq!(arrows.len(), 200);
            let mut seen = std::collections::HashSet::new();
            for Arrow { from, to, lane } in arrows.into_iter().filter(|it| it.lane.is_some()) {
                assert!(lane < Some(lanes));
                assert!((from.min(to)..=from.max(to)).all(|index| seen.insert((lane, index))));
            }
        }
    }
}
