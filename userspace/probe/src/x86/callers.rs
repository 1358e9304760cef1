//! Who calls a function, and what they do next.

use std::collections::HashMap;
use std::sync::Arc;

use adit_symbols::Address;
use iced_x86::{FlowControl, InstructionInfoFactory, OpAccess, Register};

use super::code::{decode, direct_target, neighbours, start};
use super::jumps::{CALL, ESCAPE, JUMP};
use crate::function::Function;
use crate::module::Module;
use crate::source::Scope;

/// How many calls of a function may get a trap each.
const MAX_CALLERS: usize = 32;
/// How many bytes after a call are looked through for a use of its result.
const MAX_UNTIL_USE: u64 = 128;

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

    /// Where the bytes are those of a direct call of the function at `entry`.
    pub(crate) fn calls(&self, entry: Address) -> Vec<Address> {
        self.0.get(&entry).map_or(Vec::new(), |referrers| referrers.calls.clone())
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
    let is_own = |address: &Address| function.ranges.iter().any(|range| range.contains(address));
    let short_jumps = neighbours(module, &function.ranges)
        .filter(|insn| !insn.is_call_near() && direct_target(insn) == Some(function.entry));
    let is_jumped_to = !short_jumps
        .map(|insn| start(&insn))
        .chain(referrers.jumps.iter().copied())
        .all(|at| is_own(&at));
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

/// Whether any caller of the function at `entry` may use what it returns. `None` if it has callers
/// that cannot be seen.
pub(crate) fn is_result_used(module: &Module<'_>, entry: Address) -> Option<bool> {
    let referrers = module.references().0.get(&entry)?;
    if referrers.is_taken || referrers.calls.is_empty() || !referrers.jumps.is_empty() {
        return None;
    }
    let mut factory = InstructionInfoFactory::new();
    Some(referrers.calls.iter().any(|&call| {
        let room = module.binary.bytes_from(call + 5).map_or(0, |bytes| bytes.len() as u64);
        let mut next = decode(module.binary, &(call + 5..call + 5 + room.min(MAX_UNTIL_USE)));
        let verdict = next.find_map(|insn| {
            let used = factory.info(&insn).used_registers().iter();
            let accesses = used.filter(|used| {
                [Register::RAX, Register::ZMM0].contains(&used.register().full_register())
            });
            let reads = accesses.map(|used| used.access() != OpAccess::Write).reduce(|a, b| a || b);
            reads.or(match insn.flow_control() {
                FlowControl::Next => None,
                FlowControl::Call | FlowControl::IndirectCall => Some(false),
                // What comes after a jump is not followed.
                _ => Some(true),
            })
        });
        verdict == Some(true)
    }))
}
