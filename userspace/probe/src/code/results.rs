//! Whether a function leaves a part of its result in a register, as far as the code shows.
//!
//! A compiler does not set a register that nothing reads, and a caller does not read one that its
//! callee may have left with anything in it.

use std::collections::HashSet;

use adit_symbols::{Address, Arch};
use gimli::Register;

use super::{Code, Flow};
use crate::module::Module;

/// How many of a function's calls, and of its writes to the register, are followed.
const MAX_FOLLOWED: usize = 16;

/// What an instruction does to one register.
#[derive(Default)]
pub(crate) struct Access {
    pub(crate) reads: bool,
    pub(crate) writes: bool,
    /// Whether writing it is all that the instruction is there for.
    pub(crate) is_purpose: bool,
}

/// What can become of a value in a register.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Fate {
    Read,
    Overwritten,
    /// Another function may take it as an argument.
    Passed,
    Returned,
}

impl Code {
    /// Whether it sets `register` only for the sake of its caller.
    pub(crate) fn sets_for_caller(&self, register: Register) -> bool {
        let writes = (0..self.len()).rev().filter(|&at| self.access(at, register).is_purpose);
        writes.take(MAX_FOLLOWED).any(|at| {
            let fates = self.fates(self.successors(at), register);
            fates.contains(&Fate::Returned) && fates.is_disjoint(&[Fate::Read, Fate::Passed].into())
        })
    }

    /// Whether every call that begins at `entry` returns, and without having touched `register`.
    pub(crate) fn ignores(&self, entry: Address, register: Register) -> bool {
        self.fates(self.index(entry), register) == [Fate::Returned].into()
    }

    /// Whether a call that begins at `entry` can read what its caller has left in `register`.
    pub(crate) fn takes(&self, entry: Address, register: Register) -> bool {
        self.fates(self.index(entry), register).contains(&Fate::Read)
    }

    /// Those of what `register` holds before the instructions at `starts`.
    fn fates(&self, starts: impl IntoIterator<Item = usize>, register: Register) -> HashSet<Fate> {
        let (mut pending, mut seen, mut fates) =
            (Vec::from_iter(starts), HashSet::new(), HashSet::new());
        while let Some(index) = pending.pop() {
            let (access, flow) = (self.access(index, register), self.flow(index));
            let leaves = flow.target().is_some_and(|to| self.index(to).is_none());
            match flow {
                _ if access.reads => fates.insert(Fate::Read),
                _ if access.writes => fates.insert(Fate::Overwritten),
                Flow::Return => fates.insert(Fate::Returned),
                _ if leaves || matches!(flow, Flow::Call | Flow::Computed) => {
                    fates.insert(Fate::Passed)
                }
                _ => {
                    pending.extend(self.successors(index).filter(|&next| seen.insert(next)));
                    continue;
                }
            };
        }
        fates
    }
}

/// Whether a caller of the function at `entry` reads `register` when that returns. `None` if nothing
/// calls it directly.
pub(crate) fn callers_read<'d>(
    module: &'d Module<'d>,
    entry: Address,
    register: Register,
) -> Option<bool> {
    let calls = match module.binary.arch() {
        Arch::X86_64 => module.references().calls(entry),
        _ => module.callers().calls(entry),
    };
    let reads = |&call: &Address| {
        let caller = module.function_at(module.frames().function_around(call)?.start).ok()?;
        let code = caller.code.as_ref()?;
        // It may have a prefix, where the linker has made it direct.
        let call = code.index(code.instruction_around(call)?.start)?;
        let fates = || code.fates(code.successors(call), register);
        (code.flow(call) == Flow::Call).then(|| fates().contains(&Fate::Read))
    };
    calls.iter().take(MAX_FOLLOWED).filter_map(reads).max()
}
