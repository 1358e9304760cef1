//! Which convention a function in Rust returns by: its own, or under `extern "C"` that of C.
//!
//! DWARF does not say, and a mangled name only makes the first likely. Where the two disagree, one
//! of them uses a register that the other does not, and the code may show whether it is used.

use adit_abi::Fault;
use adit_symbols::Arch;
use adit_symbols::dwarf::Die;
use gimli::{Register, X86_64};

use super::{UNKNOWN, is_returned, registers};
use crate::arch::Registers;
use crate::code::{Code, callers_read};
use crate::source::{Entry, Place, Scope, Type};
use crate::term::Term;

impl Scope<'_, '_> {
    /// Whichever is true of the places that Rust and C would give a `ty`. `None` if in doubt.
    pub(super) fn choose(
        &self,
        ty: &Type<'_>,
        (rusts, cs): (Place, Option<Place>),
        is_mangled: bool,
    ) -> Option<Place> {
        // Both return anything larger in memory.
        let code = self.point.function.code.as_ref().filter(|_| ty.size() <= Some(16));
        match (code, &rusts, cs) {
            (Some(code), Place::Memory(address), cs) if !matches!(cs, Some(Place::Memory(_))) => {
                let cs = cs.filter(|_| !is_mangled || may_be_cs(ty));
                Some(self.memory_or_registers(code, address, cs, is_mangled))
            }
            (Some(code), _, Some(cs)) => self.either_registers(code, ty, (rusts, cs), is_mangled),
            _ if is_mangled => Some(rusts),
            (.., cs) => cs,
        }
    }

    /// For a type that C packs into other registers than Rust gives its scalars.
    fn either_registers(
        &self,
        code: &Code,
        ty: &Type<'_>,
        (rusts, cs): (Place, Place),
        is_mangled: bool,
    ) -> Option<Place> {
        let (function, first) = (&self.point.function, self.module.binary.arch().result_register());
        let [of_rust, of_c] = [&rusts, &cs].map(registers);
        let telling = of_rust.symmetric_difference(&of_c).filter(|&&it| it != first);
        let Some(&register) = telling.max() else {
            return Some(if is_mangled { rusts } else { cs });
        };
        let (with, without) = if of_c.contains(&register) { (&cs, &rusts) } else { (&rusts, &cs) };
        if code.sets_for_caller(register) {
            Some(with.clone())
        } else if self.leaves_alone(code, register) {
            Some(without.clone())
        } else if callers_read(self.module, function, register) == Some(true) {
            Some(with.clone())
        } else if is_mangled {
            // It has the convention of a function whose result it passes on without repacking it.
            (!may_be_cs(ty) && code.passes_on(first)).then_some(rusts)
        } else {
            Some(cs)
        }
    }

    /// For a type that Rust returns at `address`, and C in registers. `cs` has those, if it is
    /// a type that C can be expected to get.
    ///
    /// Optimized code has the odd write that nothing reads, and the odd read of a value that does not
    /// matter. So no single one of those is taken for proof that the result is in registers.
    fn memory_or_registers(
        &self,
        code: &Code,
        address: &Term,
        cs: Option<Place>,
        is_mangled: bool,
    ) -> Place {
        let (function, arch) = (&self.point.function, self.module.binary.arch());
        let rusts = Place::Memory(address.clone());
        // There the address of a result has a register to itself.
        if arch == Arch::Arm64 && code.takes(function.entry, arch.result_pointer()) {
            return rusts;
        }
        let [first, last] = match Vec::from_iter(cs.iter().flat_map(registers))[..] {
            [first, last] => [first, last],
            _ => arch.result_pairs().0,
        };
        if let Some(cs) = cs.as_ref().filter(|_| !is_mangled) {
            return if self.leaves_alone(code, last) { rusts } else { cs.clone() };
        }
        let is_set = code.sets_for_caller(last);
        let read = [first, last].map(|register| callers_read(self.module, function, register));
        // On x86-64 a function returns the address that it was given, unless all its calls are direct.
        let is_returned = (arch == Arch::X86_64).then(|| is_returned(address));
        match (cs, read, is_returned) {
            (Some(cs), [Some(true), Some(true)], _) => cs,
            (Some(cs), [None, None], Some(is_returned)) if is_set => {
                cs.only_if(&is_returned.is_zero(), Fault::Convention)
            }
            (Some(cs), [None, None], None) if is_set => cs,
            (_, [Some(false), _], _) if !is_set => rusts,
            (.., Some(is_returned)) => rusts.only_if(&is_returned, Fault::Convention),
            (.., None) => Place::Missing(UNKNOWN),
        }
    }

    /// Whether `register` can hold no part of the result, because nothing is ever put there.
    fn leaves_alone(&self, code: &Code, register: Register) -> bool {
        code.ignores(self.point.function.entry, register) && !self.may_be_argument(register)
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
fn may_be_cs(ty: &Type<'_>) -> bool {
    let Type::Struct(Entry::Dwarf(die)) = *ty else { return false };
    let is_namespace = |die: &Die<'_>| die.tag() == gimli::DW_TAG_namespace;
    // Tuples and references are of no crate.
    let of_crate = die.ancestors().filter(is_namespace).last().and_then(Die::name);
    let offsets = ty.members().into_iter().flatten().map(|member| member.bit_offset);
    of_crate.is_some_and(|name| !["core", "alloc", "std"].contains(&name)) && offsets.is_sorted()
}
