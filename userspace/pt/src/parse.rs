//! From bytes to packets.

use crate::{Ip, Mode, Outcomes, PSB, Packet, find_psb};

/// The packets of some bytes that begin with one, each with its offset. After a bad one they go on
/// at the next PSB, since nothing else shows where a packet starts.
#[derive(Clone, Debug)]
pub struct Packets<'a> {
    bytes: &'a [u8],
    at: usize,
    /// Within a block, how many bytes an item has. Elsewhere an item's first byte is a TNT.
    item_len: usize,
}

/// Bytes that are no packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadPacket {
    /// No packet begins like them.
    #[error("bad packet")]
    Unknown,
    /// The trace ends within them.
    #[error("the trace ends within a packet")]
    Truncated,
}

type Parsed = Result<(Packet, usize), BadPacket>;

impl<'a> Packets<'a> {
    /// Those of `bytes`.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self::starting_at(bytes, 0)
    }

    /// Those of `bytes` from `offset` on.
    pub fn starting_at(bytes: &'a [u8], offset: usize) -> Self {
        Self { bytes, at: offset, item_len: 0 }
    }

    /// Where the next one is.
    pub fn offset(&self) -> usize {
        self.at
    }

    /// The next one, but after a bad one it goes on at the next byte, which may be within a packet.
    pub fn next_or_skip_byte(&mut self) -> Option<(usize, Result<Packet, BadPacket>)> {
        let (offset, bytes) = (self.at, self.bytes.get(self.at..).filter(|it| !it.is_empty())?);
        let parsed = parse(bytes, self.item_len).inspect(|(packet, _)| self.follow_block(packet));
        self.at += parsed.map_or(1, |(_, len)| len);
        Some((offset, parsed.map(|(packet, _)| packet)))
    }

    /// The outcomes of the short TNTs that come next, as many as fit together.
    #[inline(always)]
    pub(crate) fn outcomes(&mut self) -> Option<Outcomes> {
        let mut marked = 1u64;
        while let Some(&byte) = self.bytes.get(self.at)
            && is_short_tnt(byte)
            && self.item_len == 0
            && marked >> 57 == 0
        {
            let (bits, count) = (u64::from(byte >> 1), byte.ilog2() - 1);
            marked = (marked ^ 1) << count ^ bits;
            self.at += 1;
        }
        (marked > 1).then(|| Outcomes::below_mark(marked))
    }

    /// The address of the next packet if it is a TIP, as most of those are that are no TNT.
    #[inline(always)]
    pub(crate) fn tip(&mut self) -> Option<Ip> {
        let bytes = self.bytes.get(self.at..)?;
        let (ip, len) = (bytes.first()? & 0x1f == 0x0d).then(|| ip(bytes).ok())??;
        (self.at, self.item_len) = (self.at + len, 0);
        Some(ip)
    }

    /// Follows the block that `packet` begins or ends. Some that have no place in one end it too.
    #[inline(always)]
    fn follow_block(&mut self, packet: &Packet) {
        use Packet::*;
        match *packet {
            Bbp { is_narrow, .. } => self.item_len = if is_narrow { 4 } else { 8 },
            Pad | Tsc(_) | Tma { .. } | Mtc(_) | Cyc(_) | Cbr(_) | Mnt(_) | Fup(_) => {}
            ExStop { .. } | Pwre(_) | Pwrx(_) | Bip { .. } | Trig { .. } => {}
            _ => self.item_len = 0,
        }
    }

    #[cold]
    fn skip_to_psb(&mut self) {
        let rest = &self.bytes[self.at + 1..];
        (self.at, self.item_len) = (self.at + 1 + find_psb(rest).unwrap_or(rest.len()), 0);
    }
}

impl Iterator for Packets<'_> {
    type Item = (usize, Result<Packet, BadPacket>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let (offset, bytes) = (self.at, self.bytes.get(self.at..).filter(|it| !it.is_empty())?);
        match parse(bytes, self.item_len) {
            Ok((packet, len)) => {
                self.at += len;
                self.follow_block(&packet);
                Some((offset, Ok(packet)))
            }
            Err(bad) => {
                self.skip_to_psb();
                Some((offset, Err(bad)))
            }
        }
    }
}

#[inline(always)]
fn is_short_tnt(byte: u8) -> bool {
    byte & 1 == 0 && byte > 2
}

#[inline(always)]
fn parse(bytes: &[u8], item_len: usize) -> Parsed {
    let with_ip = |packet: fn(Ip) -> Packet| ip(bytes).map(|(ip, len)| (packet(ip), len));
    match bytes[0] {
        0x00 => Ok((Packet::Pad, 1)),
        0x02 => extended(bytes),
        byte if item_len > 0 && byte & 7 == 4 => {
            with_payload(bytes, 1, item_len, |payload| Packet::Bip { id: byte >> 3, payload })
        }
        byte if is_short_tnt(byte) => {
            let outcomes = Outcomes::below_mark((byte >> 1).into());
            Ok((Packet::Tnt { outcomes, is_long: false }, 1))
        }
        byte if byte & 3 == 3 => cycles(bytes),
        0x19 => with_payload(bytes, 1, 7, Packet::Tsc),
        0x59 => with_payload(bytes, 1, 1, |bits| Packet::Mtc(bits as u8)),
        0x99 => Ok((mode(number(bytes, 1, 1)?)?, 2)),
        0xd9 => trigger(bytes),
        byte => match byte & 0x1f {
            0x01 => with_ip(Packet::Disable),
            0x0d => with_ip(Packet::Tip),
            0x11 => with_ip(Packet::Enable),
            0x1d => with_ip(Packet::Fup),
            _ => Err(BadPacket::Unknown),
        },
    }
}

