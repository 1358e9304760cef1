//! Which convention a function in Rust returns by: its own, or under `extern "C"` that of C.
//!
//! DWARF does not say, and a mangled name only makes the first likely. Where the two disagree, one
//! of them uses a register that the other does not, and the code may show whether it is used.

use adit_abi::{Binary, Fault};
use adit_symbols::Arch;
use adit_symbols::dwarf::Die;
use gimli::{Register, X86_64};

use crate::arch::Registers;
use crate::code::callers_read;
use crate::source::{Entry, Place, Scope, Type};
use crate::term::{Node, Term};

impl Scope<'_, '_> {
    /// Whichever is true of the places that Rust and C would give a result. `None` if in doubt.
    pub(super) fn choose(&self, rusts: Place, cs: Place, is_mangled: bool) -> Option<Place> {
        let (function, arch) = (&self.point.function, self.module.binary.arch());
        let [of_rust, of_c] = [&rusts, &cs].map(super::registers);
        let telling =
            of_rust.symmetric_difference(&of_c).filter(|&&it| it != arch.result_register());
        let (Some(&register), Some(code)) = (telling.max(), &function.code) else {
            return Some(if is_mangled { rusts } else { cs });
        };
        let (with, without) = if of_c.contains(&register) { (&cs, &rusts) } else { (&rusts, &cs) };
        if code.sets_for_caller(register) {
            return Some(with.clone());
        }
        if code.ignores(function.entry, register) && !self.may_be_argument(register) {
            return Some(without.clone());
        }
        // There the address of a result has a register to itself.
        let is_given_room =
            arch == Arch::Arm64 && code.takes(function.entry, arch.result_pointer());
        if is_given_room && matches!(rusts, Place::Memory(_)) {
            return Some(rusts);
        }
        match (callers_read(self.module, function.entry, register), &rusts) {
            (Some(true), _) => Some(with.clone()),
            _ if !is_mangled => Some(cs),
            (Some(false), Place::Memory(_)) => Some(rusts),
            // A function that is called only through pointers returns the address that it was given.
            (None, Place::Memory(address)) if arch == Arch::X86_64 => {
                let returned = Term::from(Node::Returned(X86_64::RAX));
                let is_same = returned.apply(Binary::Xor, address.clone()).is_zero();
                Some(rusts.only_if(&is_same, Fault::Convention))
            }
            _ => None,
        }
    }

    /// Whether a caller may pass an argument in `register`, which is then its result untouched.
    fn may_be_argument(&self, register: Register) -> bool {
        let words = |ty: Type<'_>| if ty.int().is_some() && ty.size() <= Some(8) { 1 } else { 2 };
        let passed: usize = self.parameters().into_iter().map(Type::of).map(words).sum();
        let is_third = self.module.binary.arch() == Arch::X86_64 && register == X86_64::RDX;
        passed > if is_third { 2 } else { 0 }
    }
}

/// Whether `ty` may be a `#[repr(C)]` type, as rustc wants of a function that C can call.
pub(super) fn may_be_cs(ty: &Type<'_>) -> bool {
    let Type::Struct(Entry::Dwarf(die)) = *ty else { return false };
    let is_namespace = |die: &Die<'_>| die.tag() == gimli::DW_TAG_namespace;
    // Tuples and references are of no crate.
    let of_crate = die.ancestors().filter(is_namespace).last().and_then(Die::name);
    let offsets = ty.members().into_iter().flatten().map(|member| member.bit_offset);
    of_crate.is_some_and(|name| !["core", "alloc", "std"].contains(&name)) && offsets.is_sorted()
}
