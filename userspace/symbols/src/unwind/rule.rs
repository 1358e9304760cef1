//! One row of call frame information, made ready to follow.

use gimli::{AArch64, CfaRule, Register, RegisterRule, UnwindExpression, X86_64};

use super::expression::evaluate;
use super::{Cut, Memory, REGISTERS, Registers, ends};
use crate::frames::Row;
use crate::{Address, Arch, Views};

/// The bits of an arm64 return address that are not its signature.
pub const UNSIGNED: u64 = (1 << 48) - 1;

/// How to get the caller's registers from those at one instruction.
#[derive(Clone, Debug)]
pub struct Rule {
    /// The canonical frame address. `None` in the outermost frame.
    cfa: Option<Source>,
    /// The registers that are saved at an offset from it, as nearly all are.
    saved: Box<[(u16, i32)]>,
    others: Box<[(u16, Source)]>,
    return_address: Register,
    address_mask: u64,
    kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Function,
    Signal,
    Planted,
}

#[derive(Clone, Debug)]
enum Source {
    Unknown,
    Register(u16, i64),
    Cfa(i64),
    Value(Box<[u8]>),
    At(Box<[u8]>),
}

impl Rule {
    pub(crate) fn at(
        views: &Views<'_>,
        address: Address,
        is_call: bool,
        is_go: bool,
    ) -> Result<Self, Cut> {
        let arch = views.binary.arch();
        if arch != Arch::X86_64 && arch != Arch::Arm64 {
            return Err(Cut::BadRule);
        } else if is_go && ends::starts_go_stack(views, address)? {
            return Ok(Self::outermost(Kind::Function));
        } else if ends::is_arm64_sigreturn(views, address + u64::from(is_call)) {
            return Ok(Self::of_arm64_signal());
        } else if is_call && ends::is_planted(views, address + 1) {
            return Ok(Self::outermost(Kind::Planted));
        }
        match views.frames().row(address) {
            Some(row) => Self::of(&row, arch).ok_or(Cut::BadRule),
            None if is_call && ends::is_entry(views, address) => {
                Ok(Self::outermost(Kind::Function))
            }
            None => Err(Cut::NoRule),
        }
    }

    /// The guess for code that has no rule: that it keeps a frame pointer.
    pub fn by_frame_pointer(arch: Arch) -> Self {
        let (pointer, return_address) = match arch {
            Arch::Arm64 => (AArch64::X29, AArch64::X30),
            _ => (X86_64::RBP, X86_64::RA),
        };
        Self {
            cfa: Some(Source::Register(pointer.0, 16)),
            saved: [(pointer.0, -16), (return_address.0, -8)].into(),
            return_address,
            address_mask: if arch == Arch::Arm64 { UNSIGNED } else { u64::MAX },
            ..Self::outermost(Kind::Function)
        }
    }

    /// The stack pointer is at a `struct rt_sigframe`, which has `x0` to `x30`, `sp` and `pc` in a row.
    fn of_arm64_signal() -> Self {
        // A `siginfo_t`, then a `ucontext` up to its `sigcontext`, and the address of a fault.
        const FIRST: i32 = 128 + 176 + 8;
        Self {
            cfa: Some(Source::Register(AArch64::SP.0, 0)),
            saved: (0..=AArch64::PC.0)
                .map(|number| (number, FIRST + 8 * i32::from(number)))
                .collect(),
            return_address: AArch64::PC,
            address_mask: u64::MAX,
            ..Self::outermost(Kind::Signal)
        }
    }

    fn outermost(kind: Kind) -> Self {
        let (saved, others) = Default::default();
        Self { cfa: None, saved, others, return_address: Register(0), address_mask: 0, kind }
    }

