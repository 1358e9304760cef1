//! Replays a run on simulated CPUs: gives it times, schedules it, and interrupts it.
//!
//! One thread is replayed at a time, but each CPU and thread has its own clock, so in the recording
//! they run side by side.

use fastrand::Rng;

use crate::clock::{Speed, Time};
use crate::code::Exit;
use crate::ring::{Ring, Span};
use crate::run::{Action, Position, Slice};
use crate::sideband::{Note, What};
use crate::{Options, Run, Timing, Trace};

/// The recorder copies a ring once it has this much that is new.
const WATERMARK: usize = 64 << 10;

impl Run {
    /// What a machine would have recorded of it. The same options give the same bytes.
    pub fn trace<'a>(&'a self, options: &'a Options) -> Trace<'a> {
        let mut machine = Machine::new(self, options);
        for first in (0..options.repeat).map(|round| round * self.leaders.len()) {
            machine.ready[first] = machine.now;
            for (thread, action) in &self.history {
                machine.act(first + thread, action);
            }
        }
        machine.finish()
    }
}

/// What comes between two instructions, at random.
#[derive(Clone, Copy, PartialEq)]
enum Surprise {
    Interrupt,
    Preemption,
    Snapshot,
    Sample,
    Recovery,
}

struct Machine<'a> {
    trace: Trace<'a>,
    run: &'a Run,
    options: &'a Options,
    random: Rng,
    /// When each CPU is free, and when each thread is ready to run.
    free: Vec<Time>,
    ready: Vec<Time>,
    /// The thread that is being replayed, and where.
    thread: usize,
    cpu: usize,
    is_on_cpu: bool,
    speed: Speed,
    now: Time,
    /// Where its span began. It has none in the kernel, or while packets are lost.
    since: Option<Position>,
    instructions: u64,
    /// The count of instructions at which each is due, with the soonest last.
    surprises: Vec<(u64, Surprise)>,
    next_overflow: u64,
}

impl<'a> Machine<'a> {
    fn new(run: &'a Run, options: &'a Options) -> Self {
        let threads = run.leaders.len() * options.repeat;
        let rings = options.cpus.map_or(threads, |cpus| cpus as usize);
        let rings = Vec::from_iter((0..rings).map(|_| Ring::new(options)));
        let mut machine = Self {
            free: vec![Time::START; rings.len()],
            ready: vec![Time::START; threads],
            trace: Trace { run, options, rings, notes: Vec::new() },
            run,
            options,
            random: Rng::with_seed(options.seed),
            thread: 0,
            cpu: 0,
            is_on_cpu: false,
            speed: Speed::NOMINAL,
            now: Time::START,
            since: None,
            instructions: 0,
            surprises: Vec::new(),
            next_overflow: 0,
        };
        machine.next_overflow = machine.due(options.overflows);
        for surprise in
            [Surprise::Interrupt, Surprise::Preemption, Surprise::Snapshot, Surprise::Sample]
        {
            machine.plan(surprise);
        }
        machine
    }

    fn act(&mut self, thread: usize, action: &'a Action) {
        if thread != self.thread {
            self.switch_out(false);
            self.thread = thread;
        }
        self.switch_in();
        match action {
            Action::Run(slice) => self.run_slice(slice),
            Action::Exec { name } => self.change_memory(What::Exec(name)),
            Action::Map(mapping) => self.change_memory(What::Map(mapping)),
            Action::Start(child) => {
                let child = thread - thread % self.run.leaders.len() + child;
                self.note(What::Start(child));
                self.ready[child] = self.now;
            }
            Action::Exit => {
                self.stop_tracer();
                self.note(What::Exit);
                self.vacate();
            }
        }
    }

