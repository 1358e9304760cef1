//! Which thread each CPU ran, and what each process had mapped, at any time of a recording.
//!
//! With this, a piece of a trace can be decoded long before the records around it have their turn.

use std::sync::Arc;

use adit_perfdata::{Entry, UNKNOWN};
use adit_pt::Clock;
use foldhash::HashMap;

use super::memory::{Kernel, Memory};
use crate::processes::Space;

/// Gives each record a time that the trace can be compared with. What the trace has for an earlier
/// time comes before the record.
#[derive(Clone, Copy)]
pub(super) struct Ruler {
    /// Without one, the time is the record's number.
    pub(super) clock: Option<Clock>,
    pub(super) now: u64,
}

#[derive(Default)]
pub(super) struct History {
    /// By CPU.
    pub(super) switches: HashMap<u32, Vec<Switch>>,
    /// By process.
    pub(super) spaces: HashMap<u32, Timeline<Arc<Space>>>,
    pub(super) kernels: Timeline<Kernel>,
}

/// A thread gets a CPU. The kernel changes stacks some time between the two records of that.
#[derive(Clone, Copy)]
pub(super) struct Switch {
    pub(super) pid: u32,
    pub(super) tid: u32,
    /// When the thread before it was on its way out.
    pub(super) leaves: u64,
    /// When it surely had the CPU.
    pub(super) arrives: u64,
}

/// Values, each with the time from which it holds.
pub(super) struct Timeline<T>(Vec<(u64, T)>);

impl Ruler {
    /// The time of the next record.
    #[inline]
    pub(super) fn time_of(&self, entry: &Entry) -> u64 {
        match self.clock {
            Some(clock) if entry.has_time() => clock.ticks(entry.time).max(self.now),
            Some(_) => self.now,
            None => self.now + 1,
        }
    }
}

impl History {
    /// Takes note that a thread `has_arrived` on `cpu`, or is about to.
    pub(super) fn switch(&mut self, cpu: u32, (pid, tid): (u32, u32), now: u64, has_arrived: bool) {
        let switches = self.switches.entry(cpu).or_default();
        if let Some(last) = switches.last_mut() {
            last.arrives = last.arrives.min(now);
            if last.tid == tid {
                last.pid = if last.pid == UNKNOWN { pid } else { last.pid };
                return;
            }
        }
        let arrives = if has_arrived { now } else { u64::MAX };
        switches.push(Switch { pid, tid, leaves: now, arrives });
    }

    pub(super) fn switches(&self, cpu: u32) -> &[Switch] {
        self.switches.get(&cpu).map_or(&[], Vec::as_slice)
    }

    /// What a process had at `time`, and when that next changed.
    pub(super) fn memory(&self, pid: u32, time: u64) -> (Memory, u64) {
        let (space, until) = self.spaces.get(&pid).map_or((None, u64::MAX), |own| own.at(time));
        let (kernel, kernel_until) = self.kernels.at(time);
        let memory = Memory { space: space.cloned(), kernel: kernel.cloned().unwrap_or_default() };
        (memory, until.min(kernel_until))
    }
}

impl<T> Timeline<T> {
    pub(super) fn set(&mut self, now: u64, value: T) {
        self.0.pop_if(|(time, _)| *time == now);
        self.0.push((now, value));
    }

    fn at(&self, time: u64) -> (Option<&T>, u64) {
        let (past, future) = self.0.split_at(self.0.partition_point(|&(from, _)| from <= time));
        (past.last().map(|(_, value)| value), future.first().map_or(u64::MAX, |&(from, _)| from))
    }
}

impl<T> Default for Timeline<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}