    fn of(row: &Row<'_>, arch: Arch) -> Option<Self> {
        let code = |expression: UnwindExpression<_>| Some(row.code(expression)?.0.slice().into());
        let cfa = match *row.rules.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => Source::Register(register.0, offset),
            CfaRule::Expression(expression) => Source::Value(code(expression)?),
        };
        // On x86-64 the return address has no register to stay in.
        match row.rules.register(row.return_address) {
            Some(RegisterRule::Undefined) => return Some(Self::outermost(Kind::Function)),
            None | Some(RegisterRule::SameValue) if arch == Arch::X86_64 => return None,
            _ => {}
        }
        let (mut saved, mut others) = (Vec::new(), Vec::new());
        for &(Register(number), ref rule) in row.rules.registers() {
            let source = match *rule {
                _ if usize::from(number) >= REGISTERS => continue,
                RegisterRule::SameValue => continue,
                RegisterRule::Offset(offset) => {
                    saved.push((number, offset.try_into().ok()?));
                    continue;
                }
                RegisterRule::ValOffset(offset) => Source::Cfa(offset),
                RegisterRule::Register(other) => Source::Register(other.0, 0),
                RegisterRule::Expression(expression) => Source::At(code(expression)?),
                RegisterRule::ValExpression(expression) => Source::Value(code(expression)?),
                _ => Source::Unknown,
            };
            others.push((number, source));
        }
        let is_signed = arch == Arch::Arm64
            && row.rules.register(AArch64::RA_SIGN_STATE) == Some(RegisterRule::Constant(1));
        Some(Self {
            cfa: Some(cfa),
            saved: saved.into(),
            others: others.into(),
            return_address: row.return_address,
            address_mask: if is_signed { UNSIGNED } else { u64::MAX },
            kind: if row.is_signal { Kind::Signal } else { Kind::Function },
        })
    }

    /// Whether the frame is the kernel's, for a signal. Its caller was interrupted, and made no call.
    #[inline]
    pub fn is_signal(&self) -> bool {
        self.kind == Kind::Signal
    }

    /// Whether the return address is the start of a function, and not in the one before it.
    pub fn is_planted(&self) -> bool {
        self.kind == Kind::Planted
    }

    /// Makes `registers` the caller's. Returns false if there is no caller.
    #[inline]
    pub fn step(&self, registers: &mut Registers, memory: Memory<'_>) -> Result<bool, Cut> {
        let Some(cfa) = &self.cfa else { return Ok(false) };
        let (sp, ip) = (registers.sp().ok_or(Cut::BadRule)?, registers.ip());
        let cfa = cfa.value(None, registers, memory)?;
        let own = (!self.others.is_empty()).then_some(*registers);
        registers.set(registers.stack_pointer.0, Some(cfa));
        // In an epilogue, compilers leave a register's rule standing after it has been popped.
        let return_address = self.return_address.0;
        let restore = |registers: &mut Registers, number, address| {
            if address >= sp || number == return_address {
                registers.set(number, memory.word(address));
            }
        };
        for &(number, offset) in &self.saved {
            restore(registers, number, cfa.wrapping_add_signed(offset.into()));
        }
        if let Some(own) = &own {
            for (number, source) in &self.others {
                match (source, source.value(Some(cfa), own, memory)) {
                    (Source::At(_), Ok(address)) => restore(registers, *number, address),
                    (_, value) => registers.set(*number, value.ok()),
                }
            }
        }

        let caller = registers.get(return_address).ok_or(Cut::NotCopied)? & self.address_mask;
        registers.set(registers.instruction_pointer.0, Some(caller));
        match registers.sp() {
            _ if caller == 0 && !self.is_signal() => Err(Cut::NoReturnAddress),
            Some(above) if above > sp || self.is_signal() => Ok(true),
            // A leaf may have no frame, where a register holds its return address.
            Some(above) if above == sp && ip != Some(caller) => Ok(true),
            _ => Err(Cut::BadRule),
        }
    }
}

impl Source {
    /// For [`Self::At`], the address.
    #[inline]
    fn value(&self, cfa: Option<u64>, own: &Registers, memory: Memory<'_>) -> Result<u64, Cut> {
        let (base, offset) = match self {
            Self::Register(number, offset) => (own.get(*number), *offset),
            Self::Cfa(offset) => (cfa, *offset),
            Self::Value(code) | Self::At(code) => return evaluate(code, cfa, own, memory),
            Self::Unknown => (None, 0),
        };
        base.map(|base| base.wrapping_add_signed(offset)).ok_or(Cut::BadRule)
    }
}
