//! Between the processor's time stamp counter and the times of perf's records.

/// The time at `tsc` is `zero + (tsc * multiplier >> shift)`. All of it wraps around, as in the
/// kernel, whose `zero` is often a negative number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the formula covers them")]
pub struct Clock {
    pub shift: u16,
    pub multiplier: u32,
    pub zero: u64,
}

impl Default for Clock {
    /// A tick is a nanosecond.
    fn default() -> Self {
        Self { shift: 0, multiplier: 1, zero: 0 }
    }
}

impl Clock {
    /// The time when the counter was at `tsc`.
    #[inline]
    pub fn time(self, tsc: u64) -> u64 {
        let scaled = (u128::from(tsc) * u128::from(self.multiplier)) >> (self.shift & 63);
        self.zero.wrapping_add(scaled as u64)
    }

    /// The counter at `time`.
    #[inline]
    pub fn ticks(self, time: u64) -> u64 {
        self.ticks_in(time.wrapping_sub(self.zero))
    }

    /// How often it ticks in so many `nanoseconds`.
    #[inline]
    pub fn ticks_in(self, nanoseconds: u64) -> u64 {
        let scaled = u128::from(nanoseconds) << (self.shift & 63);
        (scaled / u128::from(self.multiplier.max(1))) as u64
    }
}
