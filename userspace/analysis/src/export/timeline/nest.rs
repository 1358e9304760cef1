//! Puts a thread's calls within one another.
//!
//! Calls on one stack nest. Those of goroutines and coroutines that share a thread need not, and a
//! viewer would pair their starts and ends wrongly, so they go to further lanes.

use std::cmp::Reverse;

use super::Span;

/// A call is tried on the first lane and this many others in turn, so that the work stays linear.
const TRIES: usize = 64;

/// `spans` are in the order in which they ended.
pub(super) fn lanes(mut spans: Vec<Span>) -> Vec<Vec<Span>> {
    // Of two that have the same times, the outer has ended later.
    spans.reverse();
    spans.sort_by_key(|span| (span.start, Reverse(span.end)));
    // With each lane, the ends of its calls that are open.
    let (mut lanes, mut next) = (Vec::<(Vec<Span>, Vec<u64>)>::new(), 0);
    for span in spans {
        let count = lanes.len();
        let further = (0..count.min(TRIES)).map(|step| (next + step) % count);
        let found = (0..count.min(1)).chain(further).find(|&lane| {
            let open = &mut lanes[lane].1;
            while open.pop_if(|end| *end <= span.start).is_some() {}
            open.last().is_none_or(|&end| span.end <= end)
        });
        let lane = found.unwrap_or(count);
        lanes.resize_with(count.max(lane + 1), Default::default);
        next = if count > TRIES { lane + 1 } else { 0 };
        let (own, open) = &mut lanes[lane];
        own.push(Span { depth: open.len() as u32, ..span });
        open.push(span.end);
    }
    lanes.into_iter().map(|(spans, _)| spans).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_call_is_in_one_lane_and_within_those_that_are_open_there() {
        let mut random = fastrand::Rng::with_seed(8);
        for count in [0, 1, 5, 50, 3000] {
            let span = |name| {
                let start = random.u64(..1000);
                let end = start + random.u64(..300);
                Span { name, event: None, start, end, depth: 0, stack: None, values: 0..0 }
            };
            let lanes = lanes((0..count).map(span).collect());
            let mut names = Vec::from_iter(lanes.iter().flatten().map(|span| span.name));
            names.sort_unstable();
            assert!(names.into_iter().eq(0..count));
            for lane in &lanes {
                let mut open = Vec::<&Span>::new();
                for span in lane {
                    assert!(open.drain(span.depth as usize..).all(|it| it.end <= span.start));
                    assert!(open.iter().all(|it| it.start <= span.start && span.end <= it.end));
                    open.push(span);
                }
            }
        }
    }
}
