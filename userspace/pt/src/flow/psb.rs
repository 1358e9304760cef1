//! The packets from a PSB to its PSBEND, which restate the state, and where pieces meet.
//!
//! A piece goes on through the PSB at its end, and reports it. The next reads that in silence.

use super::{Flow, State};
use crate::{Event, Flags, Host, Packet, Packets, last_psb};

/// How many packets after a PSBEND a TIP.PGE may be, and still show its FUP to be false.
const ERRATUM_REACH: usize = 6;

impl<H: Host> Flow<'_, H> {
    /// Deals with the PSB at `offset`, which has just been read.
    pub(super) fn psb(&mut self, offset: usize) {
        let ip = self.stated_ip();
        if let (Some(ip), State::On, true) = (ip, self.state, self.config.has_branches) {
            self.follow_to(ip).unwrap_or_else(|fault| self.fail(fault));
        }
        let was_on = self.state == State::On;
        self.read_state(Self::take_next);
        self.settle_psb(ip);
        self.tell(Event::Psb { offset, ip: ip.unwrap_or(0) });
        self.tell_frequency();
        if let (Some(ip), false) = (ip, was_on) {
            self.tell(Event::Resumed { ip });
        }
    }

    /// Gets into the state that the piece before has ended in.
    pub(super) fn take_over(&mut self) {
        // The rate of cycles is carried over a PSB, so it must be found before it.
        let before = &self.piece.bytes[..self.packets.offset()];
        if let Some(offset) = last_psb(before).filter(|_| self.config.has_cycles) {
            let own = std::mem::replace(&mut self.packets, Packets::starting_at(before, offset));
            while self.packets.offset() < before.len() {
                self.take_quietly();
            }
            self.packets = own;
        }
        self.take_quietly();
        let ip = self.stated_ip();
        self.read_state(Self::take_quietly);
        self.clock.restart_cycles();
        self.settle_psb(ip);
        self.cbr = self.clock.cbr as u8;
        self.tell(Event::Time { tsc: self.clock.now });
        self.tell(Event::Mode(self.mode));
        ip.into_iter().for_each(|ip| self.tell(Event::Resumed { ip }));
    }

    /// Goes on through the PSB that the next piece starts with.
    pub(super) fn hand_over(&mut self) {
        self.packets = Packets::starting_at(self.piece.bytes, self.piece.end);
        if let Some(Ok((offset, Packet::Psb))) = self.next() {
            self.psb(offset);
        }
        if self.state == State::On {
            self.tell(Event::Stopped { ip: self.ip() });
        }
    }

    /// Where the program was at the PSB, if it was being traced.
    fn stated_ip(&self) -> Option<u64> {
        let packets = self.packets.clone().map_while(|(_, packet)| packet.ok());
        let mut packets = packets.filter(|it| *it != Packet::Pad);
        let ip = packets.by_ref().take_while(is_stated).filter_map(|it| it.ip()).last()?;
        // Some processors give one although tracing is yet to begin (erratum BDM70).
        let mut after = packets.take(ERRATUM_REACH);
        let next = after.find(|it| it.ip().is_some() || !is_stated(it));
        ip.expand(0).filter(|_| !matches!(next, Some(Packet::Enable(_))))
    }

    /// Reads the packets that restate the state. An overflow may end them, and is left for later.
    fn read_state(&mut self, take: impl Fn(&mut Self) -> Option<Packet>) {
        (self.last_ip, self.is_guest, self.transaction) = (0, false, Flags::empty());
        self.calls.clear();
        while self.packets.clone().next().is_some_and(|(_, it)| it.as_ref().is_ok_and(is_stated)) {
            match take(self) {
                Some(Packet::Fup(ip)) => _ = self.expand(ip),
                Some(Packet::ModeExec { mode, .. }) => self.mode = mode,
                Some(Packet::Pip { is_guest, .. }) => self.is_guest = is_guest,
                Some(Packet::ModeTsx { is_inside, .. }) => {
                    self.transaction.set(Flags::IN_TX, is_inside);
                }
                _ => {}
            }
        }
    }

    fn settle_psb(&mut self, ip: Option<u64>) {
        // All cycles so far are this piece's, but they are no branch's.
        self.clock.has_new_cycles = true;
        self.stamp.settle_at(self.clock.tsc.min(self.clock.now), &mut self.clock);
        self.stamp.take();
        ip.into_iter().for_each(|ip| self.go(ip));
        self.turn(if ip.is_some() { State::On } else { State::Off });
    }

    fn take_next(&mut self) -> Option<Packet> {
        Some(self.next()?.ok()?.1)
    }

    /// The next packet, which only the clock has seen.
    fn take_quietly(&mut self) -> Option<Packet> {
        let packet = self.packets.next()?.1.ok()?;
        self.clock.take(&packet, &self.packets);
        Some(packet)
    }
}

/// Whether it may be between a PSB and its PSBEND.
fn is_stated(packet: &Packet) -> bool {
    use Packet::*;
    matches!(packet, Pad | Tsc(_) | Tma { .. } | Mtc(_) | Cyc(_) | Cbr(_) | Mnt(_) | Fup(_))
        || matches!(packet, ModeExec { .. } | ModeTsx { .. } | Pip { .. } | Vmcs(_))
}
