//! Makes the samples of one queue from its steps.

use std::sync::Arc;

use adit_perfdata::RuntimeAddress;
use adit_pt::{Event, Flags, Mode, Moment};

use super::period::Pacer;
use super::sampler::Sampler;
use super::steps::{Step, Steps, Taken};
use super::{Payload, Synthesized, Trace, TraceError, Traced};

/// Why a lane has stopped.
pub(super) enum Pause {
    /// It goes on at this time, which is later than was allowed.
    Until(u64),
    /// The batch is full.
    Full,
    /// It needs its next piece.
    Spent,
}

/// Instructions and cycles are counted from the start of the queue.
pub(super) struct Lane {
    steps: Steps,
    /// How many of the piece's steps, events and contexts have been taken.
    taken: [usize; 3],
    /// The counts at the start of the piece, and a time that it is not before.
    base: Counts,
    floor: u64,
    /// The time, in the ruler's terms.
    now: u64,
    counts: Counts,
    /// What its next sample has in common with others.
    pattern: Traced,
    stack: usize,
    stretch: u64,
    /// The next instruction and how it is decoded, while the flow is followed.
    next: Option<(u64, Mode)>,
    mode: Mode,
    /// The last instruction that did not branch and yet has a count of cycles of its own.
    counted: u64,
    pacer: Pacer,
    /// The instruction that was last sampled.
    sampled: u64,
    /// The counts when samples of branches, of instructions and of cycles last gave them.
    reported: [Counts; 3],
    cbr: Option<u8>,
    follows_gap: bool,
}

#[derive(Clone, Copy, Default)]
struct Counts {
    instructions: u64,
    cycles: u64,
}

impl Lane {
    pub(super) fn new(trace: &Trace, queue: u32, cpu: u32) -> Self {
        let itrace = &trace.setup.itrace;
        let period = Some(itrace.period).filter(|_| itrace.has_period());
        Self {
            steps: Steps::default(),
            taken: [0; 3],
            base: Counts::default(),
            floor: 0,
            now: 0,
            counts: Counts::default(),
            pattern: Traced { queue, cpu, ..Traced::BLANK },
            stack: 0,
            stretch: 0,
            next: None,
            mode: Mode::default(),
            counted: 0,
            pacer: Pacer::new(period, &trace.setup.settings.clock),
            sampled: 0,
            reported: Default::default(),
            cbr: None,
            follows_gap: true,
        }
    }

    pub(super) fn take_steps(&mut self) -> Steps {
        std::mem::take(&mut self.steps)
    }

    /// Goes on with the `steps` of the next piece, which may begin a `stretch`.
    pub(super) fn load(&mut self, steps: Steps, stretch: Option<u64>) {
        (self.steps, self.taken, self.base, self.floor) = (steps, [0; 3], self.counts, self.now);
        if let Some(stretch) = stretch {
            (self.stretch, self.mode, self.floor) = (stretch, Mode::default(), 0);
            self.follows_gap = true;
            self.turn(false);
        }
    }

    /// Makes the samples up to the time `limit`.
    pub(super) fn run(
        &mut self,
        limit: u64,
        sampler: &mut Sampler,
        out: &mut Synthesized,
    ) -> Pause {
        while let Some(&step) = self.steps.all.get(self.taken[0]) {
            if self.now > limit {
                return Pause::Until(self.now);
            } else if out.is_full() {
                return Pause::Full;
            }
            let done = self.base.instructions + self.steps.done_before(step, self.taken[1]);
            if self.pacer.due <= done {
                self.walk(done, sampler, out);
            }
            self.taken[0] += 1;
            match step {
                Step::Branch(branch) => self.branch(&branch, sampler, out),
                Step::Time { time, cycles, .. } => {
                    self.count_cycles(cycles);
                    self.set_time(time.max(self.floor), &sampler.trace);
                }
                Step::Clock { tsc, .. } => {
                    self.pattern.timestamp = sampler.trace.setup.settings.clock.time(tsc);
                    self.pacer.set_clock(tsc, done, self.next.is_some());
                }
                Step::Untaken { cycles, .. } if self.pacer.due == done + 1 => {
                    self.count_cycles(cycles);
                    self.counted = done + 1;
                }
                Step::Untaken { .. } => {}
                Step::Context { .. } => {
                    let context = &self.steps.contexts[self.taken[2]];
                    (self.pattern.pid, self.pattern.tid) = (context.pid, context.tid);
                    self.stack = sampler.stack_of(context.tid, self.pattern.cpu);
                    self.taken[2] += 1;
                }
                Step::Event => {
                    let (event, at) = self.steps.events[self.taken[1]];
                    self.taken[1] += 1;
                    self.event(event, &at, sampler, out);
                }
            }
        }
        Pause::Spent
    }

