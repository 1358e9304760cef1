//! Follows a program through its code, as its trace directs.
//!
//! Packets lead. Each one that is about a place in the program makes the decoder [`walk`] there,
//! through the direct branches on the way, which have no packets.

mod calls;
mod events;
mod psb;
mod sprint;
mod stamp;
mod walk;

use self::calls::Calls;
use self::stamp::Stamp;
use crate::blocks::{Blocks, Id};
use crate::clock::Clock;
use crate::{
    BadPacket, Branch, Config, Event, Fault, Flags, Host, Ip, Mode, Packet, Packets, View, find_psb,
};

/// Decodes pieces of traces. It keeps the code that it has decoded, so one should serve for many.
pub struct Decoder {
    config: Config,
    blocks: Blocks,
}

/// A part of a trace that can be decoded by itself. What the pieces of a trace give, put end to
/// end, is what the whole gives, with an [`Event::Stopped`] and an [`Event::Resumed`] between.
#[derive(Clone, Copy, Debug)]
pub struct Piece<'a> {
    /// The trace, or enough of it: from the PSB before `start`, to the PSBEND after `end`.
    pub bytes: &'a [u8],
    /// Where the piece before ended. For the first this is 0, and need not be a PSB.
    pub start: usize,
    /// The PSB that the next piece starts at, or the end of the bytes.
    pub end: usize,
    /// The TSC at any time within months of it, since packets lack its top eight bits.
    pub reference: u64,
}

/// The decoding of one piece.
struct Flow<'a, H> {
    config: Config,
    piece: Piece<'a>,
    packets: Packets<'a>,
    blocks: &'a mut Blocks,
    host: &'a mut H,
    state: State,
    /// The next instruction while the flow is followed, and otherwise the last that was known.
    at: Id,
    calls: Calls,
    /// What addresses are compressed against.
    last_ip: u64,
    /// What the next target's code is, as the packets before it have said.
    mode: Mode,
    is_guest: bool,
    /// [`Flags::IN_TX`], or none.
    transaction: Flags,
    /// The packets that wait for a FUP to say where they happened.
    waiting: Vec<Packet>,
    clock: Clock,
    stamp: Stamp,
    /// The frequency that the host knows of.
    cbr: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    /// The flow is being followed.
    On,
    /// What runs is not traced.
    Off,
    /// Packets were dropped, and the next with an address says where they go on.
    Overflowed,
    /// What runs is traced, but where it is has been lost. If that was for `lack_of_code`, addresses
    /// that are near the last are tried in silence.
    Lost { lack_of_code: bool },
}

impl<'a> Piece<'a> {
    /// All of `bytes`.
    pub fn whole(bytes: &'a [u8], reference: u64) -> Self {
        Self { bytes, start: 0, end: bytes.len(), reference }
    }
}

impl Decoder {
    /// One for traces that were made with `config`.
    pub fn new(config: Config) -> Self {
        Self { config, blocks: Blocks::default() }
    }

    /// Tells `host` all that happens in `piece`.
    pub fn decode(&mut self, piece: Piece<'_>, host: &mut impl Host) {
        let own = piece.bytes.get(..piece.end).unwrap_or(piece.bytes);
        let Some(first) = own.get(piece.start..).and_then(find_psb) else { return };
        self.blocks.review(host, std::iter::empty());
        let mut flow = Flow {
            config: self.config,
            piece,
            packets: Packets::starting_at(own, piece.start + first),
            at: self.blocks.at(0, None),
            blocks: &mut self.blocks,
            host,
            state: State::Off,
            calls: Calls::default(),
            last_ip: 0,
            mode: Mode::default(),
            is_guest: false,
            transaction: Flags::empty(),
            waiting: Vec::new(),
            clock: Clock::new(self.config, piece.reference),
            stamp: Stamp::new(&self.config),
            cbr: 0,
        };
        if piece.start > 0 {
            flow.take_over();
        }
        flow.run();
        flow.hand_over();
    }
}

