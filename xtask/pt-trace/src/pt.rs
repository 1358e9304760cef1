//! Which packets a CPU writes, and when.

use std::collections::VecDeque;

use crate::clock::{MTC_PERIOD, Speed, Time};
use crate::code::{Block, Exit};
use crate::packet::{Ip, Outcomes, Packets};
use crate::tracer::Tracer;
use crate::{Options, Timing};

/// How many calls the CPU remembers, to compress their returns.
const MAX_CALLS: usize = 64;

pub(crate) struct Pt<'a> {
    options: &'a Options,
    out: Packets,
    /// What the next TNT packet has so far, and the time of its first branch.
    outcomes: (Outcomes, Time),
    /// The TIP packets that wait for it.
    deferred: Vec<(u64, Time)>,
    returns: VecDeque<u64>,
    bits: u32,
    speed: Speed,
    /// The length of the trace at which a PSB is due.
    next_psb: usize,
    next_mtc: Time,
    /// How far CYC packets have counted.
    counted: Time,
    is_overflowing: bool,
}

impl<'a> Pt<'a> {
    pub(crate) fn new(options: &'a Options) -> Self {
        Self {
            options,
            out: Packets::default(),
            outcomes: (Outcomes::NONE, Time::START),
            deferred: Vec::new(),
            returns: VecDeque::new(),
            bits: 0,
            speed: Speed::NOMINAL,
            next_psb: 0,
            next_mtc: Time::START,
            counted: Time::START,
            is_overflowing: false,
        }
    }

    fn outcome(&mut self, is_taken: bool, now: Time) {
        let (outcomes, first) = &mut self.outcomes;
        if outcomes.len() == 0 {
            *first = now;
        }
        outcomes.push(is_taken);
        if outcomes.len() == if self.options.long_tnts { Outcomes::LONG } else { Outcomes::SHORT } {
            self.flush();
        }
    }

    fn tip(&mut self, target: u64, may_wait: bool, now: Time) {
        self.deferred.push((target, now));
        if !(may_wait && self.options.deferred_tips && self.outcomes.0.len() > 0) {
            self.flush();
        }
    }

    fn call(&mut self, returns_to: u64) {
        if self.returns.len() == MAX_CALLS {
            self.returns.pop_front();
        }
        self.returns.push_back(returns_to);
    }

    /// Writes the branches that are held back, which every other packet must follow.
    fn flush(&mut self) {
        let (outcomes, first) = self.outcomes;
        if outcomes.len() > 0 {
            self.count_cycles(first);
            self.out.tnt(outcomes);
            self.outcomes.0 = Outcomes::NONE;
        }
        for index in 0..self.deferred.len() {
            let (target, time) = self.deferred[index];
            self.count_cycles(time);
            self.out.ip(Ip::Tip, target);
        }
        self.deferred.clear();
    }

    /// Writes the MTC packets that are due by `now`.
    fn tick(&mut self, now: Time) {
        while self.options.timing >= Timing::Mtc && self.next_mtc <= now {
            self.flush();
            self.count_cycles(self.next_mtc);
            self.out.mtc((self.next_mtc.ctc().0 >> MTC_PERIOD) as u8);
            self.next_mtc = self.next_mtc.next_mtc();
        }
    }

    /// Writes all that comes before a packet of `now`.
    fn catch_up(&mut self, now: Time) {
        self.tick(now);
        self.flush();
    }

    fn count_cycles(&mut self, now: Time) {
        if self.options.timing == Timing::Cyc {
            let cycles = now.cycles_since(self.counted, self.speed);
            if cycles > 0 {
                self.out.cyc(cycles);
                self.counted = self.counted.after(cycles, self.speed);
            }
        }
    }

    fn tell_time(&mut self, now: Time) {
        if self.options.timing >= Timing::Tsc {
            self.count_cycles(now);
            self.out.tsc(now.tsc());
        }
        if self.options.timing >= Timing::Mtc {
            let (ctc, ticks_since) = now.ctc();
            self.out.tma(ctc, ticks_since);
        }
        self.out.cbr(self.speed.ratio);
    }

    /// Forgets what a time without packets makes stale.
    fn restart(&mut self, now: Time) {
        (self.next_mtc, self.counted) = (now.next_mtc(), now);
        self.returns.clear();
    }
}

impl Tracer for Pt<'_> {
    fn bytes(&self) -> &[u8] {
        &self.out.bytes
    }

    fn branch(&mut self, block: &Block, next: u64, now: Time) {
        if self.is_overflowing {
            return;
        }
        self.tick(now);
        match block.exit {
            Exit::Straight | Exit::Jump(_) | Exit::Far => {}
            Exit::Conditional(_) => self.outcome(block.branched(next), now),
            // A call of the next instruction only reads the program counter.
            Exit::Call(target) if target == block.end => {}
            Exit::Call(_) => self.call(block.end),
            Exit::IndirectJump => self.tip(next, true, now),
            Exit::IndirectCall => {
                self.call(block.end);
                self.tip(next, true, now);
            }
            Exit::Return if self.options.noretcomp => self.tip(next, true, now),
            Exit::Return if self.returns.pop_back() == Some(next) => self.outcome(true, now),
            // If this waited, a decoder would take the next outcome for its own.
            Exit::Return => self.tip(next, false, now),
        }
    }

    fn start(&mut self, speed: Speed, now: Time) {
        (self.speed, self.bits) = (speed, 0);
        self.restart(now);
        if !self.is_psb_due() {
            self.out.pad();
            self.tell_time(now);
        }
    }

    fn enter(&mut self, ip: u64, bits: u32, now: Time) {
        self.catch_up(now);
        self.count_cycles(now);
        if std::mem::replace(&mut self.bits, bits) != bits {
            self.out.mode(bits);
        }
        self.out.ip(Ip::Enable, ip);
    }

    fn leave(&mut self, interrupted: Option<u64>, now: Time) {
        self.catch_up(now);
        if let Some(ip) = interrupted {
            self.out.ip(Ip::Fup, ip);
        }
        self.count_cycles(now);
        self.out.disable();
    }

    fn is_psb_due(&self) -> bool {
        self.out.bytes.len() >= self.next_psb && !self.is_overflowing
    }

    fn psb(&mut self, ip: Option<u64>, now: Time) -> usize {
        self.catch_up(now);
        let offset = self.out.bytes.len();
        self.next_psb = offset + (2048 << self.options.psb_period);
        self.returns.clear();
        self.out.psb();
        self.tell_time(now);
        match ip {
            Some(ip) => {
                self.out.outside_transaction();
                self.out.mode(self.bits);
                self.out.ip(Ip::Fup, ip);
            }
            None => self.bits = 0,
        }
        self.out.psb_end();
        offset
    }

    fn overflow(&mut self) {
        self.flush();
        self.is_overflowing = true;
    }

    fn recover(&mut self, ip: Option<u64>, now: Time) {
        self.is_overflowing = false;
        self.restart(now);
        self.out.overflow();
        self.tell_time(now);
        if let Some(ip) = ip {
            self.out.ip(Ip::Fup, ip);
        }
    }
}
