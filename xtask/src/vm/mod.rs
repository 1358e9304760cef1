//! Runs the live tests on the oldest supported kernel, in machines that they have to themselves.
//!
//! The guest has no disk, no network and no compiler. Everything is built on the host and copied
//! into an initramfs at the same absolute path, so the paths compiled into the tests stay true.

mod initramfs;
mod kernel;
mod machine;
mod suite;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

pub(crate) use self::machine::Machine;
use self::suite::{Part, Suite};
use crate::arch::Arch;
use crate::{checks, ebpf, setup};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Run only the tests whose names contain this
    filter: Option<String>,
    /// Build for this processor, and emulate it
    #[arg(long, value_enum, default_value_t = Arch::X86_64)]
    arch: Arch,
    /// Boot this kernel image instead of Debian's 6.1
    #[arg(long, value_name = "FILE")]
    kernel: Option<PathBuf>,
    /// Stop each machine after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    timeout: u32,
    /// Meanwhile do what `lint` does, on the core that is free first
    #[arg(long)]
    lint: bool,
}

pub(crate) fn run(sh: &Shell, options: Options) -> Result<()> {
    ensure!(Arch::HOST == Arch::X86_64, "the machines are put together on x86-64");
    setup::packages(sh, setup::TESTS)?;
    ebpf::refresh(sh)?;
    let (is_debians, filter) = (options.kernel.is_none(), options.filter.as_deref());
    let machine = Machine::new(sh, options.arch, options.kernel)?;

    let suite = Suite::build(sh, options.arch)?;
    // A machine runs on one core, so the system-wide tests have another meanwhile.
    let meanwhile = || {
        let initramfs = machine.initramfs("system")?;
        // It is most of the initramfs, and slows the boot.
        if is_debians && suite.needs_debug_info(filter)? {
            initramfs.add_as(&kernel::fetch_debug(sh, &machine.dir, &machine.kernel)?, "symfs")?;
        }
        suite.install(Part::System, &initramfs, filter)?;
        let tested = machine.boot(initramfs, options.timeout, || Ok(()));
        tested.and(if options.lint { lint_in_spare_time(sh) } else { Ok(()) })
    };
    let initramfs = machine.initramfs("live")?;
    suite.install(Part::Live, &initramfs, filter)?;
    machine.boot(initramfs, options.timeout, meanwhile)
}

fn lint_in_spare_time(sh: &Shell) -> Result<()> {
    let pid = std::process::id().to_string();
    cmd!(sh, "renice --priority 19 --pid {pid}").quiet().ignore_stdout().run()?;
    checks::lint(sh)
}
