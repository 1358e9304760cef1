//! Runs arm64's build on this machine, under qemu-user, which has neither eBPF nor perf events.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::{Cmd, Shell, cmd};

use crate::arch::Arch;
use crate::{ebpf, setup};

const ARCH: Arch = Arch::Arm64;

/// The tests of `tests/recorded` in which adit itself records or traces, or needs the host's vDSO.
#[rustfmt::skip]
const LIVE: &[&str] = &[
    "record::", "record_probes::", "stat::", "top::", "watching::", "events::", "untrusted::outputs::",
    "untrusted::text::no_command_lets", "timelines::in_firefox_hits", "timelines::in_perfetto_timed",
    "names::the_vdso",
];

/// Runs the tests that need no kernel.
pub(crate) fn test(sh: &Shell, filter: Option<&str>) -> Result<()> {
    setup::packages(sh, setup::TESTS)?;
    setup::viewers(sh)?;
    ebpf::refresh(sh)?;
    cargo_test(sh)?.args(["--workspace", "--lib", "--no-fail-fast"]).args(filter).run()?;
    // This builds adit, with the features that the VM's has.
    cargo_test(sh)?.args(["--workspace", "--no-run", "--test=live"]).run()?;
    // These stay the host's, as do their programs and perf. Only adit is emulated.
    let skipped = LIVE.iter().map(|name| format!("--skip={name}"));
    let recorded = cmd!(sh, "cargo test --workspace --test recorded -- {filter...} {skipped...}");
    Ok(recorded.env("ADIT_EMULATED", adit()).run()?)
}

/// `cargo test` for arm64, with tests that start adit through the emulator.
pub(crate) fn cargo_test(sh: &Shell) -> Result<Cmd<'_>> {
    let binary = ARCH.built().join("debug/adit");
    script(&adit(), &format!("'{}' -0 \"$0\" '{}'", ARCH.emulator().display(), binary.display()))?;
    Ok(ARCH.cargo(sh, "test")?.env("ADIT_EMULATED", adit()))
}

/// Where the tests look for adit.
pub(crate) fn adit() -> PathBuf {
    ARCH.folder().join("bin/adit")
}

/// A value for `PATH` on which each compiler that the tests call makes code for arm64.
pub(crate) fn compilers(sh: &Shell) -> Result<String> {
    let (folder, path) = (ARCH.folder().join("compilers"), sh.var("PATH")?);
    // adit takes vmlinux.h from the kernel that it runs on, which here is not arm64's.
    let registers = folder.join("registers.h");
    sh.write_file(
        &registers,
        "struct user_pt_regs { unsigned long long regs[31], sp, pc, pstate; };",
    )?;
    let (triple, gcc) = (ARCH.triple(), ARCH.tool("gcc"));
    let commands = [
        ("gcc", format!("{gcc} -idirafter {}", sh.create_dir(folder.join("include"))?.display())),
        ("g++", ARCH.tool("g++")),
        ("clang-22", format!("clang-22 --target={triple}")),
        ("clang++-22", format!("clang++-22 --target={triple}")),
        (
            "clang",
            format!(
                "clang-22 -include {} -idirafter /usr/aarch64-linux-gnu/include",
                registers.display()
            ),
        ),
        ("go", "env GOARCH=arm64 go".to_owned()),
        ("rustc", format!("rustc --target={triple} -Clinker={gcc}")),
    ];
    for (name, command) in commands {
        script(&folder.join(name), &format!("env PATH='{path}' {command}"))?;
    }
    for header in ["sdt.h", "sdt-config.h"] {
        let copy = sh.create_dir(folder.join("include/sys"))?.join(header);
        sh.copy_file(Path::new("/usr/include/x86_64-linux-gnu/sys").join(header), copy)?;
    }
    Ok(format!("{}:{path}", folder.display()))
}

/// Writes a program that passes its arguments on to `command`.
fn script(path: &Path, command: &str) -> Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    fs::write(path, format!("#!/bin/sh\nexec {command} \"$@\"\n"))?;
    Ok(fs::set_permissions(path, Permissions::from_mode(0o755))?)
}
