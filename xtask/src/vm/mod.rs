//! Runs the live tests on the oldest supported kernel, in a machine that they have to themselves.
//!
//! The guest has no disk, no network and no compiler. Everything is built on the host and copied
//! into an initramfs at the same absolute path, so the paths compiled into the tests stay true.
//! The first serial port carries the tests' output, and the second their exit status.

mod initramfs;
mod kernel;
mod suite;

use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, bail, ensure};
use xshell::{Shell, cmd};

use self::initramfs::Initramfs;
use self::suite::Suite;
use crate::{checks, ebpf, host, setup};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Run only the tests whose names contain this
    filter: Option<String>,
    /// Boot this kernel image instead of Debian's 6.1
    #[arg(long, value_name = "FILE")]
    kernel: Option<PathBuf>,
    /// Stop the machine after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    timeout: u32,
    /// Meanwhile do what `lint` does, on the cores that the machine leaves idle
    #[arg(long)]
    lint: bool,
}

pub(crate) fn run(sh: &Shell, options: Options) -> Result<()> {
    ensure!(cfg!(target_arch = "x86_64"), "the guest runs the host's binaries, and it is x86-64");
    setup::packages(sh, &[setup::TESTS, setup::VM].concat())?;
    ebpf::refresh(sh)?;
    let dir = sh.create_dir(host::target().join("vm"))?;
    let is_debians = options.kernel.is_none();
    let kernel = match options.kernel {
        Some(kernel) => path::absolute(kernel)?,
        None => kernel::fetch(sh, &dir)?,
    };

    let suite = Suite::build(sh)?;
    let initramfs = Initramfs::new(sh, dir.join("root"))?;
    // It is most of the initramfs, and slows the boot.
    if is_debians && suite.needs_debug_info(sh, options.filter.as_deref())? {
        initramfs.add_as(&kernel::fetch_debug(sh, &dir, &kernel)?, "symfs")?;
    }
    suite.install(&initramfs, options.filter.as_deref())?;
    let meanwhile = || if options.lint { lint_in_spare_time(sh) } else { Ok(()) };
    boot(sh, &kernel, &initramfs.pack()?, options.timeout, meanwhile)
}

fn lint_in_spare_time(sh: &Shell) -> Result<()> {
    let pid = std::process::id().to_string();
    cmd!(sh, "renice --priority 19 --pid {pid}").quiet().ignore_stdout().run()?;
    checks::lint(sh)
}

/// Boots the machine, streams its console, and succeeds if its job and what is done `meanwhile` did.
fn boot(
    sh: &Shell,
    kernel: &Path,
    initramfs: &Path,
    seconds: u32,
    meanwhile: impl FnOnce() -> Result<()>,
) -> Result<()> {
    /// What `timeout` exits with when it had to stop the command.
    const TIMED_OUT: i32 = 124;

    let status = initramfs.with_file_name("status");
    sh.write_file(&status, "")?;
    let seconds = seconds.to_string();
    // With a thread for each CPU, QEMU 7.2 can go on running code that the other has just patched.
    // Setting a probe on a busy function then hangs or crashes the guest.
    let qemu = cmd!(
        sh,
        "timeout --foreground {seconds} qemu-system-x86_64
            -accel tcg,thread=single -smp 2 -m 4G -nodefaults -nic none -display none -no-reboot
            -serial stdio -serial file:{status}
            -kernel {kernel} -initrd {initramfs} -append 'console=ttyS0 quiet panic=-1'"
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