    /// The change comes after all that the process has done, and before all that it has yet to do.
    fn change_memory(&mut self, what: What<'a>) {
        let leader = self.trace.leader(self.thread);
        let process =
            Vec::from_iter((0..self.ready.len()).filter(|it| self.trace.leader(*it) == leader));
        let latest = process.iter().map(|thread| self.ready[*thread]).max().unwrap_or_default();
        if latest > self.now {
            self.switch_out(false);
            self.ready[self.thread] = latest;
            self.switch_in();
        }
        self.note(what);
        process.iter().for_each(|thread| self.ready[*thread] = self.now);
        // Without MTC packets, only a switch tells a decoder that what follows is later.
        if self.options.timing < Timing::Mtc {
            self.switch_out(false);
        }
    }

    fn run_slice(&mut self, slice: &Slice) {
        let run = self.run;
        let mut is_in_kernel = true;
        for step in slice.steps.clone() {
            let block = run.block(step);
            if std::mem::take(&mut is_in_kernel) {
                self.enter(Position::before(step), slice.bits);
            }
            let len = block.addresses.len();
            self.instructions += len as u64;
            self.now = self.now.after(1 + self.random.u64(..=len as u64), self.speed);
            let is_surprised =
                self.surprises.last().is_some_and(|(due, _)| *due < self.instructions);
            if is_surprised || self.ring().tracer.is_psb_due() {
                let at = Position { step, instruction: self.random.usize(..len) };
                if is_surprised { self.surprise(at, slice.bits) } else { self.psb(at) }
            }
            let (now, end) = (self.now, Position::before(step + 1));
            match run.after(step, slice).filter(|_| block.exit != Exit::Far) {
                Some(next) => self.ring().tracer.branch(block, next, now),
                None => {
                    self.leave(end, None);
                    is_in_kernel = true;
                }
            }
            // Only after a branch with a packet is it plain how far a decoder should get.
            let has_packet = matches!(
                block.exit,
                Exit::Conditional(_) | Exit::IndirectJump | Exit::IndirectCall | Exit::Return
            );
            if self.instructions >= self.next_overflow && has_packet && self.since.is_some() {
                self.end_span(end);
                self.ring().tracer.overflow();
                self.plan(Surprise::Recovery);
                self.next_overflow = self.due(self.options.overflows);
            }
        }
        if !is_in_kernel {
            self.leave(Position::before(slice.steps.end), slice.next);
        }
    }

    fn surprise(&mut self, at: Position, bits: u32) {
        let Some((_, surprise)) = self.surprises.pop() else { return };
        let (ip, now) = (self.ip(at), self.now);
        if surprise == Surprise::Recovery {
            self.since = Some(at);
            return self.ring().tracer.recover(Some(ip), now);
        }
        self.plan(surprise);
        self.leave(at, Some(ip));
        match surprise {
            Surprise::Preemption => self.switch_out(true),
            Surprise::Snapshot => self.snapshot(),
            Surprise::Sample => {
                let len = usize::from(self.options.window).min(self.ring().len()) & !7;
                let bytes = self.ring().keep_last(len);
                self.note(What::Sample { ip, bytes });
            }
            Surprise::Interrupt | Surprise::Recovery => {}
        }
        self.switch_in();
        self.enter(at, bits);
    }

    fn snapshot(&mut self) {
        let (window, ring) = (usize::from(self.options.window), self.ring());
        ring.snapshots += 1;
        let len = if ring.snapshots % 4 == 0 { window.min(ring.since_psb() - 1) } else { window };
        let bytes = ring.keep_last(len);
        self.note(What::Copied(bytes));
    }

    fn psb(&mut self, at: Position) {
        let (ip, now) = (self.ip(at), self.now);
        self.end_span(at);
        self.ring().psb(Some(ip), now);
        self.since = Some(at);
    }

    fn enter(&mut self, at: Position, bits: u32) {
        self.work_in_kernel();
        let (ip, now) = (self.ip(at), self.now);
        if self.ring().tracer.is_psb_due() {
            self.ring().psb(None, now);
        }
        self.ring().tracer.enter(ip, bits, now);
        self.since = Some(at);
    }

    fn leave(&mut self, at: Position, interrupted: Option<u64>) {
        let now = self.now;
        if self.since.is_some() {
            self.end_span(at);
            self.ring().tracer.leave(interrupted, now);
        } else {
            self.surprises.retain(|(_, surprise)| *surprise != Surprise::Recovery);
            self.ring().tracer.recover(None, now);
        }
        self.work_in_kernel();
    }

