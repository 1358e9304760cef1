//! Finds the points that a decoder can start from, and what two snapshots have in common.

use memchr::memmem;

use crate::clock::widen;
use crate::{Packet, Packets};

/// The packet that no others can look like.
pub const PSB: [u8; 16] = (0x0282_0282_0282_0282_0282_0282_0282_0282_u128).to_be_bytes();

/// A recorder pads each buffer with up to this many zeros.
const PADDING: usize = 7;

/// What a snapshot adds to the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Overlap {
    /// Where its new data starts, which is at its end if it has none that can be decoded.
    pub start: usize,
    /// Whether that goes straight on from the earlier one's. If not, it starts with a PSB.
    pub is_continuous: bool,
}

/// Where the first PSB of `bytes` is.
pub fn find_psb(bytes: &[u8]) -> Option<usize> {
    let first = memmem::find(bytes, &PSB)?;
    // The packet before may end with the same two bytes, but the one after does not start so.
    let more = bytes[first + PSB.len()..].chunks(2).take_while(|pair| *pair == &PSB[..2]);
    Some(first + 2 * more.count())
}

/// Where the last one is.
pub fn last_psb(bytes: &[u8]) -> Option<usize> {
    memmem::rfind(bytes, &PSB)
}

/// The TSC at the PSB that `bytes` start with, given that at any time near it.
pub fn psb_time(bytes: &[u8], reference: u64) -> Option<u64> {
    stated_time(bytes)?.map(|low| widen(low, reference))
}

/// Finds what is new in the snapshot `later`. With `has_tsc`, each PSB says when it was written.
/// Without, only the same bytes show the same stretch of the trace.
pub fn overlap(earlier: &[u8], later: &[u8], has_tsc: bool) -> Overlap {
    let common = if has_tsc { by_time(earlier, later) } else { by_bytes(earlier, later) };
    common.unwrap_or(Overlap::apart(find_psb(later).unwrap_or(later.len())))
}

impl Overlap {
    fn apart(start: usize) -> Self {
        Self { start, is_continuous: false }
    }

    /// That of a snapshot which has `tail`, the end of the earlier one, `at` an offset.
    fn after(tail: &[u8], later: &[u8], at: usize) -> Option<Self> {
        let same = tail.iter().zip(&later[at..]).take_while(|(a, b)| a == b).count();
        let is_padding = tail.len() - same <= PADDING && tail[same..].iter().all(|&it| it == 0);
        is_padding.then_some(Self { start: at + same, is_continuous: true })
    }
}

fn by_time(earlier: &[u8], later: &[u8]) -> Option<Overlap> {
    let mut backwards = std::iter::successors(last_psb(earlier), |&at| last_psb(&earlier[..at]));
    let (tail, last) =
        backwards.find_map(|at| Some((&earlier[at..], stated_time(&earlier[at..])??)))?;
    let found = psbs(later).find_map(|at| {
        // It wraps at 56 bits.
        match (stated_time(&later[at..])??.wrapping_sub(last) << 8).cast_signed() {
            ..0 => None,
            0 => Overlap::after(tail, later, at),
            1.. => Some(Overlap::apart(at)),
        }
    });
    Some(found.unwrap_or(Overlap::apart(later.len())))
}

fn by_bytes(earlier: &[u8], later: &[u8]) -> Option<Overlap> {
    // A loop gives the same bytes again and again, so the search must stay linear.
    const SIGNATURE: usize = 4096;
    const TRIES: usize = 64;
    let first = find_psb(later)?;
    let signature = &later[first..later.len().min(first + SIGNATURE)];
    // Any two PSBs begin alike, so one that is cut short shows nothing.
    let tails = psbs(earlier).map(|at| &earlier[at..]);
    let mut tails = tails.filter(|tail| stated_time(tail).is_some()).peekable();
    let whole = *tails.peek()?;
    let fits = |tail: &&[u8]| {
        let head = &tail[..tail.len().saturating_sub(PADDING).min(signature.len())];
        tail.len() <= later.len() - first + PADDING && signature.starts_with(head)
    };
    let found = tails.filter(fits).take(TRIES).find_map(|tail| Overlap::after(tail, later, first));
    // A snapshot may reach further back than the sample before it.
    let head = &whole[..whole.len().saturating_sub(PADDING).min(SIGNATURE)];
    let mut within = psbs(later).filter(|&at| later[at..].starts_with(head)).take(TRIES);
    found.or_else(|| within.find_map(|at| Overlap::after(whole, later, at)))
}

/// Where each PSB of `bytes` is.
fn psbs(bytes: &[u8]) -> impl Iterator<Item = usize> {
    let after = |&at: &usize| Some(at + PSB.len() + find_psb(&bytes[at + PSB.len()..])?);
    std::iter::successors(find_psb(bytes), after)
}

/// The TSC, if any, that the PSB at the start of `bytes` gives. `None` unless its PSBEND is there.
fn stated_time(bytes: &[u8]) -> Option<Option<u64>> {
    let mut time = None;
    for (_, packet) in Packets::new(bytes).skip(1) {
        match packet.ok()? {
            Packet::Tsc(tsc) => time = Some(tsc),
            Packet::PsbEnd => return Some(time),
            Packet::Psb => break,
            _ => {}
        }
    }
    None
}
