//! Whether a function leaves a part of its result in a register, as far as the code shows.
//!
//! A compiler does not set a register that nothing reads, and a caller does not read one that its
//! callee may have left with anything in it.

use std::collections::HashSet;
use std::sync::Arc;

use adit_symbols::{Address, Arch};
use gimli::Register;

use super::{Callee, Code, Flow};
use crate::function::Function;
use crate::module::Module;
use crate::x86;

/// How many of a function's calls, of its callees, and of its writes to the register, are followed.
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

    /// Whether it can return what another function has left in `register`.
    pub(crate) fn passes_on(&self, register: Register) -> bool {
        (0..self.len()).filter(|&at| self.goes_elsewhere(at)).any(|at| {
            self.flow(at) != Flow::Call
                || self.fates(self.successors(at), register).contains(&Fate::Returned)
        })
    }

    /// Whether every call that begins at `entry` returns, and without having touched `register`.
    pub(crate) fn ignores(&self, entry: Address, register: Register) -> bool {
        self.fates(self.index(entry), register) == [Fate::Returned].into()
    }

    /// Whether any call that begins at `entry` can return so.
    pub(crate) fn may_ignore(&self, entry: Address, register: Register) -> bool {
        self.fates(self.index(entry), register).contains(&Fate::Returned)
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
            match flow {
                _ if access.reads => fates.insert(Fate::Read),
                _ if access.writes => fates.insert(Fate::Overwritten),
                Flow::Return => fates.insert(Fate::Returned),
                _ if self.goes_elsewhere(index) => fates.insert(Fate::Passed),
                _ => {
                    pending.extend(self.successors(index).filter(|&next| seen.insert(next)));
                    continue;
                }
            };
        }
        fates
    }

    /// Whether the instruction at `index` can lead to another function.
    fn goes_elsewhere(&self, index: usize) -> bool {
        let flow = self.flow(index);
        matches!(flow, Flow::Call | Flow::Computed)
            || flow.target().is_some_and(|to| self.index(to).is_none())
    }
}

/// Whether a caller of `function` reads `register` when that returns. `None` if nothing calls it
/// directly.
pub(crate) fn callers_read<'d>(
    module: &'d Module<'d>,
    function: &Function<'d>,
    register: Register,
) -> Option<bool> {
    let mut reads = None;
    for fates in after_calls(module, function, register).filter_map(|(_, fates)| fates) {
        if *reads.insert(fates.contains(&Fate::Read)) {
            break;
        }
    }
    reads
}

/// The callers of `function` that can return with `register` as it has left it.
pub(crate) fn callers_returning<'d>(
    module: &'d Module<'d>,
    function: &Function<'d>,
    register: Register,
) -> impl Iterator<Item = Arc<Function<'d>>> {
    after_calls(module, function, register)
        .filter(|(_, fates)| fates.as_ref().is_none_or(|fates| fates.contains(&Fate::Returned)))
        .map(|(caller, _)| caller)
}

/// Whether anything calls `function` or jumps to it, other than through a pointer.
pub(crate) fn is_called_directly(module: &Module<'_>, function: &Function<'_>) -> bool {
    !direct_calls(module, function).is_empty()
}

/// Whether `function`, or one that it goes on to, is seen to write `register` or to leave the binary.
pub(crate) fn clobbers<'d>(
    module: &'d Module<'d>,
    function: &Function<'d>,
    register: Register,
) -> bool {
    let (mut entries, mut next) = (vec![function.entry], 0);
    while let Some(&entry) = entries.get(next).filter(|_| next < MAX_FOLLOWED) {
        next += 1;
        let Ok(function) = module.function_at(entry) else { continue };
        let Some(code) = &function.code else { continue };
        for at in 0..code.len() {
            match code.goes_elsewhere(at).then(|| code.callee(module, at)) {
                None if !code.access(at, register).writes => {}
                Some(Callee::Own(callee)) if entries.contains(&callee) => {}
                Some(Callee::Own(callee)) => entries.push(callee),
                _ => return true,
            }
        }
    }
    false
}

fn direct_calls(module: &Module<'_>, function: &Function<'_>) -> Vec<Address> {
    match module.binary.arch() {
        Arch::X86_64 => x86::calls_and_jumps(module, function),
        _ => module.callers().calls(function.entry),
    }
}

/// For each direct call of `function`: the caller, and what becomes of `register` there. A tail
/// call has nothing after it.
fn after_calls<'d>(
    module: &'d Module<'d>,
    function: &Function<'d>,
    register: Register,
) -> impl Iterator<Item = (Arc<Function<'d>>, Option<HashSet<Fate>>)> + use<'d> {
    let (entry, calls) = (function.entry, direct_calls(module, function));
    calls.into_iter().take(MAX_FOLLOWED).filter_map(move |call| {
        let caller = module.function_at(module.frames().function_around(call)?.start).ok()?;
        let code = caller.code.as_ref()?;
        // It may have a prefix, where the linker has made it direct.
        let call = code.index(code.instruction_around(call)?.start)?;
        let fates = match code.flow(call) {
            Flow::Call => Some(code.fates(code.successors(call), register)),
            flow if flow.target() == Some(entry) => None,
            _ => return None,
        };
        Some((caller, fates))
    })
}
