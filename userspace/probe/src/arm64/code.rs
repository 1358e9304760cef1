//! The instructions of one function.

use std::collections::HashSet;
use std::ops::{Deref, Range};

use adit_abi::Binary::{And, Or, Shr, Xor};
use adit_symbols::arm64::{Branch, Insn};
use adit_symbols::{Address, Arch, Binary};
use gimli::{AArch64, Register};

use super::operands::{Operands, mnemonic};
use super::{calls, trap};
use crate::arch::{ARM64_PSTATE, Registers};
use crate::code::{Access, Callee, Flow, Graph, Hints};
use crate::module::Module;
use crate::site::Placement;
use crate::term::Term;

/// How many instructions before a `switch`'s jump its address is worked out, at most.
const SWITCH_REACH: usize = 3;

pub(crate) struct Code {
    /// By the graph's indices.
    insns: Vec<Insn>,
    graph: Graph,
    is_complete: bool,
}

impl Deref for Code {
    type Target = Graph;

    fn deref(&self) -> &Graph {
        &self.graph
    }
}

impl Code {
    pub(crate) fn decode(
        module: &Module<'_>,
        entry: Address,
        ranges: &[Range<Address>],
        hints: &Hints,
    ) -> Self {
        let mut insns =
            Vec::from_iter(ranges.iter().flat_map(|range| decode(module.binary, range)));
        insns.sort_by_key(|insn| insn.address);
        // Go and assemblers keep constants among the instructions. A trap would change them.
        let constants: HashSet<_> = insns.iter().flat_map(|&insn| words_loaded(insn)).collect();
        insns.retain(|insn| !constants.contains(&insn.address));

        let step = |(index, insn): (usize, &Insn)| {
            (insn.address..insn.address + Insn::SIZE, flow(*insn, &insns[..index]))
        };
        let steps = Vec::from_iter(insns.iter().enumerate().map(step));
        let pads: Option<Vec<_>> =
            ranges.iter().map(|range| module.frames().landing_pads(range.start)).collect();
        let is_complete = pads.is_some()
            && steps
                .iter()
                .all(|(bytes, flow)| *flow != Flow::Computed || hints.is_tail_call(bytes));
        let pads = pads.unwrap_or_default().concat();
        let targets = steps.iter().filter_map(|(_, flow)| flow.target());
        let explained: HashSet<_> = targets.chain(pads.iter().copied()).chain([entry]).collect();
        let graph = Graph::new(steps, pads, hints, |_, address| explained.contains(&address));
        Self { insns, graph, is_complete }
    }

    pub(super) fn insn(&self, index: usize) -> Insn {
        self.insns[index]
    }

    pub(crate) fn is_complete(&self) -> bool {
        self.is_complete
    }

    pub(crate) fn same_operation(&self, a: Address, b: Address) -> bool {
        let operation = |address| {
            let index = self.index(address)?;
            // A copy of a test often has its branch reversed.
            let is_test = matches!(self.flow(index), Flow::Conditional(_));
            Some((!is_test).then(|| mnemonic(self.insns[index])))
        };
        operation(a) == operation(b)
    }

    pub(crate) fn past_landing(&self, address: Address) -> Option<Address> {
        trap::is_landing(self.insns[self.index(address)?]).then(|| address + Insn::SIZE)
    }

    /// An `adrp` may be far from its `add`, so each of a register's pages counts for each `add` to it.
    pub(crate) fn addresses_taken(&self) -> Vec<Address> {
        let offsets = |base: Register| {
            let adds = self.insns.iter().filter(|insn| insn.is(0xffc0_0000, 0x9100_0000));
            adds.filter(move |add| add.register(5) == base).map(|add| add.field(10, 12))
        };
        let mut taken = Vec::new();
        for (insn, address) in self.insns.iter().filter_map(|it| Some((it, it.address_taken()?))) {
            match insn.field(31, 1) {
                0 => taken.push(address),
                _ => taken.extend(offsets(insn.register(0)).map(|low| address + u64::from(low))),
            }
        }
        taken
    }

