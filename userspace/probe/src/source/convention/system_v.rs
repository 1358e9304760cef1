//! Where the x86-64 System V ABI passes arguments and results.

use gimli::{Register, X86_64};

use super::{alignment, is_foreign, parts, returned};
use crate::source::descent::Descent;
use crate::source::{Place, Type, Unavailable};
use crate::term::Term;

const INTEGER_REGISTERS: [Register; 6] =
    [X86_64::RDI, X86_64::RSI, X86_64::RDX, X86_64::RCX, X86_64::R8, X86_64::R9];
const VECTOR_REGISTERS: u16 = 8;

/// The class of eight bytes of a value. When members share them, the greater wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    Padding,
    Vector,
    Integer,
}

enum Passing {
    Registers(Vec<Class>),
    Stack,
}

pub(super) fn at_entry<'d>(
    result: &Type<'d>,
    parameters: impl Iterator<Item = Type<'d>>,
) -> Vec<Place> {
    let returns_through_pointer = match result {
        Type::Struct(_) => passing(result).map(|how| matches!(how, Passing::Stack)),
        _ => (result.size() <= Some(16)).then_some(false),
    };
    let Some(returns_through_pointer) = returns_through_pointer else { return Vec::new() };

    let mut integers = &INTEGER_REGISTERS[usize::from(returns_through_pointer)..];
    let mut vectors = 0..VECTOR_REGISTERS;
    let mut stack = 0u64;
    let place = |ty: Type<'d>| {
        if let Passing::Registers(classes) = passing(&ty)? {
            let count = |class| classes.iter().filter(|&&other| other == class).count();
            if count(Class::Integer) <= integers.len() && count(Class::Vector) <= vectors.len() {
                let pieces = classes.iter().map(|class| {
                    let register = match class {
                        Class::Integer => integers.split_off_first().copied(),
                        Class::Vector => vectors.next().map(|n| Register(X86_64::XMM0.0 + n)),
                        Class::Padding => None,
                    };
                    let word = register.map(|register| Place::Word(register.into()));
                    (64, word.ok_or(Unavailable::OPTIMIZED_OUT).into())
                });
                return Some(Place::Pieces(pieces.collect()));
            }
        }
        let offset = stack.checked_next_multiple_of(alignment(&ty, &Descent::default())?.max(8))?;
        stack = offset.checked_add(ty.size()?)?;
        // The return address is between the stack pointer and the arguments.
        Some(Place::Memory(Term::from(X86_64::RSP).plus(8).plus(offset)))
    };
    parameters.map_while(place).collect()
}

pub(super) fn at_exit(ty: &Type<'_>, in_memory: Place) -> Option<Place> {
    let Passing::Registers(classes) = classes(ty)? else { return Some(in_memory) };
    let (mut integers, mut vectors) =
        ([X86_64::RAX, X86_64::RDX].into_iter(), [X86_64::XMM0, X86_64::XMM1].into_iter());
    let pieces = classes.iter().map(|class| {
        let register = match class {
            Class::Integer => integers.next(),
            Class::Vector => vectors.next(),
            Class::Padding => None,
        };
        (64, register.map(returned).ok_or(Unavailable::OPTIMIZED_OUT).into())
    });
    Some(Place::Pieces(pieces.collect()))
}

fn passing(ty: &Type<'_>) -> Option<Passing> {
    if is_foreign(ty) { None } else { classes(ty) }
}

fn classes(ty: &Type<'_>) -> Option<Passing> {
    let size = ty.size()?;
    match ty {
        Type::Unsupported("long double", _) => return Some(Passing::Stack),
        Type::Unsupported(..) | Type::Array(..) => return None,
        // Whether it is in a register depends on the instructions that the compiler was allowed.
        _ if is_one_vector(ty, &Descent::default()) => return None,
        _ if size > 16 => return Some(Passing::Stack),
        _ => {}
    }
    let mut classes = vec![Class::Padding; size.div_ceil(8) as usize];
    let aligned = classify(ty, 0, &mut classes, &Descent::default())?;
    Some(if aligned { Passing::Registers(classes) } else { Passing::Stack })
}

fn is_one_vector(ty: &Type<'_>, depth: &Descent) -> bool {
    let Some(depth) = &depth.deeper() else { return false };
    let whole = || ty.members()?.into_iter().find(|member| member.ty.size() == ty.size());
    match ty {
        Type::Vector(_) => true,
        Type::Array(element, Some(1)) => is_one_vector(element, depth),
        _ => whole().is_some_and(|member| is_one_vector(&member.ty, depth)),
    }
}

/// Merges the classes of a value at `offset` into `classes`. Returns whether it is aligned.
fn classify(ty: &Type<'_>, offset: u64, classes: &mut [Class], depth: &Descent) -> Option<bool> {
    let depth = &depth.deeper()?;
    let class = match ty {
        Type::Struct(_) => {
            return parts(ty)?.iter().try_fold(true, |aligned, member| {
                let offset = offset.checked_add(member.bit_offset / 8)?;
                let bytes = |bits: u64| bits.saturating_add(member.bit_offset % 8).div_ceil(8);
                let field =
                    member.bits.map(|bits| Type::Array(Type::Bits(1).into(), Some(bytes(bits))));
                Some(
                    aligned
                        & classify(field.as_ref().unwrap_or(&member.ty), offset, classes, depth)?,
                )
            });
        }
        Type::Array(element, len) => {
            return (0..len.unwrap_or(0).min(16)).try_fold(true, |aligned, index| {
                let offset = offset.checked_add(index.checked_mul(element.size()?)?)?;
                Some(aligned & classify(element, offset, classes, depth)?)
            });
        }
        Type::Float(_) => Class::Vector,
        _ => ty.int().map(|_| Class::Integer)?,
    };
    let size = ty.size()?;
    for word in classes.iter_mut().skip((offset / 8) as usize).take(size.div_ceil(8) as usize) {
        *word = class.max(*word);
    }
    Some(offset.is_multiple_of(size))
}
