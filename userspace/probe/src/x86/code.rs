//! The instructions of one function.

use std::collections::HashSet;
use std::ops::{Deref, Range};

use adit_symbols::{Address, Binary};
use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory};
use iced_x86::{Mnemonic, OpAccess, Register};

use super::effects::{number, writes};
use super::switch::Switches;
use super::trap::Trap;
use super::{calls, jumps, placement};
use crate::code::{Access, Callee, Flow, Graph, Hints};
use crate::module::Module;
use crate::site::Placement;
use crate::term::Term;

/// How far a one-byte displacement reaches.
const SHORT_JUMP_REACH: u64 = 130;

pub(crate) struct Code {
    /// By the graph's indices.
    insns: Vec<Instruction>,
    graph: Graph,
    /// Where control can arrive other than from the instruction before, as far as can be seen.
    targets: HashSet<Address>,
    /// Those of them that something else than a direct jump of this function leads to.
    unexplained: HashSet<Address>,
    /// Jumps that could go anywhere in the function.
    pub(super) computed_jumps: Vec<Address>,
    /// Why `targets` may be incomplete for another reason.
    pub(super) doubt: Option<&'static str>,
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
        let mut insns: Vec<_> =
            ranges.iter().flat_map(|range| decode(module.binary, range)).collect();
        insns.sort_by_key(Instruction::ip);
        let pads: Option<Vec<_>> =
            ranges.iter().map(|r| module.frames().landing_pads(r.start)).collect();
        let doubt = match pads {
            _ if insns.iter().any(Instruction::is_invalid) => Some("the function does not decode"),
            None => Some("the function's landing pads are unknown"),
            Some(_) => None,
        };
        let landing_pads = pads.unwrap_or_default().concat();

        let mut unexplained = HashSet::from_iter(landing_pads.iter().copied());
        unexplained.extend(insns.iter().filter(|insn| is_endbr(insn)).map(start).chain([entry]));
        if hints.entered_from_outside {
            unexplained.extend(entries_from_outside(module, ranges, &insns));
        }
        let mut targets: HashSet<_> = insns.iter().filter_map(direct_target).collect();
        targets.extend(&unexplained);

        let switches = Switches { module, insns: &insns };
        let step = |(index, insn)| {
            (start(insn)..end(insn), flow(insn, || switches.is_at(index, &targets)))
        };
        let steps = Vec::from_iter(insns.iter().enumerate().map(step));
        // Under control-flow protection, a jump lands on an `endbr64` unless it says `notrack`.
        let protected = insns.iter().any(|insn| start(insn) == entry && is_endbr(insn));
        let (mut computed_jumps, mut has_switch) = (Vec::new(), false);
        for (insn, (bytes, flow)) in insns.iter().zip(&steps) {
            match flow {
                Flow::Switch if !hints.is_tail_call(bytes) => has_switch = true,
                Flow::Computed
                    if !hints.is_tail_call(bytes)
                        && (!protected || insn.segment_prefix() == Register::DS) =>
                {
                    computed_jumps.push(bytes.start);
                }
                _ => {}
            }
        }

        let is_explained = |index: usize, address| {
            let is_only_marked = || is_endbr(&insns[index]) && !landing_pads.contains(&address);
            address == entry || (targets.contains(&address) && !is_only_marked())
        };
        let graph = Graph::new(steps, landing_pads.clone(), hints, is_explained);
        let tabled = if has_switch { switches.cases() } else { Vec::new() };
        targets.extend(&tabled);
        unexplained.extend(tabled);
        Self { insns, graph, targets, unexplained, computed_jumps, doubt }
    }

    pub(super) fn insns(&self) -> &[Instruction] {
        &self.insns
    }

    pub(crate) fn is_complete(&self) -> bool {
        self.doubt.is_none() && self.computed_jumps.is_empty()
    }

    pub(crate) fn same_operation(&self, a: Address, b: Address) -> bool {
        let operation = |address| {
            let insn = &self.insns[self.index(address)?];
            // A copy of a test often has its branch reversed.
            Some(if insn.is_jcc_short_or_near() { Mnemonic::Je } else { insn.mnemonic() })
        };
        operation(a) == operation(b)
    }

    pub(crate) fn past_landing(&self, address: Address) -> Option<Address> {
        Some(&self.insns[self.index(address)?]).filter(|insn| is_endbr(insn)).map(end)
    }

    /// The address after the call with which a kernel's function at `entry` begins, for ftrace.
    /// `None` if a jump leads there too, or if the kernel may patch what is there.
    pub(crate) fn past_ftrace_call(&self, entry: Address) -> Option<Address> {
        let index = self.index(self.past_landing(entry).unwrap_or(entry))?;
        let [call, next] = self.insns.get(index..)?.first_chunk()?;
        let is_plain = next.flow_control() == FlowControl::Next && next.mnemonic() != Mnemonic::Nop;
        Some(end(call)).filter(|&at| call.is_call_near() && is_plain && !self.is_target(at))
    }

    pub(super) fn is_target(&self, address: Address) -> bool {
        self.targets.contains(&address)
    }

    /// Whether [`jumps_to`](Graph::jumps_to) and the instruction before are the only ways there.
    pub(super) fn knows_ways_to(&self, address: Address) -> bool {
        self.is_complete() && !self.unexplained.contains(&address)
    }

    pub(crate) fn addresses_taken(&self) -> Vec<Address> {
        let taken = |insn: &Instruction| match insn.mnemonic() {
            Mnemonic::Lea if insn.is_ip_rel_memory_operand() => {
                Some(Address(insn.ip_rel_memory_address()))
            }
            Mnemonic::Mov => insn.try_immediate(1).ok().map(Address),
            _ => None,
        };
        self.insns.iter().filter_map(taken).collect()
    }

    pub(crate) fn callee<'d>(&self, module: &Module<'d>, index: usize) -> Callee<'d> {
        calls::callee(module, &self.insns[index])
    }

    pub(crate) fn is_taken(&self, index: usize) -> Option<Term> {
        jumps::is_taken(&self.insns[index])
    }

    pub(crate) fn jump_register(&self, index: usize) -> Option<gimli::Register> {
        number(self.insns[index].op0_register())
    }

    pub(crate) fn access(&self, index: usize, register: gimli::Register) -> Access {
        let (insn, mut factory, mut access) =
            (&self.insns[index], InstructionInfoFactory::new(), Access::default());
        for used in factory.info(insn).used_registers() {
            if number(used.register()) == Some(register) {
                access.reads |= !matches!(used.access(), OpAccess::Write | OpAccess::CondWrite);
                access.writes |= writes(used.access());
            }
        }
        // Unoptimized code compares by subtracting.
        let is_test = self.insns.get(index + 1).is_some_and(|next| next.rflags_read() != 0);
        access.is_purpose = access.writes
            && number(insn.op0_register()) == Some(register)
            && (insn.op_count() > 1 || matches!(insn.mnemonic(), Mnemonic::Inc | Mnemonic::Dec))
            && !(is_test && insn.rflags_modified() != 0);
        access
    }

    pub(crate) fn moves_stack(&self, index: usize) -> bool {
        self.insns[index].stack_pointer_increment() != 0
    }

    pub(crate) fn trap_at(&self, binary: &Binary, index: usize) -> Option<Placement> {
        let is_safe = Trap::of(binary.bytes_from(self.address(index))?) <= Trap::SingleStepped;
        is_safe.then(|| placement::at(binary, self, index))
    }
}

