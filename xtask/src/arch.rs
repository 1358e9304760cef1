//! The processors that adit is built for, and how to build it statically for each.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use xshell::{Cmd, Shell, cmd};

use crate::apt::Apt;
use crate::{host, setup};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Arch {
    #[value(name = "x86-64")]
    X86_64,
    Arm64,
}

impl Arch {
    pub(crate) const HOST: Self =
        if cfg!(target_arch = "aarch64") { Self::Arm64 } else { Self::X86_64 };

    /// Its name to compilers and to QEMU.
    pub(crate) fn name(self) -> &'static str {
        if self == Self::Arm64 { "aarch64" } else { "x86_64" }
    }

    pub(crate) fn debian_name(self) -> &'static str {
        if self == Self::Arm64 { "arm64" } else { "amd64" }
    }

    pub(crate) fn triple(self) -> String {
        format!("{}-unknown-linux-gnu", self.name())
    }

    /// Its gcc, or one of its binutils.
    pub(crate) fn tool(self, name: &str) -> String {
        if self == Self::HOST {
            name.to_owned()
        } else {
            format!("{}-linux-gnu-{name}", self.name())
        }
    }

    /// The folder for what is downloaded or put together for it.
    pub(crate) fn folder(self) -> PathBuf {
        host::target().join(self.debian_name())
    }

    /// The folder of its static builds, which holds one for each profile.
    pub(crate) fn built(self) -> PathBuf {
        host::target().join("static").join(self.triple())
    }

    /// A command that runs one of its static programs here.
    pub(crate) fn run<'a>(self, sh: &'a Shell, program: &Path) -> Cmd<'a> {
        if self == Self::HOST { sh.cmd(program) } else { sh.cmd(self.emulator()).arg(program) }
    }

    /// [`root`](Self::root) fetches it. Debian 12's own is too old to have `openat2`.
    pub(crate) fn emulator(self) -> PathBuf {
        self.folder().join(format!("qemu/usr/bin/qemu-{}", self.name()))
    }

    /// Where its libraries and its busybox are. Another processor's are downloaded the first time.
    pub(crate) fn root(self, sh: &Shell) -> Result<PathBuf> {
        if self == Self::HOST {
            return Ok("/".into());
        }
        ensure!(self == Self::Arm64, "only arm64 can be built on another processor");
        setup::packages(sh, setup::ARM64)?;
        let root = self.folder().join("root");
        if !root.exists() {
            Apt::updated(sh, self)?.unpack(setup::ARM64_ROOT, &[], &root)?;
        }
        if !self.emulator().exists() {
            let program = format!("usr/bin/qemu-{}", self.name());
            Apt::of_backports(sh)?.unpack(
                &["qemu-user"],
                &[&program],
                &self.folder().join("qemu"),
            )?;
        }
        Ok(root)
    }

    /// A cargo `subcommand` that links everything statically, still without its packages.
    ///
    /// That is with glibc, whose allocator and string functions are much faster than musl's.
    pub(crate) fn cargo<'a>(self, sh: &'a Shell, subcommand: &str) -> Result<Cmd<'a>> {
        let (triple, root) = (self.triple(), self.root(sh)?);
        let suffix = triple.replace('-', "_");
        let setting = |name| format!("CARGO_TARGET_{}_{name}", suffix.to_uppercase());
        // A folder of its own, because these flags would invalidate the host's build.
        let folder = host::target().join("static");
        let cargo = cmd!(sh, "cargo {subcommand} --target {triple} --target-dir {folder}")
            .env(setting("RUSTFLAGS"), "-Ctarget-feature=+crt-static");
        if self == Self::HOST {
            return Ok(cargo);
        }
        setup::rust_std(sh, &triple)?;
        let libraries = root.join(format!("usr/lib/{}-linux-gnu", self.name()));
        Ok(cargo
            .env(setting("LINKER"), self.tool("gcc"))
            .env(setting("RUNNER"), self.emulator())
            .env(format!("CFLAGS_{suffix}"), format!("-isystem {}/usr/include", root.display()))
            .env(format!("LIBBPF_SYS_LIBRARY_PATH_{suffix}"), libraries))
    }
}
