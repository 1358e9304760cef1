//! What a function returns, and where that is at its `ret`. DWARF gives only the type, so the rest
//! comes from each language's conventions.

mod dropped;
mod foreign;
mod go;
mod rust;

use std::collections::BTreeSet;

use adit_abi::{Binary, Fault};
use adit_symbols::dwarf::Die;
use gimli::{Register, X86_64};

use super::{Frame, Place, Scope, Type, Unavailable, Value, convention};
use crate::arch::Registers;
use crate::term::{Node, Term};

const INLINED: Unavailable = Unavailable::because("an inlined call has no result of its own");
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
            } else if !self.is_go()
                && let Some(why) = self.dropped(place)
            {
                *place = Place::Missing(why);
            }
        }
        results
    }

    fn at_exit(&self, routine: Die<'d>, ty: &Type<'d>) -> Option<Place> {
        let arch = self.module.binary.arch();
        // Behind the hidden argument. LLVM does not always return it, as the ABI has it.
        let pointer = self.entry_value(arch.result_pointer());
        let in_memory: Place =
            pointer.map(|pointer| self.if_still_given(Node::Later(pointer).into())).into();
        let cs = convention::at_exit(arch, ty, in_memory.clone());
        if !self.is_rust() {
            return cs;
        }
        let is_mangled = routine.string(gimli::DW_AT_linkage_name).is_some();
        let Some(rusts) = rust::at_exit(arch, routine, ty, in_memory) else {
            return cs.filter(|_| !is_mangled);
        };
        // Half of a pair in the first register would pass for all of it, packed as C has it.
        match self.dropped(&rusts) {
            Some(why) => Some(Place::Missing(why)),
            None => self.choose(ty, (rusts, cs), is_mangled),
        }
    }
}

/// Not zero at the exits where a function on x86-64 returns `address`.
fn is_returned(address: &Term) -> Term {
    Term::from(Node::Returned(X86_64::RAX)).apply(Binary::Xor, address.clone()).is_zero()
}

/// The compiler of `function`, as it names itself.
fn producer(function: Die<'_>) -> &str {
    function.unit().root().and_then(|unit| unit.string(gimli::DW_AT_producer)).unwrap_or_default()
}

/// Those that a result is in.
fn registers(place: &Place) -> BTreeSet<Register> {
    match place {
        Place::Pieces(pieces) => pieces.iter().flat_map(|(_, piece)| registers(piece)).collect(),
        Place::Word(word) if let Node::Returned(register) = *word.node() => [register].into(),
        _ => BTreeSet::new(),
    }
}
