//! Tells the time from timing packets.
//!
//! ```text
//! TSC+TMA          MTC          MTC          MTC         the crystal: regular, and coarse
//!    ├──────────────┼────────────┼────────────┼──
//!       CYC  CYC   CYC    CYC   CYC  CYC CYC CYC         the core: fine, at a changing rate
//! ```
//!
//! A TSC gives the time, and its TMA ties that to the crystal, whose ticks the MTCs count. Cycles
//! fill the gaps, at the rate that the gap turns out to have had, or else at the one that the last
//! CBR gave. The sums are rounded as perf rounds them, so that both give the same times.

use crate::{Config, Packet, Packets};

/// A gap whose cycles are slower than the CBR says by more than this had a pause in it.
const MAX_SLOWDOWN: f64 = 1.25;

#[derive(Clone, Debug)]
pub(crate) struct Clock {
    config: Config,
    /// The latest time, which never goes back. 0 before the first TSC.
    pub(crate) now: u64,
    /// What the last TSC said, or before the first, a time near it.
    pub(crate) tsc: u64,
    crystal: Option<Crystal>,
    pub(crate) cbr: u16,
    /// The time that cycles are counted from, and how many have passed since.
    anchor: (u64, u64),
    /// The ticks that a cycle of this gap takes.
    measured_rate: Option<f64>,
    /// Whether code is being traced, so that cycles count.
    is_running: bool,
    /// How many have, and whether they were counted by the last timing packet.
    pub(crate) cycles: u64,
    pub(crate) has_new_cycles: bool,
    /// Without CYCs they are made of the time: this is a time, and the count at it.
    origin: (u64, u64),
    /// Whether the last packet, padding aside, was a CYC. It then dates this one.
    pub(crate) follows_cycles: bool,
}

/// The crystal's counter.
#[derive(Clone, Copy, Debug)]
struct Crystal {
    /// The time of the last MTC before the TMA, and the ticks since.
    base: u64,
    ticks: u64,
    /// What the last MTC said, and which bits of that are known: a TMA may lack the top ones.
    mtc: u8,
    known: u8,
}

impl Clock {
    pub(crate) fn new(config: Config, reference: u64) -> Self {
        Self {
            config: Config { mtc_period: config.mtc_period.min(15), ..config },
            now: 0,
            tsc: reference,
            crystal: None,
            cbr: 0,
            anchor: (0, 0),
            measured_rate: None,
            is_running: false,
            cycles: 0,
            has_new_cycles: false,
            origin: (0, 0),
            follows_cycles: false,
        }
    }

    /// Takes any packet, with those that are `ahead`. Returns whether it is a timestamp.
    #[inline]
    pub(crate) fn take(&mut self, packet: &Packet, ahead: &Packets<'_>) -> bool {
        let is_timestamp = match *packet {
            Packet::Pad => return false,
            Packet::Cyc(count) => self.count(count),
            Packet::Mtc(mtc) => self.tick(mtc, ahead),
            Packet::Tsc(low) => self.set(low),
            Packet::Tma { ctc, fast } => self.align(ctc, fast),
            Packet::Cbr(cbr) => self.change_frequency(cbr),
            Packet::TraceStop => self.lose_crystal(),
            _ => false,
        };
        self.follows_cycles = matches!(packet, Packet::Cyc(_));
        is_timestamp
    }

    /// Says whether code is being traced.
    pub(crate) fn run(&mut self, is_running: bool) {
        if is_running && !self.is_running {
            self.origin = (self.now, self.cycles);
        }
        self.is_running = is_running;
    }

    /// Counts cycles from here.
    pub(crate) fn restart_cycles(&mut self) {
        (self.cycles, self.has_new_cycles, self.origin) = (0, false, (self.now, 0));
    }

    /// Ignores MTCs until the next TMA, since some may have been missed.
    pub(crate) fn lose_crystal(&mut self) -> bool {
        self.crystal = None;
        false
    }

    /// The ticks that some `instructions` are taken to need, at two cycles each.
    pub(crate) fn estimate(&self, instructions: u64) -> u64 {
        match (u64::from(self.config.max_non_turbo_ratio), u64::from(self.cbr as u8)) {
            (0, _) | (_, 0) => instructions * 2,
            (nominal, cbr) => instructions * 2 * nominal / cbr,
        }
    }

    fn set(&mut self, low: u64) -> bool {
        self.tsc = widen(low, self.tsc);
        (self.now, self.crystal) = (self.now.max(self.tsc), None);
        if self.follows_cycles {
            (self.anchor, self.measured_rate) = ((self.now, 0), None);
        }
        true
    }

