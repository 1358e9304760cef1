//! The samples that are of neither branches nor instructions, and errors.

use adit_pt::{Event, Flags, Moment};

use super::Lane;
use crate::trace::sampler::Sampler;
use crate::trace::{Payload, Synthesized, TraceError, Traced};

impl Lane {
    pub(super) fn event(
        &mut self,
        event: Event,
        at: &Moment,
        sampler: &mut Sampler,
        out: &mut Synthesized,
    ) {
        let (done, stack) = (self.base.instructions + at.instructions, (self.stack, self.stretch));
        let (ip, payload) = match event {
            Event::Time { .. } | Event::Untaken { .. } => return,
            Event::Mode(mode) => return self.mode = mode,
            Event::Resumed { ip } | Event::Stopped { ip } => {
                (self.counts.instructions, self.next) = (done, Some((ip, self.mode)));
                return self.turn(true);
            }
            Event::Error { ip, kind } => {
                if sampler.trace.config.estimates {
                    self.take_estimate(&sampler.trace);
                }
                let Traced { time, cpu, pid, tid, .. } = self.pattern;
                let (code, text) = (kind.code(), kind.to_string());
                sampler.fail(kind, TraceError { time, cpu, pid, tid, ip, code, text }, out);
                return (self.counts.instructions, self.next, self.follows_gap) =
                    (done, None, true);
            }
            Event::Transaction { ip, to, flags } => {
                let (event, sample) =
                    (sampler.trace.events.transactions, self.sample(ip, to, flags, 0, sampler));
                return sampler.add(Traced { event, executed: done, ..sample }, stack, None, out);
            }
            Event::Cbr { payload, .. } if self.cbr.replace(payload as u8) == self.cbr => return,
            Event::Cbr { ip, payload } => (ip, sampler.trace.frequency(payload as u8)),
            Event::Psb { ip, offset } => {
                (ip, Payload::Psb { offset: self.steps.offset + offset as u64 })
            }
            Event::Ptwrite { ip, payload, has_ip } => {
                (ip, Payload::Ptwrite { value: payload, has_ip })
            }
            Event::Mwait { ip, payload } => (ip, Payload::Mwait(payload)),
            Event::PowerEntry { ip, payload } => (ip, Payload::PowerEntry(payload)),
            Event::ExecutionStop { ip, has_ip } => (ip, Payload::ExecutionStop { has_ip }),
            Event::PowerExit { ip, payload } => (ip, Payload::PowerExit(payload)),
        };
        let (event, sample) =
            (sampler.trace.events.of(payload), self.sample(ip, 0, Flags::empty(), 0, sampler));
        sampler.add(Traced { event, executed: done, ..sample }, stack, Some(payload), out);
    }
}
