//! Runs a thread's instructions, with all that comes between them.

use super::Machine;
use crate::Timing;
use crate::code::Exit;
use crate::ring::Span;
use crate::run::{Position, Slice};
use crate::sideband::What;

/// What comes between two instructions, at random.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Surprise {
    Interrupt,
    Preemption,
    Snapshot,
    Sample,
    Recovery,
}

impl Machine<'_> {
    pub(super) fn run_slice(&mut self, slice: &Slice) {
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
        let has_tsc = self.options.timing >= Timing::Tsc;
        let (window, ring) = (usize::from(self.options.window), self.ring());
        ring.snapshots += 1;
        let len = if ring.snapshots % 4 == 0 { window.min(ring.since_psb() - 1) } else { window };
        // Without a TSC, perf finds an overlap by the bytes, and takes a record's padding for some.
        // So a snapshot has whole words, and until the ring is full that would cut off its first PSB.
        if !has_tsc && ring.len() < window {
            return;
        }
        let len = if has_tsc { len } else { len & !7 };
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

    pub(super) fn plan_all(&mut self) {
        self.next_overflow = self.due(self.options.overflows);
        for surprise in
            [Surprise::Interrupt, Surprise::Preemption, Surprise::Snapshot, Surprise::Sample]
        {
            self.plan(surprise);
        }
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
}
