//! The programs of the tests that also run in the VM. Each is described at the top of its source.

use std::path::PathBuf;

use super::Program;

/// What distributions compile with, against attacks on the flow of control.
const HARDENING: &str = cfg_select! {
    target_arch = "aarch64" => "-mbranch-protection=standard",
    _ => "-fcf-protection=full",
};

/// Everything that must be built before the VM boots.
pub(crate) const ALL: &[fn() -> PathBuf] = &[
    #[cfg(target_arch = "aarch64")]
    arm64,
    calls,
    copier,
    display,
    family,
    filter,
    heated,
    kernel,
    markers,
    memory,
    plugin,
    relay_a,
    relay_b,
    shared,
    stacks,
    storm,
    switching,
    syscalls,
    without_bpf,
    worker,
];

#[cfg(target_arch = "aarch64")]
pub(crate) fn arm64() -> PathBuf {
    Program::new("arm64").flags(&["-march=armv8.3-a", HARDENING]).build()
}

pub(crate) fn calls() -> PathBuf {
    Program::new("calls").flags(&[HARDENING]).build()
}

pub(crate) fn copier() -> PathBuf {
    Program::new("copier").build()
}

pub(crate) fn display() -> PathBuf {
    Program::new("display").build()
}

pub(crate) fn family() -> PathBuf {
    Program::new("family").build()
}

pub(crate) fn filter() -> PathBuf {
    Program::new("filter").build()
}

pub(crate) fn heated() -> PathBuf {
    Program::new("heated").build()
}

pub(crate) fn kernel() -> PathBuf {
    Program::new("kernel").flags(&["-Wl,--build-id=sha1"]).build()
}

pub(crate) fn markers() -> PathBuf {
    Program::new("markers").build()
}

pub(crate) fn memory() -> PathBuf {
    // The page of its literals is to have no code, and a hole on each side.
    Program::new("memory").flags(&["-Wl,-z,separate-code,-z,max-page-size=65536"]).build()
}

pub(crate) fn plugin() -> PathBuf {
    Program::library("plugin").build()
}

pub(crate) fn relay_a() -> PathBuf {
    Program::library("relay").flags(&["-DNAME=relay_a"]).build()
}

pub(crate) fn relay_b() -> PathBuf {
    Program::library("relay").flags(&["-DNAME=relay_b"]).build()
}

pub(crate) fn shared() -> PathBuf {
    Program::library("shared").build()
}

pub(crate) fn stacks() -> PathBuf {
    Program::new("stacks").flags(&[HARDENING]).build()
}

pub(crate) fn storm() -> PathBuf {
    Program::new("storm").build()
}

pub(crate) fn switching() -> PathBuf {
    Program::new("switching").build()
}

pub(crate) fn syscalls() -> PathBuf {
    Program::new("syscalls").build()
}

pub(crate) fn without_bpf() -> PathBuf {
    Program::new("without_bpf").build()
}

pub(crate) fn worker() -> PathBuf {
    Program::new("worker").link(&shared()).build()
}
