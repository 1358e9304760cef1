//! The ends of stacks that call frame information does not mark.

use super::Cut;
use crate::{Address, Arch, Views};

/// How far into the dynamic loader's entry its calls are. It has no call frame information.
const ENTRY_LEN: u64 = 64;

/// Whether the instruction at `address`, which has no rule, is the start of a process.
pub(super) fn is_entry(views: &Views<'_>, address: Address) -> bool {
    views.binary.entry().is_some_and(|entry| address - entry < ENTRY_LEN)
}

/// Whether `address` is the start of a function that no call precedes. `makecontext` plants such a
/// return address at the bottom of a coroutine's stack.
pub(super) fn is_planted(views: &Views<'_>, address: Address) -> bool {
    let is_start =
        || views.frames().function_around(address).is_some_and(|code| code.start == address);
    views.binary.follows_call(address) == Some(false) && is_start()
}

/// Whether `address` is where arm64's kernel has a signal's handler return to: `mov x8, #139; svc #0`.
/// The vDSO has no call frame information for that.
pub(super) fn is_arm64_sigreturn(views: &Views<'_>, address: Address) -> bool {
    const CODE: [u8; 8] = 0xd400_0001_d280_1168_u64.to_le_bytes();
    views.binary.arch() == Arch::Arm64 && views.binary.bytes(&(address..address + 8)) == Some(&CODE)
}

/// Whether the Go function at `address` is the first on its stack. Fails for one that changes the
/// stack pointer, since Go's linker describes it as if it did not.
pub(super) fn starts_go_stack(views: &Views<'_>, address: Address) -> Result<bool, Cut> {
    let name = views.symbols().function_around(address).map_or("", |symbol| symbol.name);
    match name.trim_end_matches(".abi0").strip_prefix("runtime.") {
        Some("goexit" | "mstart" | "rt0_go") => Ok(true),
        Some("systemstack" | "morestack" | "mcall" | "asmcgocall" | "cgocallback") => {
            Err(Cut::SwitchedStacks)
        }
        _ => Ok(false),
    }
}