    fn end_span(&mut self, at: Position) {
        let (thread, is_kept) = (self.thread, self.options.is_full());
        let span = self.since.take().map(|since| Span { thread, between: since..at, is_kept });
        self.ring().spans.extend(span);
    }

    fn switch_in(&mut self) {
        if std::mem::replace(&mut self.is_on_cpu, true) {
            return;
        }
        let thread = self.thread;
        self.cpu =
            if self.options.cpus.is_some() { self.random.usize(..self.free.len()) } else { thread };
        self.now = self.ready[thread].max(self.free[self.cpu]);
        self.speed = Speed::new(self.random.u8(16..=36));
        self.work_in_kernel();
        self.note(What::SwitchIn);
        if self.ring().thread.replace(thread) != Some(thread) {
            self.note(What::TraceStart);
        }
        let (speed, now, ring) = (self.speed, self.now, self.ring());
        ring.tracer.start(speed, now);
        if ring.tracer.is_psb_due() {
            ring.psb(None, now);
        }
    }

    fn switch_out(&mut self, is_preempted: bool) {
        if self.is_on_cpu {
            self.stop_tracer();
            self.note(What::SwitchOut { is_preempted });
            self.vacate();
        }
    }

    fn stop_tracer(&mut self) {
        if !self.options.is_full() {
            return;
        }
        let (len, ring) = (self.ring().len(), self.ring());
        let (announced, copied) = (std::mem::replace(&mut ring.announced, len), ring.copied);
        self.note(What::Written(announced..len));
        if len - copied >= WATERMARK {
            self.ring().copied = len;
            self.note(What::Copied(copied..len));
        }
    }

    fn vacate(&mut self) {
        (self.free[self.cpu], self.ready[self.thread]) = (self.now, self.now);
        self.is_on_cpu = false;
    }

    fn finish(mut self) -> Trace<'a> {
        self.switch_out(false);
        self.now = self.free.iter().copied().max().unwrap_or_default();
        for cpu in 0..self.free.len() {
            self.cpu = cpu;
            let (options, ring) = (self.options, self.ring());
            let Some(thread) = ring.thread else { continue };
            let rest = match options.snapshots {
                Some(_) => ring.keep_last(options.window.into()),
                None if options.is_full() => ring.copied..ring.len(),
                None => continue,
            };
            self.thread = thread;
            self.note(What::Copied(rest));
        }
        self.trace.notes.sort_by_key(|note| note.time);
        self.trace
    }

    /// Time passes on both sides, so that a decoder's clock tells what came before and after it.
    fn note(&mut self, what: What<'a>) {
        self.work_in_kernel();
        self.trace.notes.push(Note { time: self.now, thread: self.thread, ring: self.cpu, what });
        self.work_in_kernel();
    }

    fn work_in_kernel(&mut self) {
        self.now = self.now.after(self.random.u64(1300..2600), self.speed);
    }

    fn plan(&mut self, surprise: Surprise) {
        let due = self.due(match surprise {
            Surprise::Interrupt => self.options.interrupts,
            Surprise::Preemption => Some(self.options.preemptions),
            Surprise::Snapshot => self.options.snapshots,
            Surprise::Sample => self.options.aux_samples,
            Surprise::Recovery => Some(300),
        });
        let place = self.surprises.partition_point(|(other, _)| *other > due);
        self.surprises.insert(place, (due, surprise));
    }

    fn due(&mut self, period: Option<u64>) -> u64 {
        let wait = period.map_or(u64::MAX, |mean| self.random.u64(..=mean.saturating_mul(2)));
        self.instructions.saturating_add(wait)
    }

    fn ip(&self, at: Position) -> u64 {
        self.run.block(at.step).addresses[at.instruction]
    }

    fn ring(&mut self) -> &mut Ring<'a> {
        &mut self.trace.rings[self.cpu]
    }
}