    pub(crate) fn callee<'d>(&self, module: &Module<'d>, index: usize) -> Callee<'d> {
        calls::callee(module, self.insns[index])
    }

    pub(crate) fn access(&self, index: usize, register: Register) -> Access {
        let Some(Operands { reads, writes, mnemonic }) = Operands::of(self.insns[index]) else {
            return Access { reads: true, ..Access::default() };
        };
        // A store may step its base, and a comparison may be a subtraction.
        let is_purpose = (writes == [register] || mnemonic == "ldp" && writes.contains(&register))
            && !mnemonic.starts_with("st")
            && !["subs", "adds", "ands", "cmp", "cmn", "tst"].contains(&&*mnemonic);
        Access { reads: reads.contains(&register), writes: writes.contains(&register), is_purpose }
    }

    pub(crate) fn is_taken(&self, index: usize) -> Option<Term> {
        let insn = self.insns[index];
        let operand = match insn.register(0) {
            AArch64::SP => Term::from(0),
            register => register.into(),
        };
        let (holds, is_negated) = match insn.word >> 25 & 0x3f {
            // `b.cond`, whose last two conditions both mean always.
            0x2a => (condition(insn.field(1, 3)), insn.field(0, 1) == 1 && insn.field(0, 4) != 15),
            // `cbz` and `tbz`
            0x1a => (operand.narrow(4 << insn.field(31, 1), false), insn.field(24, 1) == 0),
            0x1b => {
                (bit(operand, insn.field(31, 1) << 5 | insn.field(19, 5)), insn.field(24, 1) == 0)
            }
            _ => return None,
        };
        Some(if is_negated { holds.is_zero() } else { holds })
    }

    pub(crate) fn jump_register(&self, index: usize) -> Option<Register> {
        let Branch::JumpVia(register) = self.insns[index].branch()? else { return None };
        Some(register)
    }

    pub(crate) fn moves_stack(&self, index: usize) -> bool {
        Operands::of(self.insns[index]).is_none_or(|known| known.writes.contains(&AArch64::SP))
    }

    pub(crate) fn trap_at(&self, binary: &Binary, index: usize) -> Option<Placement> {
        trap::place(binary, self.address(index)).ok()
    }
}

pub(super) fn decode<'a>(
    binary: &'a Binary,
    range: &Range<Address>,
) -> impl Iterator<Item = Insn> + use<'a> {
    Insn::all(range.start, binary.bytes(range).unwrap_or_default())
}

/// Where `insn` leads, which comes after `before`.
pub(super) fn flow(insn: Insn, before: &[Insn]) -> Flow {
    match insn.branch() {
        Some(Branch::Jump(to)) => Flow::Jump(to),
        Some(Branch::Conditional(to)) => Flow::Conditional(to),
        Some(Branch::Call(_) | Branch::CallVia) => Flow::Call,
        Some(Branch::JumpVia(register)) if is_switch(register, before) => Flow::Switch,
        Some(Branch::JumpVia(_)) => Flow::Computed,
        Some(Branch::Return) => Flow::Return,
        // Some linkers pad with zeroes.
        None if insn.word == trap::NOP || insn.word == 0 => Flow::Idle,
        // `brk` and `udf`
        None if insn.is(0xffe0_001f, 0xd420_0000) || insn.word >> 16 == 0 => Flow::Stop,
        None => Flow::Next,
    }
}

/// gcc and LLVM add a table's entry to a label. Go loads the address into a register that no tail
/// call can use, since the callee would have to leave it as it was.
fn is_switch(target: Register, before: &[Insn]) -> bool {
    let adds = |insn: &Insn| insn.is(0xff00_0000, 0x8b00_0000) && insn.register(0) == target;
    Arch::Arm64.preserves(target) || before.iter().rev().take(SWITCH_REACH).any(adds)
}

/// The words that `insn` reads as a constant.
fn words_loaded(insn: Insn) -> impl Iterator<Item = Address> {
    let (size, is_vector) = (insn.field(30, 2), insn.field(26, 1) == 1);
    let words = if is_vector { 1 << size } else { 1 + u64::from(size == 1) };
    insn.literal()
        .into_iter()
        .flat_map(move |at| (0..words).map(move |word| at + Insn::SIZE * word))
}

/// Not zero if the first of the pair of conditions with this `number` holds.
fn condition(number: u32) -> Term {
    let [negative, zero, carry, overflow] = [31, 30, 29, 28].map(|at| bit(ARM64_PSTATE.into(), at));
    let less = negative.clone().apply(Xor, overflow.clone());
    match number {
        0 => zero,
        1 => carry,
        2 => negative,
        3 => overflow,
        4 => carry.apply(And, zero.is_zero()),
        5 => less.is_zero(),
        6 => less.apply(Or, zero).is_zero(),
        _ => 1.into(),
    }
}

fn bit(word: Term, at: u32) -> Term {
    word.apply(Shr, u64::from(at)).apply(And, 1)
}