    fn align(&mut self, ctc: u16, fast: u16) -> bool {
        let period = self.config.mtc_period;
        self.crystal = self.to_tsc((ctc & ((1 << period) - 1)).into()).map(|since| Crystal {
            base: self.tsc.wrapping_sub(fast.into()).wrapping_sub(since),
            ticks: 0,
            mtc: (ctc >> period) as u8,
            known: (u16::MAX >> period) as u8,
        });
        self.crystal.is_some().then(|| self.derive_cycles());
        false
    }

    fn tick(&mut self, mtc: u8, ahead: &Packets<'_>) -> bool {
        let Some(time) = self.time_of(mtc) else { return false };
        self.now = self.now.max(time);
        self.derive_cycles();
        if self.follows_cycles {
            (self.anchor, self.measured_rate) =
                ((self.now, 0), self.clone().measure(ahead.clone()));
        }
        true
    }

    /// Moves the crystal on to an MTC.
    fn time_of(&mut self, mtc: u8) -> Option<u64> {
        let Crystal { base, ticks, mtc: last, known } = self.crystal?;
        let periods = u64::from(mtc.wrapping_sub(last).wrapping_sub(1) & known) + 1;
        let ticks = ticks.wrapping_add(periods << self.config.mtc_period);
        self.crystal = Some(Crystal { base, ticks, mtc, known: u8::MAX });
        Some(base.wrapping_add(self.to_tsc(ticks)?))
    }

    /// The rate of the cycles from here to the next MTC that they date, if they run throughout.
    fn measure(mut self, ahead: Packets<'_>) -> Option<f64> {
        use Packet::*;
        let (mut cycles, mut is_dated) = (0u64, false);
        for packet in ahead.map(|(_, packet)| packet).filter(|it| *it != Ok(Pad)) {
            match packet.ok()? {
                Cyc(count) => cycles = cycles.wrapping_add(count),
                Cbr(cbr) => self.cbr = cbr,
                Mtc(mtc) => {
                    let ticks = self.time_of(mtc)?.checked_sub(self.now)?;
                    if is_dated {
                        let rate = (cycles > 0).then(|| ticks as f64 / cycles as f64)?;
                        let had_pause = self.rate().is_some_and(|it| rate / it > MAX_SLOWDOWN);
                        return (!had_pause).then_some(rate);
                    }
                }
                Tsc(_) | Tma { .. } | Disable(_) | TraceStop | Overflow => return None,
                ExStop { .. } | Mwait(_) | Pwre(_) | Pwrx(_) => return None,
                _ => {}
            }
            is_dated = matches!(packet, Ok(Cyc(_)));
        }
        None
    }

    #[inline]
    fn count(&mut self, count: u64) -> bool {
        self.anchor.1 = self.anchor.1.wrapping_add(count);
        self.cycles = self.cycles.saturating_add(if self.is_running { count } else { 0 });
        self.has_new_cycles = true;
        let (since @ 1.., cycles) = self.anchor else { return false };
        let Some(rate) = self.measured_rate.or_else(|| self.rate()) else { return false };
        self.now = self.now.max((since as f64 + cycles as f64 * rate) as u64);
        true
    }

    fn change_frequency(&mut self, cbr: u16) -> bool {
        if cbr as u8 != self.cbr as u8 {
            (self.anchor, self.origin) = ((self.now, 0), (self.now, self.cycles));
        }
        self.cbr = cbr;
        false
    }

    fn derive_cycles(&mut self) {
        let nominal = self.config.max_non_turbo_ratio;
        if self.config.has_cycles {
            return;
        } else if self.is_running && nominal > 0 {
            let ticks = self.now.saturating_sub(self.origin.0) as f64;
            let cycles = ticks * (f64::from(self.cbr as u8) / f64::from(nominal));
            self.cycles = self.cycles.max((cycles + self.origin.1 as f64) as u64);
        }
        self.has_new_cycles = true;
    }

    /// The ticks that a cycle takes, by the last CBR.
    fn rate(&self) -> Option<f64> {
        let cbr = self.cbr as u8;
        (cbr > 0).then(|| f64::from(self.config.max_non_turbo_ratio) / f64::from(cbr))
    }

    fn to_tsc(&self, crystal_ticks: u64) -> Option<u64> {
        let (numerator @ 1.., denominator) = self.config.ctc_ratio else { return None };
        crystal_ticks.wrapping_mul(numerator.into()).checked_div(denominator.into())
    }
}

/// Of the times that end in the 56 bits of `low`, the nearest to `near`.
pub(crate) fn widen(low: u64, near: u64) -> u64 {
    let step = (low.wrapping_sub(near) << 8).cast_signed() >> 8;
    near.checked_add_signed(step).unwrap_or(low)
}
