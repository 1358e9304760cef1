//! Who calls a function.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use adit_symbols::Address;

use super::code::{direct_target, neighbours, start};
use super::jumps::{CALL, ESCAPE, JUMP};
use crate::function::Function;
use crate::module::Module;
use crate::source::Scope;

/// How many calls of a function may get a trap each.
const MAX_CALLERS: usize = 32;

/// All that could refer to each function of a binary. It is found from the bytes alone, which errs
/// on the safe side.
pub(crate) struct References(HashMap<Address, Referrers>);

#[derive(Default)]
struct Referrers {
    /// Where each direct call or jump starts.
    calls: Vec<Address>,
    jumps: Vec<Address>,
    /// Whether its address is in an instruction, in data, or among the exported symbols.
    is_taken: bool,
}

impl References {
    pub(crate) fn scan(module: &Module<'_>) -> Self {
        let entries =
            module.symbols().functions().map(|symbol| (symbol.address, Referrers::default()));
        let mut all = HashMap::<_, _>::from_iter(entries);
        // Few bytes make an address near the code at all, and fewer one that passes this sieve.
        const SIEVE: u64 = 1 << 23;
        let mut sieve = vec![false; SIEVE as usize];
        all.keys().for_each(|entry| sieve[(entry.0 % SIEVE) as usize] = true);
        let (low, high) = (all.keys().min().copied(), all.keys().max().copied());
        let is_near = |address: &Address| {
            (low..=high).contains(&Some(*address)) && sieve[(address.0 % SIEVE) as usize]
        };

        for (base, code) in module.binary.code() {
            for (at, &[before, opcode, a, b, c, d]) in (0..).zip(code.array_windows()) {
                let target = base + (at + 6) + i32::from_le_bytes([a, b, c, d]) as u64;
                let Some(referrers) = Some(target).filter(is_near).and_then(|to| all.get_mut(&to))
                else {
                    continue;
                };
                match (before, opcode) {
                    (_, CALL) => referrers.calls.push(base + (at + 1)),
                    (_, JUMP) => referrers.jumps.push(base + (at + 1)),
                    (ESCAPE, 0x80..=0x8f) => referrers.jumps.push(base + at),
                    // An operand that counts from the instruction pointer.
                    _ => referrers.is_taken |= opcode & 0xc7 == 0x05,
                }
            }
        }
        // An instruction can have an absolute address in it only if the binary never moves.
        let step = if module.binary.is_fixed() { 1 } else { 8 };
        for bytes in module.binary.image() {
            let words = (0..bytes.len()).step_by(step).filter_map(|at| bytes[at..].first_chunk());
            for address in
                words.map(|&word| Address(u32::from_le_bytes(word).into())).filter(is_near)
            {
                all.get_mut(&address).into_iter().for_each(|referrers| referrers.is_taken = true);
            }
        }
        // Those words are only the low halves of addresses.
        all.iter_mut()
            .for_each(|(entry, referrers)| referrers.is_taken |= entry.0 > u32::MAX.into());
        Self(all)
    }
}

/// Where the bytes are those of a direct call of `function`, and then of a jump to it from outside.
pub(crate) fn calls_and_jumps(module: &Module<'_>, function: &Function<'_>) -> Vec<Address> {
    let Some(referrers) = module.references().0.get(&function.entry) else { return Vec::new() };
    referrers.calls.iter().copied().chain(referrers.jumps_from_outside(module, function)).collect()
}

impl Referrers {
    /// The scan of bytes finds only the long jumps.
    fn jumps_from_outside(
        &self,
        module: &Module<'_>,
        function: &Function<'_>,
    ) -> BTreeSet<Address> {
        let is_own =
            |address: &Address| function.ranges.iter().any(|range| range.contains(address));
        let short_jumps = neighbours(module, &function.ranges)
            .filter(|insn| !insn.is_call_near() && direct_target(insn) == Some(function.entry));
        let all = short_jumps.map(|insn| start(&insn)).chain(self.jumps.iter().copied());
        all.filter(|at| !is_own(at)).collect()
    }
}

/// Each address that a call of the function of `scope` can return to, with the function that it is
/// in. `None` unless those are all, and nothing but that return leads to them.
pub(crate) fn return_addresses<'d>(
    scope: &Scope<'_, 'd>,
) -> Option<Vec<(Arc<Function<'d>>, Address)>> {
    let (module, function) = (scope.module, &scope.point.function);
    let die = function
        .die()
        .filter(|die| die.unit().language() != Some(gimli::DW_LANG_Mips_Assembler))?;
    // Go finds methods by their distance from the start of the code.
    let is_method = scope.is_go() && die.name()?.rsplit('/').next()?.matches('.').count() > 1;
    let referrers = module.references().0.get(&function.entry).filter(|_| !is_method)?;
    let is_jumped_to = !referrers.jumps_from_outside(module, function).is_empty();
    if referrers.is_taken || is_jumped_to || !(1..=MAX_CALLERS).contains(&referrers.calls.len()) {
        return None;
    }
    let after = |&call: &Address| {
        let caller = module.function_at(module.frames().function_around(call)?.start).ok()?;
        let (code, after) = (caller.code.as_ref()?.x86()?, call + 5);
        let is_only_way =
            code.index(call).is_some() && code.knows_ways_to(after) && !code.is_target(after);
        is_only_way.then_some((caller, after))
    };
    referrers.calls.iter().map(after).collect()
}