impl<H: Host> Flow<'_, H> {
    fn run(&mut self) {
        loop {
            let followed = if self.state != State::On {
                None
            } else if let Some(outcomes) = self.packets.outcomes() {
                self.clock.follows_cycles = false;
                Some(self.follow_outcomes(outcomes))
            } else {
                self.packets.tip().map(|ip| self.tip(ip))
            };
            let Some(followed) = followed.or_else(|| self.step()) else { return };
            if let Err(fault) = followed {
                self.fail(fault);
            }
        }
    }

    /// Deals with the next packet, if there is one.
    #[inline(never)]
    fn step(&mut self) -> Option<Result<(), Fault>> {
        Some(self.next()?.and_then(|(offset, packet)| {
            match (packet, self.state) {
                (Packet::Tnt { outcomes, .. }, State::On) => self.follow_outcomes(outcomes)?,
                (Packet::Tnt { .. }, State::Lost { .. }) => {}
                (Packet::Tnt { .. }, _) => return Err(Fault::Mismatch),
                (Packet::Tip(ip), State::On) => self.tip(ip)?,
                (Packet::Tip(ip) | Packet::Enable(ip), _) => self.enable(ip),
                (Packet::Disable(ip), _) => self.disable(ip),
                (Packet::Fup(ip), _) => self.fup(ip)?,
                (Packet::Psb, _) => self.psb(offset),
                (Packet::Overflow, _) => return Err(Fault::Overflow),
                _ => self.other(packet),
            }
            Ok(())
        }))
    }

    /// The next packet, once the clock and the state of the processor have taken it.
    #[inline(always)]
    fn next(&mut self) -> Option<Result<(usize, Packet), Fault>> {
        let (offset, packet) = match self.packets.next()? {
            (offset, Ok(packet)) => (offset, packet),
            (_, Err(BadPacket::Unknown)) => return Some(Err(Fault::BadPacket)),
            (_, Err(BadPacket::Truncated)) => return None,
        };
        if self.clock.take(&packet, &self.packets) {
            self.stamp.note_timestamp();
            self.tell(Event::Time { tsc: self.clock.now });
        }
        match packet {
            Packet::ModeExec { mode, .. } if mode != self.mode => {
                self.mode = mode;
                self.tell(Event::Mode(mode));
            }
            Packet::Pip { is_guest, .. } => self.is_guest = is_guest,
            _ => {}
        }
        Some(Ok((offset, packet)))
    }

    /// The packet that ends a pair, which only timing and modes may come before. Any other is left
    /// for later, and gives a mismatch. `None` if the trace ends first.
    fn partner(&mut self) -> Option<Result<Packet, Fault>> {
        use Packet::*;
        loop {
            match self.packets.clone().next()?.1 {
                Ok(Pad | Tsc(_) | Tma { .. } | Mtc(_) | Cyc(_) | Cbr(_) | Mnt(_)) => {}
                Ok(ModeExec { .. } | Pip { .. } | Vmcs(_)) => {}
                Ok(Tip(_) | Enable(_) | Disable(_) | Overflow) | Err(_) => {
                    return Some(self.next()?.and_then(|(_, packet)| match packet {
                        Overflow => Err(Fault::Overflow),
                        packet => Ok(packet),
                    }));
                }
                Ok(_) => return Some(Err(Fault::Mismatch)),
            }
            self.next();
        }
    }

    #[inline]
    fn expand(&mut self, ip: Ip) -> Option<u64> {
        ip.expand(self.last_ip).inspect(|&address| self.last_ip = address)
    }

    #[inline(always)]
    fn tip(&mut self, ip: Ip) -> Result<(), Fault> {
        self.clock.follows_cycles = false;
        let target = self.expand(ip).ok_or(Fault::Mismatch)?;
        if let Err(fault) = self.follow_target(target) {
            self.fail(fault);
            self.try_to_begin(target);
        }
        Ok(())
    }

    fn enable(&mut self, ip: Ip) {
        match (self.expand(ip), self.state) {
            (None, _) => {}
            (Some(address), State::Lost { lack_of_code: true }) if !ip.stands_alone() => {
                self.try_to_begin(address);
            }
            (Some(address), _) => self.begin(address),
        }
    }

    fn disable(&mut self, ip: Ip) {
        let target = self.expand(ip);
        if self.state == State::On
            && let Err(fault) = self.follow_out(target)
        {
            self.fail(fault);
        }
        self.turn(State::Off);
    }

    /// Picks up the flow at `address`, if its code is at hand.
    #[cold]
    fn try_to_begin(&mut self, address: u64) {
        if !self.is_guest && self.host.code(address).is_some() {
            self.begin(address);
        }
    }

    fn begin(&mut self, address: u64) {
        self.turn(State::On);
        self.leap(0, address, Flags::TRACE_BEGIN);
    }

    /// Reports a branch that no instruction made, and goes there.
    fn leap(&mut self, from: u64, to: u64, flags: Flags) {
        self.go(if to == 0 { from } else { to });
        self.stamp.settle(&mut self.clock);
        self.estimate_arrival(from, to);
        self.report(from, to, 0, Flags::BRANCH | flags);
    }

    fn go(&mut self, address: u64) {
        self.at = self.blocks.at(address, self.target_mode());
    }

    #[inline]
    fn target_mode(&self) -> Option<Mode> {
        (!self.is_guest).then_some(self.mode)
    }

    fn turn(&mut self, state: State) {
        self.state = state;
        self.clock.run(matches!(state, State::On | State::Lost { .. }));
    }

    #[inline]
    fn estimate_arrival(&mut self, from: u64, to: u64) {
        if self.config.is_estimated(from, to) {
            self.stamp.estimate(&self.clock);
        }
    }

    #[cold]
    fn fail(&mut self, kind: Fault) {
        // Calls and returns go unseen from here, so what is kept would give wrong targets.
        self.calls.clear();
        self.waiting.clear();
        self.turn(match kind {
            Fault::Overflow => State::Overflowed,
            _ => State::Lost { lack_of_code: kind == Fault::NoCode },
        });
        match kind {
            // The next timestamp comes at once, and an estimate might be after it.
            Fault::Overflow => {
                (self.last_ip, self.transaction) = (0, Flags::empty());
                self.stamp.note_timestamp();
            }
            Fault::BadPacket => _ = self.clock.lose_crystal(),
            _ => {}
        }
        self.stamp.settle(&mut self.clock);
        self.stamp.estimate(&self.clock);
        self.tell(Event::Error { ip: self.ip(), kind });
        self.go(0);
    }

    fn ip(&self) -> u64 {
        self.blocks[self.at].start
    }

    #[inline(always)]
    fn report(&mut self, from: u64, to: u64, len: u8, flags: Flags) {
        let view = self.host.branch(&Branch { from, to, len, flags, at: self.stamp.take() });
        self.look(view);
    }

    #[inline]
    fn tell(&mut self, event: Event) {
        let view = self.host.event(&event, &self.stamp.moment);
        self.look(view);
    }

    #[inline(always)]
    fn look(&mut self, view: View) {
        if view == View::Changed {
            self.blocks.review(self.host, self.calls.iter_mut().chain([&mut self.at]));
        }
    }
}
