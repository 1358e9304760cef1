//! What the kernel does with the instruction that a uprobe replaces.
//!
//! This follows `arch/x86/kernel/uprobes.c`, and holds for every kernel from 6.1 on.

use iced_x86::{Code as Form, EncodingKind, Instruction, Mnemonic, OpCodeTableKind, Register};

/// How the trapped instruction gets run, the cheapest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Trap {
    /// The kernel does its work itself.
    Emulated,
    /// It does nothing, so our program can step the thread over it where the kernel allows that.
    NoOp,
    /// The kernel runs a copy under the debug trap. It costs three to fifteen times as much.
    SingleStepped,
    /// Linux 6.18 turns a probed five-byte `nop` into a call, which overwrites the red zone.
    Rewritten,
    /// The kernel refuses it, or would run it wrongly.
    Refused,
}

impl Trap {
    pub(super) fn of(insn: &Instruction) -> Self {
        let form = insn.op_code();
        let opcode = form.op_code() >> (8 * form.op_code_len().saturating_sub(1));
        let legacy = insn.encoding() == EncodingKind::Legacy;
        // The kernel takes a vector instruction's opcode for the one-byte opcode of that number.
        let as_one_byte = !legacy || form.table() == OpCodeTableKind::Normal;
        let refused_prefix = insn.has_lock_prefix()
            || matches!(
                insn.segment_prefix(),
                Register::ES | Register::CS | Register::SS | Register::DS
            );

        if insn.is_invalid()
            || refused_prefix
            || (as_one_byte && is_refused(opcode))
            || (!legacy && is_mistaken_for_a_branch(opcode))
            || (as_one_byte && opcode == 0x90 && insn.mnemonic() == Mnemonic::Xchg)
            || matches!(insn.mnemonic(), Mnemonic::Syscall | Mnemonic::Sysenter | Mnemonic::Xbegin)
        {
            return Self::Refused;
        }
        let relative =
            insn.is_jcc_short_or_near() || insn.is_jmp_short_or_near() || insn.is_call_near();
        match (insn.mnemonic(), insn.len()) {
            // A branch with an operand-size prefix pads TLS calls, and is refused.
            (_, 7..) if relative => Self::Refused,
            _ if relative => Self::Emulated,
            (Mnemonic::Push, ..=2) if insn.code() == Form::Push_r64 => Self::Emulated,
            (Mnemonic::Nop, 1) => Self::Emulated,
            // So is the same prefix on the one-byte `nop`.
            (Mnemonic::Nop, 2) => Self::Refused,
            (Mnemonic::Nop, 5) => Self::Rewritten,
            (Mnemonic::Nop | Mnemonic::Endbr64, _) => Self::NoOp,
            _ => Self::SingleStepped,
        }
    }
}

/// Opcodes that are invalid in 64-bit mode, do I/O, or raise interrupts.
fn is_refused(opcode: u32) -> bool {
    matches!(
        opcode,
        0x06 | 0x07 | 0x0e | 0x16 | 0x17 | 0x1e | 0x1f | 0x27 | 0x2f | 0x37 | 0x3f
            | 0x60..=0x62 | 0x6c..=0x6f | 0x82 | 0x9a | 0xcc..=0xcf | 0xd4..=0xd6
            | 0xe4..=0xe7 | 0xea | 0xec..=0xef | 0xf1 | 0xf4 | 0xfa | 0xfb
    )
}

/// Opcodes that the kernel emulates as a jump, or fixes up as a return or `popf`. It would skip a
/// `vpcmpeqb`, whose opcode is that of `je`.
fn is_mistaken_for_a_branch(opcode: u32) -> bool {
    matches!(
        opcode,
        0x0f | 0x70..=0x7f | 0x90 | 0x9d | 0xc2 | 0xc3 | 0xca | 0xcb | 0xe8 | 0xe9 | 0xeb | 0xff
    )
}

#[cfg(test)]
mod tests {
    use iced_x86::{Decoder, DecoderOptions};

    use super::*;

    #[test]
    fn each_kind_of_instruction_gets_the_kernels_treatment() {
        let cases: [(&str, &[u8], Trap); 19] = [
            ("push %rbp", b"\x55", Trap::Emulated),
            ("push %r15", b"\x41\x57", Trap::Emulated),
            ("nop", b"\x90", Trap::Emulated),
            ("jne rel8", b"\x75\x10", Trap::Emulated),
            ("jne rel32", b"\x0f\x85\0\x01\0\0", Trap::Emulated),
            ("call rel32", b"\xe8\0\x01\0\0", Trap::Emulated),
            ("endbr64", b"\xf3\x0f\x1e\xfa", Trap::NoOp),
            ("push $1", b"\x6a\x01", Trap::SingleStepped),
            ("ret", b"\xc3", Trap::SingleStepped),
            ("pxor %xmm0,%xmm0", b"\x66\x0f\xef\xc0", Trap::SingleStepped),
            ("vmovsd (%rdi),%xmm0", b"\xc5\xfb\x10\x07", Trap::SingleStepped),
            ("nopl 0(%rax,%rax)", b"\x0f\x1f\x44\0\0", Trap::Rewritten),
            ("xchg %ax,%ax", b"\x66\x90", Trap::Refused),
            ("xchg %r8,%rax", b"\x49\x90", Trap::Refused),
            ("lock incl (%rdi)", b"\xf0\xff\x07", Trap::Refused),
            ("notrack jmp *%rax", b"\x3e\xff\xe0", Trap::Refused),
            ("vpxor %xmm0,%xmm0,%xmm0", b"\xc5\xf9\xef\xc0", Trap::Refused),
            ("vpcmpeqb (%rdi),%ymm0,%ymm1", b"\xc5\xfd\x74\x0f", Trap::Refused),
            ("data16 data16 rex.W call", b"\x66\x66\x48\xe8\0\x01\0\0", Trap::Refused),
        ];
        for (text, bytes, expected) in cases {
            let insn = Decoder::new(64, bytes, DecoderOptions::NONE).decode();
            assert_eq!((insn.len(), Trap::of(&insn)), (bytes.len(), expected), "{text}");
        }
    }
}