/// One whose first byte is 2.
fn extended(bytes: &[u8]) -> Parsed {
    let second = number(bytes, 1, 1)? as u8;
    let has_ip = second & 0x80 != 0;
    let with = |len, packet: fn(u64) -> Packet| with_payload(bytes, 2, len, packet);
    match second {
        0x03 => with(2, |bits| Packet::Cbr(bits as u16)),
        0x12 | 0x92 | 0x32 | 0xb2 => {
            let is_wide = second & 0x20 != 0;
            let packet = |payload| Packet::Ptw { payload, is_wide, has_ip };
            with_payload(bytes, 2, if is_wide { 8 } else { 4 }, packet)
        }
        0x13 => with(2, |bits| Packet::Cfe {
            kind: bits as u8 & 0x1f,
            vector: (bits >> 8) as u8,
            has_ip: bits & 0x80 != 0,
        }),
        0x22 => with(2, |bits| Packet::Pwre(bits as u16)),
        0x23 => Ok((Packet::PsbEnd, 2)),
        0x33 | 0xb3 => Ok((Packet::Bep { has_ip }, 2)),
        0x43 => with(6, |bits| Packet::Pip { cr3: bits >> 1 << 5, is_guest: bits & 1 != 0 }),
        0x53 => {
            let kind = number(bytes, 2, 1)? as u8 & 0x3f;
            with_payload(bytes, 3, 8, |payload| Packet::Evd { kind, payload })
        }
        0x62 | 0xe2 => Ok((Packet::ExStop { has_ip }, 2)),
        0x63 => with(1, |bits| Packet::Bbp { kind: bits as u8 & 0x1f, is_narrow: bits >= 0x80 }),
        0x73 => with(5, |bits| Packet::Tma { ctc: bits as u16, fast: (bits >> 24) as u16 & 0x1ff }),
        0x82 if bytes.starts_with(&PSB) => Ok((Packet::Psb, PSB.len())),
        0x82 if PSB.starts_with(bytes) => Err(BadPacket::Truncated),
        0x83 => Ok((Packet::TraceStop, 2)),
        0xa2 => with(5, Packet::Pwrx),
        0xa3 => match number(bytes, 2, 6)? {
            0 => Err(BadPacket::Unknown),
            bits => Ok((Packet::Tnt { outcomes: Outcomes::below_mark(bits), is_long: true }, 8)),
        },
        0xc2 => with(8, Packet::Mwait),
        0xc3 if number(bytes, 2, 1)? == 0x88 => with_payload(bytes, 3, 8, Packet::Mnt),
        0xc8 => with(5, Packet::Vmcs),
        0xf3 => Ok((Packet::Overflow, 2)),
        _ => Err(BadPacket::Unknown),
    }
}

#[inline(always)]
fn ip(bytes: &[u8]) -> Result<(Ip, usize), BadPacket> {
    Ok(match bytes[0] >> 5 {
        0 => (Ip::Suppressed, 1),
        1 => (Ip::Low16(number(bytes, 1, 2)? as u16), 3),
        2 => (Ip::Low32(number(bytes, 1, 4)? as u32), 5),
        3 => (Ip::Signed48(number(bytes, 1, 6)?), 7),
        4 => (Ip::Low48(number(bytes, 1, 6)?), 7),
        6 => (Ip::Whole(number(bytes, 1, 8)?), 9),
        _ => return Err(BadPacket::Unknown),
    })
}

/// Five bits in the first byte, and seven in each further one, for as long as a bit says so.
#[inline(always)]
fn cycles(bytes: &[u8]) -> Parsed {
    let (mut count, mut has_more, mut len) = (u64::from(bytes[0] >> 3), bytes[0] & 4 != 0, 1);
    while has_more {
        let byte = number(bytes, len, 1)?;
        count |= (byte >> 1).checked_shl(7 * len as u32 - 2).ok_or(BadPacket::Unknown)?;
        (has_more, len) = (byte & 1 != 0, len + 1);
    }
    Ok((Packet::Cyc(count), len))
}

fn mode(bits: u64) -> Result<Packet, BadPacket> {
    let exec = |mode| Packet::ModeExec { mode, has_interrupts: bits & 4 != 0 };
    match (bits >> 5, bits & 3) {
        (0, 0) => Ok(exec(Mode::Bits16)),
        (0, 1) => Ok(exec(Mode::Bits64)),
        (0, 2) => Ok(exec(Mode::Bits32)),
        (1, state @ 0..3) => Ok(Packet::ModeTsx { is_inside: state == 1, is_abort: state == 2 }),
        _ => Err(BadPacket::Unknown),
    }
}

fn trigger(bytes: &[u8]) -> Parsed {
    let [flags, triggers] = (number(bytes, 1, 2)? as u16).to_le_bytes();
    let instructions = (flags & 0x40 != 0).then(|| number(bytes, 3, 2)).transpose()?;
    let (instructions, len) = (instructions.map(|it| it as u16), instructions.map_or(3, |_| 5));
    let (has_ip, is_multiple) = (flags & 0x80 != 0, flags & 0x20 != 0);
    Ok((Packet::Trig { triggers, instructions, is_multiple, has_ip }, len))
}

/// A packet that ends with a number of `len` bytes `at` an offset.
#[inline(always)]
fn with_payload(bytes: &[u8], at: usize, len: usize, packet: impl Fn(u64) -> Packet) -> Parsed {
    Ok((packet(number(bytes, at, len)?), at + len))
}

#[inline(always)]
fn number(bytes: &[u8], at: usize, len: usize) -> Result<u64, BadPacket> {
    let bytes = bytes.get(at..at + len).ok_or(BadPacket::Truncated)?;
    Ok(bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
}
