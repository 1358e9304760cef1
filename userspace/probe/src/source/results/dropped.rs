//! Whether a function still returns its result.
//!
//! A compiler that sees all of a function's callers need not return what none of them uses. gcc
//! makes a clone for that. LLVM does it in place, and of two registers may keep either, which it then
//! returns in the first. Neither says what it has changed, so there a register counts only if the
//! code shows that it is used.

use std::collections::{BTreeSet, HashSet};

use adit_symbols::Address;
use adit_symbols::dwarf::Die;
use gimli::Register;

use super::{registers, rust};
use crate::code::{callers_read, callers_returning, has_unseen_callers};
use crate::function::Function;
use crate::module::Module;
use crate::source::{Place, Scope, Type, Unavailable, convention};
use crate::suffixes::has_own_convention;

const UNUSED: Unavailable = Unavailable::because("optimized out: no caller uses it");
const PARTLY_UNUSED: Unavailable = Unavailable::because("optimized out: no caller uses all of it");

/// The first versions whose LLVM marks the functions that it has changed.
const MARKING_CLANG: u32 = 15;
const MARKING_RUSTC: u32 = 65;
/// Through how many callers a result is followed, as each returns it to the next.
const MAX_CALLERS: usize = 32;

/// What the compiler may have taken from a function's result.
#[derive(Clone, Copy, PartialEq)]
enum Loss {
    None,
    Whole,
    AnyPart,
}

impl Scope<'_, '_> {
    /// Why a result may not be at `place`, where its type would have it.
    pub(super) fn dropped(&self, place: &Place) -> Option<Unavailable> {
        let (module, function, registers) = (self.module, &self.point.function, registers(place));
        let loss = if registers.is_empty() { Loss::None } else { loss(module, function) };
        if loss == Loss::None {
            return None;
        }
        let is_used =
            |&register: &Register| is_used(module, function, register, &mut HashSet::new());
        let (used, unused): (Vec<_>, Vec<_>) = registers.into_iter().partition(is_used);
        let is_set = |&it: &Register| function.code.as_ref().is_some_and(|c| c.sets_for_caller(it));
        if used.is_empty() {
            return Some(UNUSED);
        }
        (loss == Loss::AnyPart && !unused.iter().all(is_set)).then_some(PARTLY_UNUSED)
    }
}

fn loss(module: &Module<'_>, function: &Function<'_>) -> Loss {
    let Some(die) = function.die() else { return Loss::None };
    let symbols = || module.symbols().functions_at(function.entry);
    let is_private = || function.optimized && !symbols().any(|symbol| symbol.is_global);
    match die.unit().root().and_then(|unit| unit.string(gimli::DW_AT_producer)).unwrap_or("") {
        gcc if gcc.starts_with("GNU ") => {
            if symbols().any(|it| has_own_convention(it.name)) {
                Loss::Whole
            } else {
                Loss::None
            }
        }
        _ if die.holder(gimli::DW_AT_calling_convention).is_some() => Loss::AnyPart,
        producer if marks_changes(producer) => Loss::None,
        _ if is_private() && !has_unseen_callers(module, function) => Loss::AnyPart,
        _ => Loss::None,
    }
}

fn marks_changes(producer: &str) -> bool {
    let clang = || producer.split_once("clang version ")?.1.split('.').next()?.parse::<u32>().ok();
    rust::minor_version(producer).is_some_and(|minor| minor >= MARKING_RUSTC)
        || clang().is_some_and(|major| major >= MARKING_CLANG)
}

/// Whether a caller reads what `function` leaves in `register`, or returns it as a result of its own.
fn is_used<'d>(
    module: &'d Module<'d>,
    function: &Function<'d>,
    register: Register,
    seen: &mut HashSet<Address>,
) -> bool {
    // gcc keeps a value of the caller's in a register that it knows the call to leave alone.
    let is_written = function.code.as_ref().is_some_and(|code| code.may_write(register));
    if !is_written || seen.len() == MAX_CALLERS || !seen.insert(function.entry) {
        return false;
    }
    callers_read(module, function, register) == Some(true)
        || callers_returning(module, function, register).any(|caller| {
            caller.die().is_some_and(|die| result_registers(module, die).contains(&register))
                && (loss(module, &caller) == Loss::None || is_used(module, &caller, register, seen))
        })
}

/// Those in which the type of a function's result has it.
fn result_registers(module: &Module<'_>, function: Die<'_>) -> BTreeSet<Register> {
    let (arch, in_memory) = (module.binary.arch(), Place::Missing(Unavailable::OPTIMIZED_OUT));
    let place = match Type::of(function) {
        ty if matches!(ty, Type::Void) || ty.size() == Some(0) => None,
        ty if function.unit().language() == Some(gimli::DW_LANG_Rust) => {
            rust::at_exit(arch, function, &ty, in_memory)
        }
        ty => convention::at_exit(arch, &ty, in_memory),
    };
    place.as_ref().map(registers).unwrap_or_default()
}
