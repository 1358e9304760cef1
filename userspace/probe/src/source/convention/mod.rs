//! Where the C ABI passes arguments and results.
//!
//! DWARF often puts a parameter in the function's frame throughout, though only the prologue
//! stores it there. At the entry it is still where the caller left it.

mod aapcs64;
mod system_v;

use adit_symbols::Arch;
use adit_symbols::dwarf::Die;
use gimli::{AttributeValue, Register};

use super::types::definition;
use super::{Entry, Member, Place, Type, variants};
use crate::source::descent::Descent;
use crate::term::Node;

/// Where each of `parameters` is at the entry of a function with this `result`. The list stops
/// short at the first whose type leaves a doubt.
pub(crate) fn at_entry<'d>(
    arch: Arch,
    result: &Type<'d>,
    parameters: impl Iterator<Item = Type<'d>>,
) -> Vec<Place> {
    match arch {
        Arch::X86_64 => system_v::at_entry(result, parameters),
        Arch::Arm64 => aapcs64::at_entry(parameters),
        _ => Vec::new(),
    }
}

/// Where a result of type `ty` is when its function returns: in registers, or else `in_memory`.
/// `None` if the type leaves a doubt.
pub(crate) fn at_exit(arch: Arch, ty: &Type<'_>, in_memory: Place) -> Option<Place> {
    match arch {
        _ if !is_trivial(ty, &Descent::default())? => Some(in_memory),
        Arch::X86_64 => system_v::at_exit(ty, in_memory),
        Arch::Arm64 => aapcs64::at_exit(ty, in_memory),
        _ => None,
    }
}

pub(crate) fn returned(register: Register) -> Place {
    Place::Word(Node::Returned(register).into())
}

/// Whether C++ copies and destroys it as C would, and so may pass it in registers.
fn is_trivial<'d>(ty: &Type<'d>, depth: &Descent) -> Option<bool> {
    let depth = &depth.deeper()?;
    let die = match ty {
        Type::Array(element, _) => return is_trivial(element, depth),
        Type::Struct(Entry::Dwarf(die)) if ty.size()? <= 16 => definition(*die)?,
        _ => return Some(true),
    };
    // clang says which it is.
    if let Some(AttributeValue::CallingConvention(how)) = die.own(gimli::DW_AT_calling_convention) {
        return Some(how == gimli::DW_CC_pass_by_value);
    }
    let (mut copiers, mut deleted, mut is_sure) = (0, 0, true);
    for child in die.children() {
        let is_plain = match child.tag() {
            _ if child.has(gimli::DW_AT_virtuality) => false,
            gimli::DW_TAG_member | gimli::DW_TAG_inheritance => {
                child.has(gimli::DW_AT_declaration) || is_trivial(&Type::of(child), depth)?
            }
            gimli::DW_TAG_subprogram if child.name()?.starts_with('~') => is_compilers(child),
            gimli::DW_TAG_subprogram if let Some(others) = copying(die, child) => {
                // With others, it copies only if they have defaults, which DWARF does not show.
                is_sure &= others == 0;
                copiers += 1;
                deleted += usize::from(child.has(gimli::DW_AT_deleted));
                others > 0 || is_compilers(child)
            }
            _ => true,
        };
        if !is_plain {
            return Some(false);
        }
    }
    // What can be neither copied nor moved has to be made in its place.
    is_sure.then_some(copiers == 0 || deleted < copiers)
}

/// If `method` is a constructor of `class` from a reference to another, its other parameters' number.
fn copying<'d>(class: Die<'d>, method: Die<'d>) -> Option<usize> {
    let is_given = |die: &Die<'_>| {
        die.tag() == gimli::DW_TAG_formal_parameter && !die.has(gimli::DW_AT_artificial)
    };
    let mut given = method.children().filter(is_given);
    let Type::Reference(to) = Type::of(given.next()?) else { return None };
    let is_of_class = matches!(*to, Type::Struct(Entry::Dwarf(other)) if other == class);
    (is_of_class && method.name() == class.name()?.split('<').next()).then(|| given.count())
}

/// Whether a special method has no body that the program gave it.
fn is_compilers(method: Die<'_>) -> bool {
    method.number(gimli::DW_AT_defaulted) == Some(gimli::DW_DEFAULTED_in_class.0.into())
        || method.has(gimli::DW_AT_artificial)
        || method.has(gimli::DW_AT_deleted)
}

/// The members of a struct. Those of an enum with data are its tag and its variants.
fn parts<'d>(ty: &Type<'d>) -> Option<Vec<Member<'d>>> {
    match *ty {
        Type::Struct(Entry::Dwarf(die)) if let Some((tag, all)) = variants(die) => {
            Some(tag.into_iter().chain(all.into_iter().map(|(_, variant)| variant)).collect())
        }
        _ => ty.members(),
    }
}

/// In other languages than C, how a struct is passed depends on more than its members.
fn is_foreign(ty: &Type<'_>) -> bool {
    matches!(ty, Type::Struct(Entry::Dwarf(die)) if die.unit().is_c() != Some(true))
}

pub(super) fn alignment(ty: &Type<'_>, depth: &Descent) -> Option<u64> {
    let depth = &depth.deeper()?;
    match ty {
        Type::Struct(Entry::Dwarf(die))
            if let Some(stated) = die.number(gimli::DW_AT_alignment) =>
        {
            Some(stated)
        }
        Type::Struct(_) => (ty.members().unwrap_or_default().iter())
            .try_fold(1, |most, member| Some(alignment(&member.ty, depth)?.max(most))),
        Type::Array(element, _) => alignment(element, depth),
        Type::Vector(_) => ty.size(),
        _ => Some(ty.size().unwrap_or(1).min(16)),
    }
}
