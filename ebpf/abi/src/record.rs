//! The record of one hit, as it travels through a ring.
//!
//! A [`Header`] is followed by one field for each `Emit*` of the plan, packed and little-endian:
//!
//! ```text
//! word    [0] [size bytes]
//! span    [0, or 1 if cut] [length: u16] [bytes]
//! fault   [Fault]
//! ```

use bytemuck::{Pod, Zeroable};

/// The most bytes that a record's fields take together. The plan compiler keeps to it.
pub const MAX_PAYLOAD: usize = 4096;
/// The most bytes of one string or array.
pub const MAX_FIELD: usize = 1024;
/// The bytes that a span takes before its contents.
pub const SPAN_PREFIX: usize = 3;

pub(crate) const WHOLE: u8 = 0;
pub(crate) const CUT: u8 = 1;
/// Bounds a field's length for the verifier, with room for a string's terminator.
pub(crate) const FIELD_MASK: usize = 2 * MAX_FIELD - 1;

/// Who hit which site, and when.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Header {
    /// `CLOCK_MONOTONIC`, in nanoseconds.
    pub time: u64,
    /// The instruction pointer at the trap.
    pub ip: u64,
    /// The process, as adit's PID namespace numbers it.
    pub pid: u32,
    /// The thread, likewise.
    pub tid: u32,
    /// The label given by the plan's [`Submit`](crate::Insn::Submit).
    pub site: u32,
    /// The CPU.
    pub cpu: u32,
    /// The thread's name, padded with NULs.
    pub comm: [u8; 16],
}

/// A record being built. Only the header and the used part of the payload are sent.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Record {
    /// Who hit which site.
    pub header: Header,
    /// The fields. The excess lets the verifier see that any masked write at any masked position
    /// stays inside.
    pub payload: [u8; MAX_PAYLOAD + FIELD_MASK + 1 + 8],
}

/// Why a value could not be had at one hit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Fault {
    /// The string's own address is zero. For a `char *`, that is a value rather than a failure.
    NullText = 2,
    /// The read went through a null pointer.
    NullPointer,
    /// Nothing readable is mapped at the address.
    BadAddress,
    /// The page is mapped, but fetching it could stall the target.
    NotResident,
    /// The expression divides by zero.
    DivisionByZero,
    /// An index is outside its array.
    OutOfBounds,
    /// The enum is another of its variants.
    OtherVariant,
    /// It was overwritten, and the call began before the probes were in place.
    EntryUnseen,
    /// The answer depends on the part of a string that was cut off.
    TooLong,
    /// The compiler kept no copy of it.
    OptimizedOut,
    /// It is in a register that the kernel does not show to a probe.
    VectorRegister,
    /// The function jumped to another, which may still be running.
    TailCall,
    /// The kernel has a copy of it for each CPU.
    PerCpu,
    /// The record ends before this field.
    Missing,
    /// The function has not returned it in the way that was expected.
    Convention,
}

impl Fault {
    /// The reason, as users read it.
    pub const fn reason(self) -> &'static str {
        match self {
            Self::NullText | Self::NullPointer => "null pointer",
            Self::BadAddress => "bad address",
            Self::NotResident => "not resident",
            Self::DivisionByZero => "division by zero",
            Self::OutOfBounds => "index out of bounds",
            Self::OtherVariant => "not this variant",
            Self::EntryUnseen => "optimized out, and the call's entry was not seen",
            Self::TooLong => "too long",
            Self::OptimizedOut => "optimized out",
            Self::VectorRegister => "in a vector register",
            Self::TailCall => "it ended in a tail call that could not be followed",
            Self::PerCpu => "a per-CPU variable",
            Self::Missing => "missing from the record",
            Self::Convention => "it is not known how this type is returned",
        }
    }

    fn from_status(status: u8) -> Self {
        use Fault::*;
        [
            NullText,
            NullPointer,
            BadAddress,
            NotResident,
            DivisionByZero,
            TooLong,
            PerCpu,
            Convention,
        ]
        .into_iter()
        .chain([OutOfBounds, EntryUnseen, OtherVariant, OptimizedOut, VectorRegister, TailCall])
        .find(|&fault| fault as u8 == status)
        .unwrap_or(Missing)
    }
}

/// The contents of a span.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bytes<'a> {
    /// What was captured.
    pub bytes: &'a [u8],
    /// Whether the value goes on past it.
    pub cut: bool,
}

/// Reads a payload's fields in order. The caller knows from the plan which kind comes next.
#[derive(Clone, Debug)]
pub struct Fields<'a> {
    rest: &'a [u8],
}

impl<'a> Fields<'a> {
    /// Starts at the first field.
    pub fn new(payload: &'a [u8]) -> Self {
        Self { rest: payload }
    }

    /// The next field, a word of `size` bytes, zero-extended.
    #[inline]
    pub fn word(&mut self, size: u8) -> Result<u64, Fault> {
        self.status()?;
        self.take(size.into()).map(word_of)
    }

    /// The next field, a span.
    #[inline]
    pub fn span(&mut self) -> Result<Bytes<'a>, Fault> {
        let cut = self.status()? == CUT;
        let len = self.take(2)?;
        let bytes = self.take(u16::from_le_bytes([len[0], len[1]]).into())?;
        Ok(Bytes { bytes, cut })
    }

    #[inline]
    fn status(&mut self) -> Result<u8, Fault> {
        match self.take(1)?[0] {
            status @ (WHOLE | CUT) => Ok(status),
            fault => Err(Fault::from_status(fault)),
        }
    }

    #[inline]
    fn take(&mut self, len: usize) -> Result<&'a [u8], Fault> {
        self.rest.split_off(..len).ok_or(Fault::Missing)
    }
}

/// The word that has these bytes, at most eight, the lowest first.
#[inline]
pub fn word_of(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}
