//! Gives the queues their turns in order of time, up to each of the other records.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use adit_perfdata::{Comm, Entry, Header, Kind, Raw, Record, Task};
use adit_pt::{Fault, Tracer};

use super::history::Ruler;
use super::lane::{Lane, Pause};
use super::pool::Pool;
use super::queue::Queue;
use super::sampler::Sampler;
use super::{Synthesized, TRUNCATED, Trace, TraceError};

/// perf's number for lost data in a trace of BTS.
const BTS_LOST: u32 = 9;

pub(crate) struct Merge {
    trace: Arc<Trace>,
    pool: Pool,
    lanes: Vec<Lane>,
    /// The time of each lane that has more to come.
    turns: BinaryHeap<Reverse<(u64, usize)>>,
    ruler: Ruler,
    sampler: Sampler,
    /// How many stretches have begun.
    stretches: u64,
    /// How many bytes the trace has, and how many its recording.
    sizes: (u64, u64),
}

impl Merge {
    pub(super) fn new(trace: Trace, queues: Vec<Queue>, total: u64) -> Self {
        let (trace, sizes) = (Arc::new(trace), (queues.iter().map(Queue::len).sum(), total));
        let lane = |(queue, number): (&Queue, u32)| Lane::new(&trace, number, queue.owner.cpu);
        let lanes = Vec::from_iter(queues.iter().zip(0..).map(lane));
        let pool = Pool::new(&trace, queues);
        let first = |queue| Some(Reverse((pool.start(queue)?.time, queue)));
        let turns = (0..lanes.len()).filter_map(first).collect();
        let (ruler, sampler) = (trace.setup.ruler, Sampler::new(Arc::clone(&trace)));
        Self { trace, pool, lanes, turns, ruler, sampler, stretches: 0, sizes }
    }

    pub(crate) fn header(&self) -> &Arc<Header> {
        &self.trace.header
    }

    pub(crate) fn errors(&self) -> u64 {
        self.sampler.errors
    }

    /// How far it has come, as a number of the recording's bytes.
    pub(crate) fn progress(&self) -> u64 {
        let (trace, recording) = self.sizes;
        (u128::from(self.pool.progress) * u128::from(recording) / u128::from(trace.max(1))) as u64
    }

    /// Adds to `out` all that comes before a record, or before the end. If `out` fills up first,
    /// this returns false and is to be called for the same record again.
    pub(crate) fn run(&mut self, before: Option<(&Entry, Raw<'_>)>, out: &mut Synthesized) -> bool {
        let now = before.map(|(entry, _)| self.ruler.time_of(entry));
        let is_due = |time: u64| now.is_none_or(|now| time < now);
        while let Some(&Reverse((_, queue))) = self.turns.peek().filter(|next| is_due(next.0.0)) {
            if out.is_full() {
                return false;
            }
            self.turns.pop();
            let rival = self.turns.peek().map_or(u64::MAX, |next| next.0.0);
            let limit = now.map_or(rival, |now| rival.min(now - 1));
            let time = self.give_turn(queue, limit, out);
            self.turns.extend(time.map(|time| Reverse((time, queue))));
        }
        if let Some(((entry, raw), now)) = before.zip(now) {
            self.ruler.now = now;
            if matches!(entry.kind, Kind::AUX | Kind::COMM | Kind::FORK) {
                self.note(raw, out);
            }
        }
        true
    }

    /// The detail with the stacks that the trace gives a recorded sample, if any.
    pub(crate) fn add_stacks(&mut self, raw: Raw<'_>, out: &mut Synthesized) -> Option<u32> {
        self.sampler.add_stacks(raw, out)
    }

    /// Runs a queue up to the time `limit`, and tells when it goes on.
    fn give_turn(&mut self, queue: usize, limit: u64, out: &mut Synthesized) -> Option<u64> {
        let lane = &mut self.lanes[queue];
        loop {
            if let Pause::Until(time) = lane.run(limit, &mut self.sampler, out) {
                return Some(time);
            }
            self.pool.give_back(lane.take_steps());
            let start = self.pool.start(queue)?;
            // A piece that goes on from another does so at that one's time.
            if start.time > limit && (start.is_first || !self.trace.setup.is_timed) {
                return Some(start.time);
            }
            self.stretches += u64::from(start.is_first);
            lane.load(self.pool.take(queue)?, start.is_first.then_some(self.stretches));
        }
    }

    fn note(&mut self, raw: Raw<'_>, out: &mut Synthesized) {
        match raw.record() {
            Ok(Record::Aux { flags, .. }) if flags & TRUNCATED != 0 => {
                let code = match self.trace.setup.settings.tracer {
                    Tracer::Pt => Fault::Lost.code(),
                    Tracer::Bts => BTS_LOST,
                };
                let (origin, text) = (raw.origin(), Fault::Lost.to_string());
                let (time, cpu, pid, tid) = (origin.time, origin.cpu, origin.pid, origin.tid);
                self.sampler.fail(
                    Fault::Lost,
                    TraceError { time, cpu, pid, tid, ip: 0, code, text },
                    out,
                );
            }
            Ok(Record::Comm(Comm { tid, is_exec: true, .. })) => self.sampler.exec(tid),
            Ok(Record::Fork(Task { tid, is_synthetic: false, .. })) => self.sampler.fork(tid),
            _ => {}
        }
    }
}
