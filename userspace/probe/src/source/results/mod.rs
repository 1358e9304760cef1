//! What a function returns, and where that is at its `ret`. DWARF gives only the type, so the rest
//! comes from each language's conventions.

mod foreign;
mod go;
mod rust;

use std::collections::BTreeSet;

use adit_abi::Fault;
use adit_symbols::Arch;
use adit_symbols::dwarf::Die;
use gimli::Register;

use super::{Frame, Place, Scope, Type, Unavailable, Value, convention};
use crate::arch::Registers;
use crate::code::callers_read;
use crate::suffixes::has_own_convention;
use crate::term::Node;
use crate::x86;

const INLINED: Unavailable = Unavailable::because("an inlined call has no result of its own");
const UNUSED: Unavailable = Unavailable::because("optimized out: no caller uses it");
const PARTLY_UNUSED: Unavailable = Unavailable::because("optimized out: no caller uses all of it");
const UNKNOWN: Unavailable = Unavailable::because(Fault::Convention.reason());

impl<'d> Scope<'_, 'd> {
    /// The results, with their names if they have any. Without a type, it is a register.
    pub(crate) fn results(&self) -> Vec<(&'d str, Value<'d>)> {
        let arch = self.module.binary.arch();
        let Some(routine) = self.routine() else {
            let place = convention::returned(arch.result_register());
            return vec![("", Value { ty: Type::Bits(8), place })];
        };
        let mut results = match Type::of(routine) {
            _ if self.is_go() => go::results(arch, &self.parameters(), &self.signature(true)),
            Type::Void => Vec::new(),
            ty if self.is_rust() && ty.size() == Some(0) => Vec::new(),
            ty => vec![("", Value { place: self.at_exit(routine, &ty).ok_or(UNKNOWN).into(), ty })],
        };
        for (_, Value { place, .. }) in &mut results {
            if self.point.routine != 0 {
                *place = Place::Missing(INLINED);
            } else if !matches!(place, Place::Memory(_)) && self.may_drop_result(routine) {
                *place = Place::Missing(UNUSED);
            } else if self.may_drop_part(routine, place) {
                *place = Place::Missing(PARTLY_UNUSED);
            }
        }
        results
    }

    fn at_exit(&self, routine: Die<'d>, ty: &Type<'d>) -> Option<Place> {
        let arch = self.module.binary.arch();
        // Behind the hidden argument. LLVM does not always return it, as the ABI has it.
        let pointer = self.entry_value(arch.result_pointer());
        let in_memory: Place =
            pointer.map(|pointer| Place::Memory(Node::Later(pointer).into())).into();
        let cs = convention::at_exit(arch, ty, in_memory.clone());
        if !self.is_rust() {
            return cs;
        }
        let rusts = rust::at_exit(arch, routine, ty, in_memory);
        let is_mangled = routine.string(gimli::DW_AT_linkage_name).is_some();
        match (rusts, cs) {
            (Some(rusts), Some(cs)) if !is_mangled || foreign::may_be_cs(ty) => {
                self.choose(rusts, cs, is_mangled)
            }
            (rusts, _) if is_mangled => rusts,
            (_, cs) => cs,
        }
    }

    /// Of a result that takes two registers, LLVM may return only the half that the callers use, and
    /// then in the first. It says that it has changed the function, but not how.
    fn may_drop_part(&self, routine: Die<'d>, place: &Place) -> bool {
        let (function, registers) = (&self.point.function, registers(place));
        let is_returned = |&register: &Register| {
            function.code.as_ref().is_some_and(|code| code.sets_for_caller(register))
                || callers_read(self.module, function.entry, register) == Some(true)
        };
        is_changed(routine) && !self.is_go() && !registers.iter().skip(1).all(is_returned)
    }

    /// A compiler that sees all of a function's callers need not return what none of them uses.
    /// gcc makes a clone for that, and LLVM does it in place.
    fn may_drop_result(&self, routine: Die<'d>) -> bool {
        let function = &self.point.function;
        let mut symbols = self.module.symbols().functions_at(function.entry);
        let is_clone = symbols.any(|symbol| has_own_convention(symbol.name));
        let is_private =
            routine.holder(gimli::DW_AT_external).is_none() && !function.marks_statements;
        let is_changed = is_changed(routine);
        let (module, entry) = (self.module, function.entry);
        let is_used = || match module.binary.arch() {
            Arch::X86_64 => x86::is_result_used(module, entry),
            _ => module.callers().is_result_used(module.binary, entry, is_clone || is_changed),
        };
        !self.is_go()
            && function.optimized
            && (is_clone || is_private || is_changed)
            && is_used() == Some(false)
    }
}

fn is_changed(routine: Die<'_>) -> bool {
    routine.holder(gimli::DW_AT_calling_convention).is_some()
}

/// Those that a result is in.
fn registers(place: &Place) -> BTreeSet<Register> {
    match place {
        Place::Pieces(pieces) => pieces.iter().flat_map(|(_, piece)| registers(piece)).collect(),
        Place::Word(word) if let Node::Returned(register) = *word.node() => [register].into(),
        _ => BTreeSet::new(),
    }
}
