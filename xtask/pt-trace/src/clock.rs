//! The clocks of the simulated machine. Its TSC runs at 2.016 GHz, from a crystal of 24 MHz.

/// TSC ticks for each tick of the crystal (CTC), as CPUID gives them: numerator and denominator.
pub(crate) const CTC_RATIO: (u64, u64) = (168, 2);
/// A core that runs at this multiple of the bus clock has one cycle for each TSC tick.
pub(crate) const NOMINAL_RATIO: u8 = 20;
/// An MTC packet is due when this bit of the CTC changes.
pub(crate) const MTC_PERIOD: u32 = 3;

/// perf's time is `ZERO + (tsc * MULTIPLIER >> SHIFT)`.
pub(crate) const SHIFT: u64 = 31;
pub(crate) const MULTIPLIER: u64 = 1_065_220_063;
pub(crate) const ZERO: u64 = -7_000_000_000_i64 as u64;

const TICKS_PER_CTC: u64 = CTC_RATIO.0 / CTC_RATIO.1;
/// A cycle is no whole number of ticks, so time is kept in this many parts of one.
const PARTS: u64 = 1 << 10;

/// A moment, on all CPUs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Time(u64);

impl Time {
    /// When a recording begins.
    pub(crate) const START: Self = Self(2_030_112_000_000 * PARTS);

    pub(crate) fn tsc(self) -> u64 {
        self.0 / PARTS
    }

    /// The crystal's count, and the TSC ticks since it changed.
    pub(crate) fn ctc(self) -> (u64, u64) {
        (self.tsc() / TICKS_PER_CTC, self.tsc() % TICKS_PER_CTC)
    }

    pub(crate) fn nanoseconds(self) -> u64 {
        ZERO.wrapping_add(((u128::from(self.tsc()) * u128::from(MULTIPLIER)) >> SHIFT) as u64)
    }

    /// The first later moment at which an MTC packet is due.
    pub(crate) fn next_mtc(self) -> Self {
        Self((self.0 + 1).next_multiple_of((TICKS_PER_CTC << MTC_PERIOD) * PARTS))
    }

    pub(crate) fn after(self, cycles: u64, speed: Speed) -> Self {
        Self(self.0 + cycles * speed.cycle)
    }

    pub(crate) fn cycles_since(self, earlier: Self, speed: Speed) -> u64 {
        self.0.saturating_sub(earlier.0) / speed.cycle
    }
}

/// How fast a core runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Speed {
    /// To the bus clock.
    pub(crate) ratio: u8,
    cycle: u64,
}

impl Speed {
    pub(crate) const NOMINAL: Self = Self::new(NOMINAL_RATIO);

    pub(crate) const fn new(ratio: u8) -> Self {
        Self { ratio, cycle: PARTS * NOMINAL_RATIO as u64 / ratio as u64 }
    }
}
