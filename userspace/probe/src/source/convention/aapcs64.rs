//! Where arm64's procedure call standard passes arguments and results.

use gimli::{AArch64, Register};

use super::{alignment, is_foreign, parts, returned};
use crate::source::descent::Descent;
use crate::source::{Place, Type};
use crate::term::Term;

/// How many registers of each kind take arguments.
const REGISTERS: u64 = 8;
/// How many numbers of one floating-point type an aggregate may have, to go in vector registers.
const MAX_HOMOGENEOUS: u64 = 4;

#[derive(Clone, Copy)]
enum Passing {
    /// In this many general registers.
    Words(u64),
    /// In this many vector registers, with this many bytes in each.
    Vectors(u64, u64),
    /// By the address of a copy.
    Indirect,
}

/// The address of a large result has a register of its own, so the result does not matter here.
pub(super) fn at_entry<'d>(parameters: impl Iterator<Item = Type<'d>>) -> Vec<Place> {
    let (mut words, mut vectors, mut stack) = (0u64, 0u64, 0u64);
    let place = |ty: Type<'d>| {
        let how = passing(&ty).filter(|_| !is_foreign(&ty))?;
        let (size, align) = match how {
            Passing::Indirect => (8, 8),
            _ => (ty.size()?, alignment(&ty, &Descent::default())?.clamp(8, 16)),
        };
        // Once one argument has gone on the stack, so do all later ones of its kind.
        let (taken, count, first, bytes) = match how {
            Passing::Vectors(count, bytes) => (&mut vectors, count, AArch64::V0, bytes),
            _ => {
                words = words.next_multiple_of(align / 8);
                (&mut words, size.div_ceil(8), AArch64::X0, 8)
            }
        };
        let numbers = *taken..*taken + count;
        *taken = numbers.end;
        let place = if numbers.end <= REGISTERS {
            let register = |number| Register(first.0 + number as u16).into();
            Place::Pieces(
                numbers.map(|number| (8 * bytes, Place::Word(register(number)))).collect(),
            )
        } else {
            let offset = stack.checked_next_multiple_of(align)?;
            stack = offset.checked_add(size)?;
            Place::Memory(Term::from(AArch64::SP).plus(offset))
        };
        match how {
            Passing::Indirect => place.read(0, 64).ok().map(Place::Memory),
            _ => Some(place),
        }
    };
    parameters.map_while(place).collect()
}

pub(super) fn at_exit(ty: &Type<'_>, in_memory: Place) -> Option<Place> {
    let (count, first, bytes) = match passing(ty)? {
        Passing::Words(count) => (count, AArch64::X0, 8),
        Passing::Vectors(count, bytes) => (count, AArch64::V0, bytes),
        Passing::Indirect => return Some(in_memory),
    };
    let piece = |number| (8 * bytes, returned(Register(first.0 + number as u16)));
    Some(Place::Pieces((0..count).map(piece).collect()))
}

/// `None` if the type leaves a doubt.
fn passing(ty: &Type<'_>) -> Option<Passing> {
    let size = ty.size().filter(|_| !matches!(ty, Type::Array(..)))?;
    if size > 16 * MAX_HOMOGENEOUS {
        return Some(Passing::Indirect);
    }
    let mut floats = Vec::new();
    leaves(ty, &mut floats, &Descent::default())?;
    floats.dedup();
    Some(match floats[..] {
        [Some(bytes @ 1..)] if size / bytes <= MAX_HOMOGENEOUS => {
            Passing::Vectors(size / bytes, bytes)
        }
        _ if size > 16 => Passing::Indirect,
        _ => Passing::Words(size.div_ceil(8)),
    })
}

/// Adds the size of each floating-point type in `ty`, and `None` for each other scalar.
fn leaves(ty: &Type<'_>, floats: &mut Vec<Option<u64>>, depth: &Descent) -> Option<()> {
    let depth = &depth.deeper()?;
    match ty {
        Type::Struct(_) => {
            return parts(ty)?.iter().try_for_each(|member| leaves(&member.ty, floats, depth));
        }
        Type::Array(element, _) => return leaves(element, floats, depth),
        Type::Float(_) | Type::Unsupported("long double", _) => floats.push(ty.size()),
        _ => floats.push(ty.int().map(|_| None)?),
    }
    Some(())
}