/// Where `insn` leads.
pub(super) fn flow(insn: &Instruction, is_switch: impl Fn() -> bool) -> Flow {
    let target = Address(insn.near_branch_target());
    match insn.flow_control() {
        _ if matches!(insn.mnemonic(), Mnemonic::Nop | Mnemonic::Int3) => Flow::Idle,
        FlowControl::Call | FlowControl::IndirectCall => Flow::Call,
        FlowControl::UnconditionalBranch => Flow::Jump(target),
        FlowControl::IndirectBranch if is_switch() => Flow::Switch,
        FlowControl::IndirectBranch => Flow::Computed,
        FlowControl::Return => Flow::Return,
        FlowControl::Exception => Flow::Stop,
        // That includes `xbegin`, which jumps when its transaction aborts.
        _ => direct_target(insn).map_or(Flow::Next, Flow::Conditional),
    }
}

/// Where other functions may jump or call into these instructions.
fn entries_from_outside(
    module: &Module<'_>,
    ranges: &[Range<Address>],
    insns: &[Instruction],
) -> Vec<Address> {
    let has_symbol = |address| module.symbols().functions_at(address).next().is_some();
    let from_afar =
        |&address: &Address| module.jump_targets().contains(address) || has_symbol(address);

    let short_jumps = neighbours(module, ranges).filter_map(|insn| direct_target(&insn));
    insns.iter().map(start).filter(from_afar).chain(short_jumps).collect()
}

/// The instructions of the functions that are near enough to reach `ranges` by a short jump.
pub(super) fn neighbours<'a>(
    module: &'a Module<'_>,
    ranges: &[Range<Address>],
) -> impl Iterator<Item = Instruction> + use<'a> {
    let mut functions = HashSet::new();
    for range in ranges {
        for first in [Address(range.start.0.saturating_sub(SHORT_JUMP_REACH)), range.end] {
            // No byte is passed over: a function that only jumps on has but two.
            let (mut at, end) = (first, Address(first.0.saturating_add(SHORT_JUMP_REACH)));
            while at < end {
                let function = module.frames().function_around(at);
                at = function.as_ref().map_or(at + 1, |function| function.end.max(at + 1));
                functions.extend(function);
            }
        }
    }
    let binary = module.binary;
    functions.into_iter().flat_map(move |range| decode(binary, &range))
}

pub(super) fn decode<'a>(
    binary: &'a Binary,
    range: &Range<Address>,
) -> impl Iterator<Item = Instruction> + use<'a> {
    let bytes = binary.bytes(range).unwrap_or_default();
    Decoder::with_ip(64, bytes, range.start.0, DecoderOptions::NONE).into_iter()
}

pub(super) fn direct_target(insn: &Instruction) -> Option<Address> {
    Some(Address(insn.near_branch_target())).filter(|target| target.0 != 0)
}

pub(super) fn is_endbr(insn: &Instruction) -> bool {
    insn.mnemonic() == Mnemonic::Endbr64
}

pub(super) fn start(insn: &Instruction) -> Address {
    Address(insn.ip())
}

fn end(insn: &Instruction) -> Address {
    Address(insn.next_ip())
}
