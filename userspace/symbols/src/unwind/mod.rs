//! Steps from a frame to its caller's, by call frame information and a copy of the stack.
//!
//! Finding a [`Rule`] takes microseconds and following it nanoseconds, so callers keep them.

mod cursor;
mod ends;
mod expression;
mod rule;

use std::fmt;

use gimli::{AArch64, Register, X86_64};

pub use self::cursor::Cursor;
pub use self::rule::{Rule, UNSIGNED};
use crate::Arch;

/// One more than DWARF's highest number for a register that unwinding can depend on.
const REGISTERS: usize = 33;

/// Why a stack is not whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cut {
    /// No file is mapped at the address.
    Unmapped,
    /// The file that is mapped there cannot be had.
    NoFile,
    /// The file has changed since.
    Replaced,
    /// The file has no rule for the address.
    NoRule,
    /// The rule makes no sense, or needs what is not known.
    BadRule,
    /// The caller's frame is not in the copy of the stack.
    NotCopied,
    /// The place of the return address holds zero.
    NoReturnAddress,
    /// The function has moved to a stack of Go's runtime.
    SwitchedStacks,
    /// The kernel gives no more of its own frames.
    KernelLimit,
}

impl fmt::Display for Cut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unmapped => "the code is in no file: it may have been generated at run time",
            Self::NoFile => "the file that was mapped is gone, or is not ELF",
            Self::Replaced => "the file has been overwritten",
            Self::NoRule => "the code has no call frame information",
            Self::BadRule => "the call frame information cannot be followed",
            Self::NotCopied => "the caller is past the copied part of the stack, or on another",
            Self::NoReturnAddress => "the return address is zero, or its page was not resident",
            Self::SwitchedStacks => "Go's runtime switched stacks here",
            Self::KernelLimit => "the outer frames in the kernel are past its limit",
        })
    }
}

/// What is known of the registers in one frame, by DWARF's numbers.
#[derive(Clone, Copy, Debug)]
pub struct Registers {
    values: [u64; REGISTERS],
    known: u64,
    instruction_pointer: Register,
    stack_pointer: Register,
}

impl Registers {
    /// None known yet. `None` if stacks of `arch` cannot be unwound.
    pub fn new(arch: Arch) -> Option<Self> {
        let (instruction_pointer, stack_pointer) = match arch {
            Arch::X86_64 => (X86_64::RA, X86_64::RSP),
            Arch::Arm64 => (AArch64::PC, AArch64::SP),
            _ => return None,
        };
        Some(Self { values: [0; _], known: 0, instruction_pointer, stack_pointer })
    }

    /// The instruction pointer.
    #[inline]
    pub fn ip(&self) -> Option<u64> {
        self.get(self.instruction_pointer.0)
    }

    /// The stack pointer.
    #[inline]
    pub fn sp(&self) -> Option<u64> {
        self.get(self.stack_pointer.0)
    }

    /// Gives a register its value, or forgets it.
    #[inline]
    pub fn set(&mut self, number: u16, value: Option<u64>) {
        if let Some(slot) = self.values.get_mut(usize::from(number)) {
            *slot = value.unwrap_or(0);
            self.known = self.known & !(1 << number) | u64::from(value.is_some()) << number;
        }
    }

    #[inline]
    fn get(&self, number: u16) -> Option<u64> {
        self.values.get(usize::from(number)).copied().filter(|_| self.known >> number & 1 != 0)
    }
}

/// A copy of a little-endian stack, from its pointer up.
#[derive(Clone, Copy, Debug)]
pub struct Memory<'a> {
    /// Where the first byte was.
    pub start: u64,
    /// The copy.
    pub bytes: &'a [u8],
}

impl Memory<'_> {
    #[inline]
    fn word(&self, address: u64) -> Option<u64> {
        let from = self.bytes.get(usize::try_from(address.wrapping_sub(self.start)).ok()?..)?;
        from.first_chunk().copied().map(u64::from_le_bytes)
    }
}