    #[inline(always)]
    fn branch(&mut self, branch: &Taken, sampler: &mut Sampler, out: &mut Synthesized) {
        let Taken { from, to, done, flags, len, has_ipc } = *branch;
        self.counts.instructions = self.base.instructions + done;
        if self.pacer.due <= self.counts.instructions && len > 0 {
            let sample = self.sample(from, to, flags, len, sampler);
            self.sample_instruction(sample, has_ipc, sampler, out);
        }
        self.next = Some((to, self.mode));
        if flags.intersects(Flags::TRACE_BEGIN | Flags::TRACE_END) {
            self.turn(!flags.contains(Flags::TRACE_END));
        }
        let depth = sampler.follow(self.stack, self.stretch, branch);
        let wanted = sampler.sampled_branches;
        if (flags.intersects(wanted) || wanted.is_all()) && !sampler.skips() {
            let (instructions, cycles) = self.ipc(0, has_ipc);
            let follows_gap = std::mem::take(&mut self.follows_gap);
            let (event, sample) =
                (sampler.trace.events.branches, self.sample(from, to, flags, len, sampler));
            out.samples.push(Traced { event, depth, instructions, cycles, follows_gap, ..sample });
        }
    }

    /// Samples the instructions that are due, in the straight code up to the instruction `done`.
    #[inline(never)]
    fn walk(&mut self, done: u64, sampler: &mut Sampler, out: &mut Synthesized) {
        let (trace, contexts) =
            (Arc::clone(&sampler.trace), std::mem::take(&mut self.steps.contexts));
        if let Some(((address, mode), context)) = self.next.zip(contexts[..self.taken[2]].last()) {
            let mut code = context.memory.instructions(&trace.objects, address, mode);
            while self.pacer.due <= done
                && let Some(it) = code.next()
            {
                self.counts.instructions += 1;
                self.next = Some((it.address.wrapping_add(it.len.into()), mode));
                if self.pacer.due <= self.counts.instructions {
                    let has_ipc =
                        !trace.config.has_cycles || self.counted == self.counts.instructions;
                    let sample = self.sample(it.address, 0, it.flags, it.len, sampler);
                    self.sample_instruction(sample, has_ipc, sampler, out);
                }
            }
        }
        // The decoder had this code, so it can be lacking only if its file is being written to.
        while self.pacer.due <= done {
            self.pacer.sampled();
        }
        self.steps.contexts = contexts;
    }

    fn sample_instruction(
        &mut self,
        sample: Traced,
        has_ipc: bool,
        sampler: &mut Sampler,
        out: &mut Synthesized,
    ) {
        let (events, stack) = (sampler.trace.events, (self.stack, self.stretch));
        self.pacer.sampled();
        let period = sample.executed - std::mem::replace(&mut self.sampled, sample.executed);
        let (instructions, cycles) = self.ipc(1, has_ipc);
        let event = events.instructions;
        sampler.add(Traced { event, period, instructions, cycles, ..sample }, stack, None, out);
        if let (instructions, cycles @ 1..) = self.ipc(2, has_ipc) {
            let (event, period) = (events.cycles, cycles);
            sampler.add(Traced { event, period, instructions, cycles, ..sample }, stack, None, out);
        }
    }

    fn event(&mut self, event: Event, at: &Moment, sampler: &mut Sampler, out: &mut Synthesized) {
        let (done, stack) = (self.base.instructions + at.instructions, (self.stack, self.stretch));
        let (ip, payload) = match event {
            Event::Time { .. } | Event::Untaken { .. } => return,
            Event::Mode(mode) => return self.mode = mode,
            Event::Resumed { ip } | Event::Stopped { ip } => {
                (self.counts.instructions, self.next) = (done, Some((ip, self.mode)));
                return self.turn(true);
            }
            Event::Error { ip, kind } => {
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

    #[inline(always)]
    fn sample(&self, ip: u64, target: u64, flags: Flags, len: u8, sampler: &Sampler) -> Traced {
        let (mode, executed) = (sampler.mode(ip, target), self.counts.instructions);
        let (ip, target) = (RuntimeAddress(ip), RuntimeAddress(target));
        Traced { ip, target, mode, flags, len, executed, ..self.pattern }
    }

    /// The instructions and cycles since one of the events last gave them, if those are known.
    #[inline(always)]
    fn ipc(&mut self, event: usize, has_ipc: bool) -> (u64, u64) {
        let (Counts { instructions, cycles }, last) = (self.counts, self.reported[event]);
        if !has_ipc || cycles == last.cycles {
            return (0, 0);
        }
        self.reported[event] = self.counts;
        (instructions.wrapping_sub(last.instructions), cycles.wrapping_sub(last.cycles))
    }

    #[inline]
    fn count_cycles(&mut self, in_piece: u64) {
        self.counts.cycles = self.counts.cycles.max(self.base.cycles.saturating_add(in_piece));
    }

    #[inline]
    fn set_time(&mut self, time: u64, trace: &Trace) {
        self.now = time;
        if trace.setup.is_timed {
            self.pattern.time = trace.setup.settings.clock.time(time);
        }
    }

    fn turn(&mut self, is_on: bool) {
        if is_on {
            self.pacer.resume(self.counts.instructions);
        } else {
            self.pacer.pause();
            self.next = None;
        }
    }
}
