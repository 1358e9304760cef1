//! What a trace needs to know of an x86 instruction: its length, and how it branches.

use iced_x86::{Decoder, DecoderOptions, FlowControl, Mnemonic};

bitflags::bitflags! {
    /// What kind of branch one is. The values are perf's `PERF_IP_FLAG_*`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u16 {
        /// It is one.
        const BRANCH = 1 << 0;
        /// Something will return from it.
        const CALL = 1 << 1;
        /// It returns.
        const RETURN = 1 << 2;
        /// It might not have been taken.
        const CONDITIONAL = 1 << 3;
        /// It is a system call, or the return from one.
        const SYSCALLRET = 1 << 4;
        /// No instruction asked for it.
        const ASYNC = 1 << 5;
        /// It is an interrupt, or the return from one.
        const INTERRUPT = 1 << 6;
        /// A transaction was aborted.
        const TX_ABORT = 1 << 7;
        /// Tracing begins with it.
        const TRACE_BEGIN = 1 << 8;
        /// Tracing ends with it.
        const TRACE_END = 1 << 9;
        /// It is within a transaction.
        const IN_TX = 1 << 10;
        /// It enters a virtual machine.
        const VMENTRY = 1 << 11;
        /// It leaves one.
        const VMEXIT = 1 << 12;
    }
}

/// How code is decoded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Mode {
    Bits16 = 16,
    Bits32 = 32,
    #[default]
    Bits64 = 64,
}

/// One instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    /// Where it is.
    pub address: u64,
    /// How many bytes it has.
    pub len: u8,
    /// What kind of branch it is. Empty if it is none.
    pub flags: Flags,
    pub(crate) way: Way,
    /// Where it goes, if it says so itself.
    pub(crate) target: u64,
}

/// How the way on from an instruction is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Way {
    /// It is the next one.
    Straight,
    /// A TNT says whether it is the target.
    Conditional,
    /// It is the target.
    Jump,
    /// The same, and the next one is kept for a return.
    Call,
    /// A TIP says.
    Indirect,
    /// The same, and the next one is kept for a return.
    IndirectCall,
    /// It is the last one kept if a TNT says so. Otherwise a TIP says.
    Return,
}

/// The instructions of `bytes`, which are at `address`, up to the first that is not valid.
pub fn instructions(bytes: &[u8], address: u64, mode: Mode) -> impl Iterator<Item = Instruction> {
    let decoder = Decoder::with_ip(mode as u32, bytes, address, DecoderOptions::NO_INVALID_CHECK);
    decoder.into_iter().take_while(|it| !it.is_invalid()).map(|it| {
        let (way, flags) = kind(&it)
            .map_or((Way::Straight, Flags::empty()), |(way, flags)| (way, flags | Flags::BRANCH));
        let (address, len, target) = (it.ip(), it.len() as u8, it.near_branch_target());
        Instruction { address, len, flags, way, target }
    })
}

/// `None` unless it branches, as the SDM's table of COFI types has it.
fn kind(it: &iced_x86::Instruction) -> Option<(Way, Flags)> {
    use Mnemonic::*;
    Some(match it.mnemonic() {
        _ if it.flow_control() == FlowControl::ConditionalBranch => {
            (Way::Conditional, Flags::CONDITIONAL)
        }
        Jmp if it.is_jmp_short_or_near() => (Way::Jump, Flags::empty()),
        Jmp => (Way::Indirect, Flags::empty()),
        // A call of the next instruction is how 32-bit code learns its address. None returns from it.
        Call if it.is_call_near() && it.near_branch_target() == it.next_ip() => {
            (Way::Jump, Flags::CALL)
        }
        Call if it.is_call_near() => (Way::Call, Flags::CALL),
        Call if it.is_call_near_indirect() => (Way::IndirectCall, Flags::CALL),
        Call => (Way::Indirect, Flags::CALL),
        Ret => (Way::Return, Flags::RETURN),
        Retf => (Way::Indirect, Flags::RETURN),
        Int | Int1 | Int3 | Into => (Way::Indirect, Flags::CALL | Flags::INTERRUPT),
        Iret | Iretd | Iretq | Uiret | Erets | Eretu => {
            (Way::Indirect, Flags::RETURN | Flags::INTERRUPT)
        }
        Syscall | Sysenter => (Way::Indirect, Flags::CALL | Flags::SYSCALLRET),
        Sysret | Sysretq | Sysexit | Sysexitq => (Way::Indirect, Flags::RETURN | Flags::SYSCALLRET),
        Vmlaunch | Vmresume => (Way::Indirect, Flags::CALL | Flags::VMENTRY),
        _ => return None,
    })
}
