//! Follows a queue through the history, to tell whose code is running.
//!
//! Times alone do for a trace of user space. A trace of the kernel goes on through a switch, where
//! its times are too coarse to tell one thread's instructions from the other's. There the thread
//! changes with the branch to the function that changes stacks.

use adit_perfdata::UNKNOWN;
use adit_pt::{Flags, Switches};

use super::Trace;
use super::history::Switch;
use super::memory::Memory;
use super::queue::Owner;

/// A thread, and the code that it can run.
#[derive(Clone)]
pub(super) struct Context {
    pub(super) pid: u32,
    pub(super) tid: u32,
    pub(super) memory: Memory,
}

/// Two functions of the kernel.
#[derive(Clone, Copy)]
pub(super) struct Landmarks {
    /// The one that changes stacks.
    pub(super) switch: u64,
    /// The one that writes the record of a switch, some time before that.
    pub(super) record: u64,
}

pub(super) struct Tracker<'a> {
    trace: &'a Trace,
    thread: (u32, u32),
    /// Those that are still to come.
    switches: &'a [Switch],
    /// `None` if switches go by time.
    landmarks: Option<Landmarks>,
    phase: Phase,
    now: u64,
    /// When the thread's code next changes.
    until: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// Nothing is being traced, so a switch takes effect with its record.
    Off,
    /// The trace has begun, perhaps between the record of a switch and the switch itself.
    Begun,
    /// Each switch in the trace is the next of the records.
    InStep,
}

impl<'a> Tracker<'a> {
    pub(super) fn new(trace: &'a Trace, owner: Owner, now: u64) -> Self {
        let is_fixed = owner.cpu == UNKNOWN
            || owner.tid != UNKNOWN && trace.setup.settings.switches == Switches::Unrecorded
            || owner.is_sampled && !trace.setup.is_timed;
        let switches = if is_fixed { &[] } else { trace.history.switches(owner.cpu) };
        let (past, switches) = switches.split_at(switches.partition_point(|it| it.leaves <= now));
        let own =
            if is_fixed || owner.is_sampled { (owner.pid, owner.tid) } else { (UNKNOWN, UNKNOWN) };
        let thread = past.last().map_or(own, |last| (last.pid, last.tid));
        let landmarks = trace.landmarks.filter(|_| !is_fixed);
        Self { trace, thread, switches, landmarks, phase: Phase::Off, now, until: 0 }
    }

    pub(super) fn context(&mut self) -> Context {
        let (pid, tid) = self.thread;
        let (memory, until) = self.trace.history.memory(pid, self.now);
        self.until = until;
        Context { pid, tid, memory }
    }

    /// Takes note that it is `time`, and tells whether that has changed the context.
    #[inline]
    pub(super) fn advance(&mut self, time: u64) -> bool {
        self.now = self.now.max(time);
        let waits = self.landmarks.is_some() && self.phase != Phase::Off;
        let mut has_changed = self.now >= self.until;
        while let [next, ..] = self.switches
            && self.now >= if waits { next.arrives } else { next.leaves }
        {
            has_changed = self.switch().is_some();
        }
        has_changed
    }

    /// Whether a branch `to` an address is one to [`follow`](Self::follow).
    #[inline(always)]
    pub(super) fn watches(&self, to: u64) -> bool {
        self.landmarks.is_some_and(|it| self.phase != Phase::InStep || to == it.switch || to == 0)
    }

    /// If a branch `to` an address changes threads, a time that it was after.
    pub(super) fn follow(&mut self, to: u64, flags: Flags) -> Option<u64> {
        let Landmarks { switch, record } = self.landmarks?;
        let unasked = Flags::CONDITIONAL | Flags::ASYNC | Flags::INTERRUPT | Flags::TX_ABORT;
        if to == switch && !flags.intersects(unasked) {
            let was_in_step = std::mem::replace(&mut self.phase, Phase::InStep) == Phase::InStep;
            self.switches.first().filter(|next| was_in_step || next.leaves <= self.now)?;
            return self.switch();
        }
        self.phase = match self.phase {
            _ if to == 0 => Phase::Off,
            Phase::Off => Phase::Begun,
            _ if to == record && flags.contains(Flags::CALL) => Phase::InStep,
            phase => phase,
        };
        None
    }

    /// Takes note that the piece begins in traced code. None begins during a switch.
    pub(super) fn resume(&mut self) {
        self.phase = Phase::InStep;
    }

    /// Takes note that a switch may have gone unseen.
    pub(super) fn lose_kernel(&mut self) {
        self.landmarks = None;
    }

    fn switch(&mut self) -> Option<u64> {
        let next = self.switches.split_off_first()?;
        (self.thread, self.now) = ((next.pid, next.tid), self.now.max(next.leaves));
        Some(next.leaves)
    }
}
