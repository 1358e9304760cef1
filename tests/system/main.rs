//! What puts a breakpoint into the kernel, or into every process that maps the probed file.
//!
//! That is no thing to do to a developer's machine, so these tests run only in the VM. They run
//! side by side there, and each looks only at the processes that it started.

#[path = "../support/mod.rs"]
mod support;

mod all;
mod cgroup;
#[cfg(target_arch = "x86_64")]
mod debug_info;
mod doctor;
mod feedback;
mod functions;
#[cfg(target_arch = "x86_64")]
mod kprobes;
mod objects;
mod overhead;
mod record;
mod stacks;
mod stat;
mod top;

/// Debian's 6.1 has no fentry on arm64.
const HAS_FENTRY: bool = cfg!(target_arch = "x86_64");

/// The function by which the kernel enters a system call.
fn system_call(name: &str) -> String {
    format!("__{}_sys_{name}", if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" })
}

#[track_caller]
fn assert_in_vm() {
    assert!(
        support::in_vm(),
        "this test traces the whole machine, and ADIT_VM is not set: run `cargo xtask vm`"
    );
}
