//! Which instruction is the next to be sampled. Instructions are numbered from 1.
//!
//! Periods of time go by perf's reckoning, so that the samples are perf's: a period is rounded down
//! to a power of two ticks, and between timestamps each instruction takes one tick.

use adit_pt::Clock;

use super::Period;

pub(super) struct Pacer {
    /// The number of that instruction.
    pub(super) due: u64,
    rule: Rule,
}

enum Rule {
    Never,
    Instructions(u64),
    Ticks(Ticks),
}

#[derive(Default)]
struct Ticks {
    period: u64,
    /// What is added to the number of an instruction to give its time.
    bias: u64,
    /// The start of the period that was last sampled.
    sampled: u64,
    /// The instruction after which the flow has been followed without a break, if a new period had
    /// begun by then, and what `sampled` was. A period that begins during a break has no sample.
    unbroken: Option<(u64, u64)>,
}

impl Pacer {
    pub(super) fn new(period: Option<Period>, clock: &Clock) -> Self {
        let in_ticks = |ticks: u64| match ticks.checked_ilog2() {
            Some(bits) => Rule::Ticks(Ticks { period: 1 << bits, ..Ticks::default() }),
            None => Rule::Instructions(1),
        };
        let rule = match period {
            None => Rule::Never,
            Some(Period::Instructions(count)) => Rule::Instructions(count.max(1)),
            Some(Period::Ticks(ticks)) => in_ticks(ticks),
            Some(Period::Nanoseconds(time)) => in_ticks(clock.ticks_in(time)),
        };
        let due = if let Rule::Instructions(count) = rule { count } else { u64::MAX };
        Self { due, rule }
    }

    /// Takes note that the instruction that was due has been dealt with.
    pub(super) fn sampled(&mut self) {
        self.due = match &mut self.rule {
            Rule::Never => u64::MAX,
            Rule::Instructions(count) => self.due.saturating_add(*count),
            Rule::Ticks(ticks) => {
                let start = ticks.start(ticks.time(self.due));
                ticks.sampled = start.max(ticks.sampled.saturating_add(ticks.period));
                ticks.due(self.due)
            }
        };
    }

    /// Takes note that it was `tsc` after the instruction `done`.
    pub(super) fn set_clock(&mut self, tsc: u64, done: u64, is_tracing: bool) {
        if let Rule::Ticks(ticks) = &mut self.rule {
            ticks.bias = tsc.wrapping_sub(done);
        }
        if is_tracing {
            self.resume(done);
        }
    }

    /// Takes note that the flow goes on after the instruction `done`.
    pub(super) fn resume(&mut self, done: u64) {
        if let Rule::Ticks(ticks) = &mut self.rule {
            self.due = ticks.due(done);
        }
    }

    /// Takes note that it has been broken off.
    pub(super) fn pause(&mut self) {
        if let Rule::Ticks(ticks) = &mut self.rule {
            ticks.unbroken = None;
        }
    }
}

impl Ticks {
    fn due(&mut self, done: u64) -> u64 {
        let (now, next) = (self.time(done), self.time(done).saturating_add(1));
        // Of the timestamps before an instruction, only the last counts.
        if let Some((_, sampled)) = self.unbroken.take_if(|(since, _)| *since == done) {
            self.sampled = sampled;
        }
        if self.unbroken.is_none() && self.start(next) > self.sampled {
            (self.sampled, self.unbroken) = (self.start(next), Some((done, self.sampled)));
        }
        let now = if self.unbroken.is_some() { now } else { next };
        done.saturating_add(self.sampled.saturating_add(self.period).saturating_sub(now).max(1))
    }

    fn time(&self, instruction: u64) -> u64 {
        instruction.wrapping_add(self.bias)
    }

    fn start(&self, time: u64) -> u64 {
        time & !(self.period - 1)
    }
}
