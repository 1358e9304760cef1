//! What a function calls, and who calls it.

use std::collections::HashMap;
use std::ops::Range;

use adit_symbols::arm64::{Branch, Insn, stub_slot};
use adit_symbols::{Address, Arch};
use gimli::AArch64;

use super::code::{decode, flow};
use super::operands::Operands;
use super::trap::hint;
use crate::arch::Registers;
use crate::code::{Callee, Flow, Survey};
use crate::module::Module;

/// Where a call or jump goes. Sees through the PLT.
pub(super) fn callee<'d>(module: &Module<'d>, insn: Insn) -> Callee<'d> {
    let Some(to) = target(insn) else { return Callee::Unknown };
    let slot = module.binary.bytes_from(to).and_then(|code| stub_slot(to, code));
    slot.and_then(|slot| Callee::through(module, slot)).unwrap_or(Callee::Own(to))
}

fn target(insn: Insn) -> Option<Address> {
    match insn.branch()? {
        Branch::Jump(to) | Branch::Conditional(to) | Branch::Call(to) => Some(to),
        _ => None,
    }
}

/// Surveys the function in `range`, which `has_return_address` if it returns for the probed one.
pub(crate) fn survey<'d>(
    module: &Module<'d>,
    range: &Range<Address>,
    has_return_address: bool,
) -> Survey<'d> {
    let (insns, mut found) = (Vec::from_iter(decode(module.binary, range)), Survey::default());
    for (index, &insn) in insns.iter().enumerate() {
        found.targets.extend(target(insn));
        found.switches_stacks |= switches_stacks(insn);
        found.uses_return_address |= has_return_address && uses_return_address(insn);
        match flow(insn, &insns[..index]) {
            Flow::Call => found.calls.push(callee(module, insn)),
            Flow::Computed => found.jumps.push(Callee::Unknown),
            Flow::Jump(to) | Flow::Conditional(to) if !range.contains(&to) => {
                found.jumps.push(callee(module, insn));
            }
            _ => {}
        }
    }
    found
}

/// Compilers restore the stack pointer from a register too, but only from one that they saved it in.
fn switches_stacks(insn: Insn) -> bool {
    let from = insn.register(5);
    insn.is(0xffff_fc1f, 0x9100_001f) && from != AArch64::SP && !Arch::Arm64.preserves(from)
}

/// Whether it does more with the link register than to sign it, save it in the frame, or return.
fn uses_return_address(insn: Insn) -> bool {
    const XPACLRI: u32 = 7;
    let reads = |register| Operands::of(insn).is_some_and(|known| known.reads.contains(&register));
    match hint(insn) {
        Some(hint) => hint == XPACLRI,
        None => insn.branch().is_none() && reads(AArch64::X30) && !reads(AArch64::SP),
    }
}

/// The direct calls in a binary, and its jumps between functions, by where they go.
pub(crate) struct Callers(HashMap<Address, Vec<Address>>);

impl Callers {
    pub(crate) fn scan(module: &Module<'_>) -> Self {
        let entries = module.symbols().functions().map(|symbol| (symbol.address, Vec::new()));
        let mut all = HashMap::<_, _>::from_iter(entries);
        for insn in module.binary.code().flat_map(|(start, code)| Insn::all(start, code)) {
            if let Some(Branch::Call(to) | Branch::Jump(to)) = insn.branch() {
                all.get_mut(&to).into_iter().for_each(|callers| callers.push(insn.address));
            }
        }
        Self(all)
    }

    /// The direct calls of the function at `entry`, and the jumps to it.
    pub(crate) fn calls(&self, entry: Address) -> Vec<Address> {
        self.0.get(&entry).cloned().unwrap_or_default()
    }
}
