//! Replays a run on simulated CPUs: gives it times, schedules it, and interrupts it.
//!
//! One thread is replayed at a time, but each CPU and thread has its own clock, so in the recording
//! they run side by side.

mod user;

use fastrand::Rng;

use self::user::Surprise;
use crate::clock::{Speed, Time};
use crate::ring::Ring;
use crate::run::{Action, Position};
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
        machine.plan_all();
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

    fn ring(&mut self) -> &mut Ring<'a> {
        &mut self.trace.rings[self.cpu]
    }
}
