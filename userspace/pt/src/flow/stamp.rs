//! Dates what is reported.
//!
//! A timestamp is before the next packet, but the direct branches on the way to that packet's
//! instruction may be before the timestamp. So it takes effect only once that is reached.

use crate::clock::Clock;
use crate::{Config, Moment};

pub(super) struct Stamp {
    pub(super) moment: Moment,
    /// The timestamp in effect, and how many instructions had run when it was read.
    settled: (u64, u64),
    /// The latter for the clock's latest.
    read_at: u64,
    is_pending: bool,
    /// Cycles that are made of the time are as right at one instruction as at any other.
    always_has_ipc: bool,
}

impl Stamp {
    pub(super) fn new(config: &Config) -> Self {
        let always_has_ipc = !config.has_cycles;
        let moment = Moment { has_ipc: always_has_ipc, ..Moment::default() };
        Self { moment, settled: (0, 0), read_at: 0, is_pending: false, always_has_ipc }
    }

    /// Says that the clock has been set.
    #[inline]
    pub(super) fn note_timestamp(&mut self) {
        (self.read_at, self.is_pending) = (self.moment.instructions, true);
    }

    /// Whether [`settle`](Self::settle) would change anything.
    #[inline(always)]
    pub(super) fn is_behind(&self, clock: &Clock) -> bool {
        self.is_pending | clock.has_new_cycles
    }

    /// Says that the instruction of the last packet has been reached.
    #[inline(always)]
    pub(super) fn settle(&mut self, clock: &mut Clock) {
        if self.is_behind(clock) {
            self.settle_at(clock.now, clock);
        }
    }

    /// The same, with a `time` that may be a little before the clock's.
    pub(super) fn settle_at(&mut self, time: u64, clock: &mut Clock) {
        (self.settled, self.is_pending) = ((time, self.read_at), time != clock.now);
        self.moment.time = self.moment.time.max(time);
        if std::mem::take(&mut clock.has_new_cycles) {
            (self.moment.cycles, self.moment.has_ipc) = (clock.cycles, true);
        }
    }

    /// Moves the time on from the timestamp, by the instructions that have run since.
    #[cold]
    pub(super) fn estimate(&mut self, clock: &Clock) {
        let (time, instructions) = self.settled;
        let since = clock.estimate(self.moment.instructions - instructions);
        self.moment.time = time.saturating_add(since);
    }

    /// The moment, for branches at which no cycles were counted.
    #[inline(always)]
    pub(super) fn plain(&self) -> Moment {
        Moment { has_ipc: self.always_has_ipc, ..self.moment }
    }

    /// The moment, for a branch.
    #[inline(always)]
    pub(super) fn take(&mut self) -> Moment {
        let plain = self.plain();
        std::mem::replace(&mut self.moment, plain)
    }
}
