//! The time of each branch, from the few timestamps that a trace has.
//!
//! Branches wait here for their thread's next timestamp, and then share the time since the last one
//! by their instructions. If the thread also went untraced in between, that would charge them with
//! time that is not theirs. They then go at the speed that it has had so far, and the rest is
//! untraced.

use super::Cost;
use super::moves::Move;

/// In nanoseconds and instructions, until the thread has shown its own.
const FIRST_SPEED: [u64; 2] = [1, 2];
/// Several times the branches between two PSBs, each of which has a timestamp.
const MAX_WAITING: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Pace {
    waiting: Vec<Move>,
    /// The time of the last branch that has been passed on.
    now: u64,
    /// The time and the instructions of all the intervals that were traced throughout.
    measured: [u64; 2],
}

impl Pace {
    /// `pass` gets each branch that has its time by now, and what was spent since the one before.
    #[inline]
    pub(super) fn add(&mut self, next: Move, pass: impl FnMut(&Move, Cost)) {
        self.waiting.push(next);
        if self.now == 0 {
            self.now = next.time;
            self.release(Some(0), pass);
        } else if next.time > self.now {
            self.release(Some(next.time - self.now), pass);
        } else if self.waiting.len() == MAX_WAITING {
            self.release(None, pass);
        }
    }

    /// Passes on those that no timestamp will follow.
    pub(super) fn finish(&mut self, pass: impl FnMut(&Move, Cost)) {
        self.release(None, pass);
    }

    fn release(&mut self, span: Option<u64>, mut pass: impl FnMut(&Move, Cost)) {
        let instructions =
            self.waiting.iter().fold(0, |sum, it| it.instructions.saturating_add(sum));
        let mut pauses = self.waiting.iter().filter(|it| it.follows_pause).count() as u64;
        let traced = match span {
            Some(span) if pauses == 0 => {
                let [time, count] = self.measured;
                self.measured = [time.saturating_add(span), count.saturating_add(instructions)];
                span
            }
            _ => self.estimate(instructions).min(span.unwrap_or(u64::MAX)),
        };
        let mut untraced = span.map_or(0, |span| span - traced);
        // A timestamp that comes with the end of a pause says that this was the long one.
        let is_last_long = self.waiting.last().is_some_and(|last| last.follows_pause);

        let (mut time_left, mut instructions_left) = (traced, instructions);
        let each = traced as f64 / instructions.max(1) as f64;
        let last = self.waiting.len().wrapping_sub(1);
        for (index, next) in self.waiting.iter_mut().enumerate() {
            instructions_left = instructions_left.saturating_sub(next.instructions);
            let after = if index == last { 0 } else { (each * instructions_left as f64) as u64 };
            let time = time_left.saturating_sub(after);
            let mut cost = Cost { time, instructions: next.instructions, untraced: 0 };
            if next.follows_pause {
                cost.untraced = if is_last_long && pauses > 1 { 0 } else { untraced / pauses };
                pauses -= 1;
            }
            (time_left, untraced) = (time_left - time, untraced - cost.untraced);
            self.now = self.now.saturating_add(time + cost.untraced);
            next.time = self.now;
            pass(next, cost);
        }
        self.waiting.clear();
    }

    fn estimate(&self, instructions: u64) -> u64 {
        let [time, count] = if self.measured.contains(&0) { FIRST_SPEED } else { self.measured };
        (instructions as f64 * time as f64 / count as f64) as u64
    }
}
