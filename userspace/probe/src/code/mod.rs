//! A function's machine code, on the processors whose instructions adit follows.
//!
//! Most questions are about the [`Graph`], which is the same for all. [`Code`] hands the rest to
//! [`x86`] or [`arm64`].

mod calls;
mod graph;
mod results;

use std::collections::HashSet;
use std::ops::{Deref, Range};

use adit_symbols::{Address, Arch, Binary};
use gimli::Register;

pub(crate) use self::calls::{Callee, Reach, Survey};
pub(crate) use self::graph::{Flow, Graph};
pub(crate) use self::results::{
    Access, callers_read, callers_returning, clobbers, is_called_directly,
};
use crate::module::Module;
use crate::plan::Request;
use crate::site::Placement;
use crate::term::Term;
use crate::x86::Freedom;
use crate::{arm64, x86};

/// What the debug information adds to what the instructions say.
#[derive(Default)]
pub(crate) struct Hints {
    /// Whether other code may jump into it: it is hand-written, or may have parts unknown to us.
    pub(crate) entered_from_outside: bool,
    /// The addresses that follow calls which never return.
    pub(crate) dead_ends: HashSet<Address>,
    /// The addresses of jumps that are tail calls, or the addresses that follow them.
    pub(crate) tail_call_starts: HashSet<Address>,
    pub(crate) tail_call_ends: HashSet<Address>,
}

impl Hints {
    pub(crate) fn is_tail_call(&self, jump: &Range<Address>) -> bool {
        self.tail_call_starts.contains(&jump.start) || self.tail_call_ends.contains(&jump.end)
    }
}

pub(crate) enum Code {
    X86(x86::Code),
    Arm64(arm64::Code),
}

/// Evaluates one expression with whichever kind of code it is.
macro_rules! either {
    ($code:expr, $own:ident => $then:expr) => {
        match $code {
            Code::X86($own) => $then,
            Code::Arm64($own) => $then,
        }
    };
}

impl Deref for Code {
    type Target = Graph;

    fn deref(&self) -> &Graph {
        either!(self, code => code)
    }
}

impl Code {
    /// `None` for another processor's.
    pub(crate) fn decode(
        module: &Module<'_>,
        entry: Address,
        ranges: &[Range<Address>],
        hints: &Hints,
    ) -> Option<Self> {
        match module.binary.arch() {
            Arch::X86_64 => Some(Self::X86(x86::Code::decode(module, entry, ranges, hints))),
            Arch::Arm64 => Some(Self::Arm64(arm64::Code::decode(module, entry, ranges, hints))),
            _ => None,
        }
    }

    pub(crate) fn x86(&self) -> Option<&x86::Code> {
        if let Self::X86(code) = self { Some(code) } else { None }
    }

    /// Whether the graph has all the ways between its instructions.
    pub(crate) fn is_complete(&self) -> bool {
        either!(self, code => code.is_complete())
    }

    /// Whether the instructions at two addresses do the same, perhaps to other operands.
    pub(crate) fn same_operation(&self, a: Address, b: Address) -> bool {
        either!(self, code => code.same_operation(a, b))
    }

    /// The address after the `endbr64` or `bti` at `address`, if there is one. It changes no value.
    pub(crate) fn past_landing(&self, address: Address) -> Option<Address> {
        either!(self, code => code.past_landing(address))
    }

    /// The addresses that its instructions take, and numbers that may be addresses.
    pub(crate) fn addresses_taken(&self) -> Vec<Address> {
        either!(self, code => code.addresses_taken())
    }

    fn access(&self, index: usize, register: Register) -> Access {
        either!(self, code => code.access(index, register))
    }

    /// Where the call or jump at `index` goes.
    pub(crate) fn callee<'d>(&self, module: &Module<'d>, index: usize) -> Callee<'d> {
        either!(self, code => code.callee(module, index))
    }

    /// A term that is not zero when the conditional jump at `index` is taken, if that can be seen.
    pub(crate) fn is_taken(&self, index: usize) -> Option<Term> {
        either!(self, code => code.is_taken(index))
    }

    /// The register that the jump at `index` goes through, if it does.
    pub(crate) fn jump_register(&self, index: usize) -> Option<Register> {
        either!(self, code => code.jump_register(index))
    }

    /// A trap on the instruction at `index` itself. `None` if the kernel cannot safely set one.
    pub(crate) fn trap_at(&self, binary: &Binary, index: usize) -> Option<Placement> {
        either!(self, code => code.trap_at(binary, index))
    }

    /// Where to trap the instruction at `index`, and a term that is not zero when it is about to lead
    /// to `next`. `None` if that cannot be seen, or if the stack pointer changes on the way.
    pub(crate) fn leads_to(
        &self,
        binary: &Binary,
        index: usize,
        next: Address,
    ) -> Option<(Placement, Term)> {
        let condition = match self.flow(index) {
            Flow::Conditional(to) if to == next => self.is_taken(index)?,
            Flow::Conditional(_) => self.is_taken(index)?.is_zero(),
            Flow::Jump(_) | Flow::Call | Flow::Idle => 1.into(),
            Flow::Next if !either!(self, code => code.moves_stack(index)) => 1.into(),
            _ => return None,
        };
        Some((self.trap_at(binary, index)?, condition))
    }

    /// Places the trap for `request`, which is in terms of the state at `nominal`, and returns the
    /// request in terms of the state at the trap. Fails if no instruction can safely take one.
    pub(crate) fn place(
        &self,
        module: &Module<'_>,
        (nominal, is_entry): (Address, bool),
        request: Request,
        freedom: Freedom,
    ) -> Result<(Placement, Request), String> {
        match self {
            Self::X86(code) => x86::place(module, code, (nominal, is_entry), request, freedom),
            Self::Arm64(_) => Ok((arm64::place(module.binary, nominal)?, request)),
        }
    }

    /// Traps that between them see each arrival at the return at `index` once, and are cheaper than
    /// one on it, or stand in for one that the kernel refuses.
    pub(crate) fn traps_ahead(
        &self,
        module: &Module<'_>,
        index: usize,
        request: &Request,
        freedom: Freedom,
    ) -> Option<Vec<(Placement, Request)>> {
        match self {
            Self::X86(_) if freedom != Freedom::Any => None,
            Self::X86(code) => x86::traps_ahead(module, code, index, request),
            Self::Arm64(code) => Some(vec![arm64::trap_ahead(module, code, index, request)?]),
        }
    }
}

/// How many bytes into the instruction at `address` a trap that cannot move goes. `None` if the
/// kernel would refuse it, or harm the process.
pub(crate) fn trap_offset(binary: &Binary, address: Address, is_entry: bool) -> Option<u64> {
    match binary.arch() {
        Arch::X86_64 => x86::trap_offset(binary.bytes_from(address)?, is_entry),
        Arch::Arm64 => arm64::place(binary, address).ok().map(|_| 0),
        _ => Some(0),
    }
}
