//! How rustc returns a value, which follows from how it lays the type out.
//!
//! A type that comes down to one or two scalars has a register for each. Any other is in one if
//! it fits, and otherwise in the caller's memory. An enum is two scalars if its variants' fields can
//! all share one, so `Result<u64, &T>` is, and `Result<u64, u32>` is not.

use std::ops::RangeInclusive;

use adit_symbols::Arch;
use adit_symbols::dwarf::Die;

use crate::arch::Registers;
use crate::source::convention::returned;
use crate::source::descent::Descent;
use crate::source::{Entry, Member, Place, Type, Unavailable, variants};

/// Its offset and size in bytes, and whether it is floating-point.
type Scalar = (u64, u64, bool);

/// The minor versions of rustc that returned any two words in registers.
const WIDER: RangeInclusive<u32> = 48..=60;

/// Where the result of `function` is: in registers, or else `in_memory`.
pub(super) fn at_exit(
    arch: Arch,
    function: Die<'_>,
    ty: &Type<'_>,
    in_memory: Place,
) -> Option<Place> {
    let size = ty.size()?;
    let Some(mut scalars) = (size <= 16).then(|| scalars(ty, &Descent::default())).flatten() else {
        let minor = minor_version(super::producer(function))?;
        return match size {
            ..=8 => Some(returned(arch.result_register())),
            9..=16 if WIDER.contains(&minor) => None,
            _ => Some(in_memory),
        };
    };
    scalars.sort_unstable();
    if let [(0, 16, false)] = scalars[..] {
        scalars = vec![(0, 8, false), (8, 8, false)];
    }
    let (integers, vectors) = arch.result_pairs();
    let (mut integers, mut vectors) = (integers.into_iter(), vectors.into_iter());
    let (mut pieces, mut end) = (Vec::new(), 0);
    for (offset, size, is_float) in scalars {
        let register = if is_float { vectors.next() } else { integers.next() }?;
        let padding = Place::Missing(Unavailable::OPTIMIZED_OUT);
        pieces.extend([
            (8 * offset.checked_sub(end)?.min(16), padding),
            (8 * size.min(8), returned(register)),
        ]);
        end = offset.checked_add(size)?;
    }
    Some(Place::Pieces(pieces.into()))
}

/// That of the rustc that a unit's `producer` names.
pub(super) fn minor_version(producer: &str) -> Option<u32> {
    producer.split_once("rustc version 1.")?.1.split('.').next()?.parse().ok()
}

/// The one or two scalars that `ty` is. `None` if it is only memory.
fn scalars(ty: &Type<'_>, depth: &Descent) -> Option<Vec<Scalar>> {
    let depth = &depth.deeper()?;
    let die = match *ty {
        Type::Struct(Entry::Dwarf(die)) => die,
        Type::Array(..) | Type::Unsupported(..) => return None,
        _ => return Some(vec![(0, ty.size()?, matches!(ty, Type::Float(_)))]),
    };
    let Some((tag, all)) = variants(die) else {
        let mut fields = fields(ty)?;
        if die.tag() == gimli::DW_TAG_union_type && fields.len() > 1 {
            let first = of_fields(&fields.split_off(fields.len() - 1), depth)?;
            return fields
                .chunks(1)
                .all(|other| of_fields(other, depth).as_ref() == Some(&first))
                .then_some(first);
        }
        return of_fields(&fields, depth);
    };
    let has_niche = all.iter().any(|(value, _)| value.is_none());
    let mut with_data =
        all.iter().map(|(_, variant)| fields(&variant.ty)).collect::<Option<Vec<_>>>()?;
    with_data.retain(|fields| !fields.is_empty());
    let Some(tag) = tag.filter(|_| !has_niche) else {
        let [only] = &with_data[..] else { return None };
        return of_fields(only, depth);
    };
    let mut payloads =
        with_data.iter().map(|fields| of_fields(fields, depth)).collect::<Option<Vec<_>>>()?;
    payloads.dedup();
    let both = [of_fields(&[tag], depth)?, payloads.concat()].concat();
    (both.len() <= 2).then_some(both)
}

/// The members that take room.
fn fields<'d>(ty: &Type<'d>) -> Option<Vec<Member<'d>>> {
    let takes_room = |member: &Member<'_>| member.ty.size().is_some_and(|size| size != 0);
    Some(ty.members()?.into_iter().filter(takes_room).collect())
}

fn of_fields(fields: &[Member<'_>], depth: &Descent) -> Option<Vec<Scalar>> {
    let mut all = Vec::new();
    for field in fields.get(..fields.len().min(3))? {
        let inner = scalars(&field.ty, depth)?.into_iter();
        all.extend(inner.map(|(offset, size, is_float)| {
            (offset.wrapping_add(field.bit_offset / 8), size, is_float)
        }));
    }
    (all.len() <= 2).then_some(all)
}
