//! Takes a trace from its rings: all of it as it comes, or its latest part when asked.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::fd::BorrowedFd;

use adit_perfdata::{IdPlace, TraceChunk};
use adit_pt::{Settings, Tracer, bts};

use super::{Snapshots, Trace};
use crate::Consumer;
use crate::events::Counter;
use crate::kernel::aux_ring::AuxRing;
use crate::kernel::perf_ring::PerfRing;
use crate::record::control::Control;
use crate::record::rings::Mapped;
use crate::record::signal::Listener;

pub(crate) struct Reader {
    /// Complete, now that the rings have told the time.
    pub(crate) settings: Settings,
    rings: Vec<Ring>,
    mode: Mode,
}

enum Mode {
    Whole,
    Snapshots {
        wanted: Snapshots,
        signals: Listener,
        are_any: bool,
    },
    /// Only the kernel reads the rings, for samples.
    Sampled,
}

struct Ring {
    bytes: AuxRing,
    /// That of the counter that it was mapped from.
    place: IdPlace,
    /// The indices of the tracer's counters that write to it.
    counters: Vec<usize>,
    /// Whether it had anything the last time.
    was_busy: bool,
    /// The hash of its last snapshot.
    last: Option<u64>,
}

impl Reader {
    /// Takes the traces of what has been `mapped` for `counters`.
    pub(crate) fn new(trace: Trace, mapped: &mut Mapped, counters: &[Counter]) -> io::Result<Self> {
        let mut members = vec![Vec::new(); mapped.traces.len()];
        for (index, _) in counters.iter().enumerate().filter(|(_, it)| it.event == trace.event) {
            members[mapped.places[index].ring as usize].push(index);
        }
        let rings = mapped.traces.drain(..).zip(members).map(|(bytes, counters)| {
            let place = mapped.places[counters[0]];
            Ring { bytes, place, counters, was_busy: false, last: None }
        });
        let mode = match trace.snapshots {
            Some(wanted) => {
                Mode::Snapshots { wanted, signals: Listener::with_waker()?, are_any: false }
            }
            None if trace.is_sampled => Mode::Sampled,
            None => Mode::Whole,
        };
        let (mut settings, clock) =
            (trace.settings, mapped.rings.first().and_then(PerfRing::clock));
        (settings.clock, settings.has_clock) = (clock.unwrap_or_default(), clock.is_some());
        if settings.tracer == Tracer::Pt {
            settings.ctc_ratio = processor::ctc_ratio();
            if clock.is_none() {
                log::warn!(
                    "the kernel does not keep time by the time stamp counter, so the trace \
                     will have no times\n  only with --per-thread can its threads be told apart"
                );
            }
        }
        Ok(Self { settings, rings: rings.collect(), mode })
    }

    pub(crate) fn waker(&self) -> Option<BorrowedFd<'_>> {
        if let Mode::Snapshots { signals, .. } = &self.mode { signals.waker() } else { None }
    }

    /// Passes on what is due.
    pub(crate) fn drain(
        &mut self,
        consumer: &mut dyn Consumer,
        control: &Control,
        is_last: bool,
    ) -> io::Result<()> {
        let unit = if self.settings.tracer == Tracer::Bts { bts::RECORD } else { 1 };
        match &mut self.mode {
            Mode::Whole => self.rings.iter_mut().try_for_each(|ring| {
                let is_busy = ring.empty(consumer, unit)?;
                // The kernel stops an event whose ring is full, and may do so only after this has
                // made room.
                let may_be_stopped = std::mem::replace(&mut ring.was_busy, is_busy) || is_busy;
                if may_be_stopped { control.switch(&ring.counters, true) } else { Ok(()) }
            }),
            Mode::Snapshots { wanted, signals, are_any } => {
                signals.rearm();
                if signals.is_signalled() || is_last && wanted.at_exit {
                    *are_any = true;
                    self.rings.iter().try_for_each(|ring| control.switch(&ring.counters, false))?;
                    for ring in &mut self.rings {
                        // SAFETY: its counters have just been stopped.
                        unsafe { ring.snapshot(consumer, wanted.size, unit) }?;
                    }
                    self.rings.iter().try_for_each(|ring| control.switch(&ring.counters, true))?;
                } else if is_last && !*are_any {
                    log::warn!("no snapshot was taken: SIGUSR2 asks for one, and -Se for a last");
                }
                Ok(())
            }
            Mode::Sampled => Ok(()),
        }
    }
}

impl Ring {
    /// Returns whether it had anything.
    fn empty(&mut self, consumer: &mut dyn Consumer, unit: usize) -> io::Result<bool> {
        let unread = self.bytes.unread();
        if !unread.is_empty() {
            // SAFETY: they are unread, and the ring is not one that is overwritten.
            let parts = unsafe { self.bytes.bytes(unread.clone(), unit) };
            consumer.trace(self.chunk(unread.start), &parts)?;
            self.bytes.release(unread.end);
        }
        Ok(!unread.is_empty())
    }

    /// Passes on its last `size` bytes, unless they are those of the last time. Nothing says how
    /// often it has gone round since, so it is left to a reader to find what two have in common.
    ///
    /// # Safety
    ///
    /// Its counters must be stopped.
    unsafe fn snapshot(
        &mut self,
        consumer: &mut dyn Consumer,
        size: Option<u64>,
        unit: usize,
    ) -> io::Result<()> {
        let (lap, head) = (self.bytes.size(), self.bytes.unread().end % self.bytes.size());
        // SAFETY: nothing writes to the ring.
        let bytes = |range| unsafe { self.bytes.bytes(range, unit) };
        // It starts out as zeros.
        let has_gone_round = bytes(head..lap)[0].iter().any(|&byte| byte != 0);
        let end = if has_gone_round { head + lap } else { head };
        let start = end.saturating_sub(size.unwrap_or(lap));
        let (parts, mut hasher) = (bytes(start..end), DefaultHasher::new());
        parts.hash(&mut hasher);
        if start < end && self.last != Some(hasher.finish()) {
            consumer.trace(self.chunk(start), &parts)?;
        }
        self.last = Some(hasher.finish());
        Ok(())
    }

    fn chunk(&self, offset: u64) -> TraceChunk {
        let IdPlace { ring, cpu, tid, .. } = self.place;
        TraceChunk { offset, reference: processor::time_stamp(), ring, tid, cpu }
    }
}

#[cfg(target_arch = "x86_64")]
mod processor {
    use std::arch::x86_64::{__cpuid, _rdtsc};

    const TSC_LEAF: u32 = 0x15;

    pub(super) fn time_stamp() -> u64 {
        // SAFETY: every x86-64 processor has the instruction.
        unsafe { _rdtsc() }
    }

    pub(super) fn ctc_ratio() -> (u32, u32) {
        let leaf = (__cpuid(0).eax >= TSC_LEAF).then(|| __cpuid(TSC_LEAF));
        leaf.map_or((0, 0), |leaf| (leaf.ebx, leaf.eax))
    }
}

/// No other processor has these tracers.
#[cfg(not(target_arch = "x86_64"))]
mod processor {
    pub(super) fn time_stamp() -> u64 {
        0
    }

    pub(super) fn ctc_ratio() -> (u32, u32) {
        (0, 0)
    }
}
