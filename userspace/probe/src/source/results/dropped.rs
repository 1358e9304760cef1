//! Whether a function still returns its result.
//!
//! A compiler that sees all of a function's callers need not return what none of them uses. gcc
//! makes a clone for that. LLVM does it in place, and of two registers may keep either, which it then
//! returns in the first. Neither says what it has changed, so there a register counts only if the
//! code shows that it is used.

use std::collections::{BTreeSet, HashSet};

use adit_abi::Fault;
use adit_symbols::dwarf::Die;
use adit_symbols::{Address, Arch};
use gimli::{Register, X86_64};

use super::{is_returned, producer, registers, rust};
use crate::arch::Registers;
use crate::code::{callers_read, callers_returning, clobbers, is_called_directly};
use crate::function::Function;
use crate::module::Module;
use crate::source::{Place, Scope, Type, Unavailable, convention};
use crate::suffixes::has_own_convention;
use crate::term::Term;

const UNUSED: Unavailable = Unavailable::because("optimized out: no caller uses it");
const PARTLY_UNUSED: Unavailable = Unavailable::because("optimized out: no caller uses all of it");

/// How gcc's producers begin, in every language.
const GCC: &str = "GNU ";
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

    /// The memory at `address`, if the function still takes that for its result. In a clone without
    /// one, the register has the first argument.
    pub(super) fn if_still_given(&self, address: Term) -> Place {
        let (module, function, arch) =
            (self.module, &self.point.function, self.module.binary.arch());
        let place = Place::Memory(address.clone());
        match (arch, &function.code) {
            _ if !is_gccs_clone(module, function) => place,
            (Arch::X86_64, Some(code)) if !code.may_ignore(function.entry, X86_64::RAX) => {
                place.only_if(&is_returned(&address), Fault::Convention)
            }
            (Arch::Arm64, Some(code)) if code.takes(function.entry, arch.result_pointer()) => place,
            _ => Place::Missing(UNUSED),
        }
    }
}

fn loss(module: &Module<'_>, function: &Function<'_>) -> Loss {
    let Some(die) = function.die() else { return Loss::None };
    let mut symbols = module.symbols().functions_at(function.entry);
    match producer(die) {
        _ if is_gccs_clone(module, function) => Loss::Whole,
        producer if producer.starts_with(GCC) => Loss::None,
        _ if die.holder(gimli::DW_AT_calling_convention).is_some() => Loss::AnyPart,
        producer if marks_changes(producer) || !may_be_optimized(function, die) => Loss::None,
        _ if symbols.any(|it| it.is_global) || !is_called_directly(module, function) => Loss::None,
        _ => Loss::AnyPart,
    }
}

fn is_gccs_clone(module: &Module<'_>, function: &Function<'_>) -> bool {
    function.die().is_some_and(|die| producer(die).starts_with(GCC))
        && module.symbols().functions_at(function.entry).any(|it| has_own_convention(it.name))
}

/// A short function may have no other sign of it than clang's flag. rustc gives none.
fn may_be_optimized(function: &Function<'_>, die: Die<'_>) -> bool {
    let flags = [gimli::DW_AT_call_all_calls, gimli::DW_AT_GNU_all_call_sites];
    function.optimized || flags.into_iter().any(|flag| die.has(flag)) || is_rust(die)
}

fn is_rust(function: Die<'_>) -> bool {
    function.unit().language() == Some(gimli::DW_LANG_Rust)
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
    if seen.len() == MAX_CALLERS || !seen.insert(function.entry) {
        return false;
    }
    // gcc keeps a value of the caller's in a register that it knows the call to leave alone.
    if !clobbers(module, function, register) {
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
        ty if is_rust(function) => rust::at_exit(arch, function, &ty, in_memory),
        ty => convention::at_exit(arch, &ty, in_memory),
    };
    place.as_ref().map(registers).unwrap_or_default()
}
