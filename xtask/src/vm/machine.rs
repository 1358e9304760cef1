//! Boots a kernel under QEMU.
//!
//! The guest has no disk and no network. One serial port carries its job's output, and another the
//! exit status.

use std::path::{self, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, bail, ensure};
use xshell::{Shell, cmd};

use super::initramfs::Initramfs;
use super::kernel;
use crate::arch::Arch;
use crate::{host, setup};

pub(crate) struct Machine<'a> {
    sh: &'a Shell,
    arch: Arch,
    /// Where its kernel and its initramfs are kept.
    pub(super) dir: PathBuf,
    pub(super) kernel: PathBuf,
}

impl<'a> Machine<'a> {
    /// Without a `kernel`, it has Debian's 6.1.
    pub(crate) fn new(sh: &'a Shell, arch: Arch, kernel: Option<PathBuf>) -> Result<Self> {
        let (packages, dir) = match arch {
            Arch::X86_64 => (setup::VM, host::target()),
            Arch::Arm64 => (setup::ARM64_VM, arch.folder()),
        };
        setup::packages(sh, packages)?;
        let dir = sh.create_dir(dir.join("vm"))?;
        let kernel = match kernel {
            Some(kernel) => path::absolute(kernel)?,
            None => kernel::fetch(sh, arch, &dir)?,
        };
        Ok(Self { sh, arch, dir, kernel })
    }

    /// A file system for it, which so far has only busybox. Those with different names can be
    /// booted at the same time.
    pub(crate) fn initramfs(&self, name: &str) -> Result<Initramfs<'a>> {
        Initramfs::new(self.sh, self.arch, self.dir.join(name))
    }

    /// Boots it, streams its console, and succeeds if its job and what is done `meanwhile` did.
    pub(crate) fn boot(
        &self,
        initramfs: Initramfs,
        seconds: u32,
        meanwhile: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        /// What `timeout` exits with when it had to stop the command.
        const TIMED_OUT: i32 = 124;

        let Self { sh, kernel, .. } = self;
        let initramfs = initramfs.pack()?;
        let status = initramfs.with_extension("status");
        sh.write_file(&status, "")?;
        let (seconds, name) = (seconds.to_string(), self.arch.name());
        let (board, ports) = match self.arch {
            Arch::X86_64 => ("-serial chardev:status", "console=ttyS0 status_port=/dev/ttyS1"),
            // It signs pointers, by a cipher that is quick to emulate.
            Arch::Arm64 => (
                "-machine virt -cpu max,pauth-impdef=on,sve=off,sme=off -device pci-serial,chardev=status",
                "console=ttyAMA0 status_port=/dev/ttyS0",
            ),
        };
        let (board, settings) = (board.split(' '), format!("{ports} quiet panic=-1"));
        // With a thread for each CPU, QEMU 7.2 can go on running code that the other has just patched.
        // Setting a probe on a busy function then hangs or crashes the guest.
        let qemu = cmd!(
            sh,
            "timeout --foreground {seconds} qemu-system-{name}
                -accel tcg,thread=single -smp 2 -m 4G -nodefaults -nic none -display none -no-reboot
                -serial stdio -chardev file,id=status,path={status} {board...}
                -kernel {kernel} -initrd {initramfs} -append {settings}"
        );
        eprintln!("booting {}", kernel.display());
        let mut machine = Command::from(qemu).stdin(Stdio::null()).spawn()?;
        let (done, exit) = (meanwhile(), machine.wait()?);
        ensure!(exit.code() != Some(TIMED_OUT), "the machine was stopped after {seconds} s");
        ensure!(exit.success(), "QEMU failed: {exit}");
        match sh.read_file(status)?.trim() {
            "0" => done,
            "" => bail!("the machine went down before the tests ended"),
            _ => bail!("tests failed in the machine"),
        }
    }
}
