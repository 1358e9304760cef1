//! The running kernel: what it can do, found by trying, and the calls that aya does not make.

pub(crate) mod bpf;
pub(crate) mod btf;
pub(crate) mod perf;

use std::io;
use std::os::fd::AsFd;

use aya_obj::generated::bpf_insn;

use self::bpf::{Attach, Program};
use crate::Error;
use crate::error::Doing;

/// `r0 = 0`
const ZERO_RESULT: [u8; 8] = [0xb7, 0, 0, 0, 0, 0, 0, 0];
/// `pt_regs.ip = r0`, on x86-64.
const STORE_IP: [u8; 8] = [0x7b, 0x01, 128, 0, 0, 0, 0, 0];
/// `return r0`
const EXIT: [u8; 8] = [0x95, 0, 0, 0, 0, 0, 0, 0];

/// What this kernel offers beyond the minimum.
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    /// One link can hold all of a file's probes, and be scoped to a whole process (Linux 6.10).
    pub(crate) uprobe_multi: bool,
    /// A uprobe's program may move the instruction pointer (Linux 6.18).
    pub can_step_over: bool,
    /// The number of the perf event type for classic uprobes.
    pub(crate) uprobe_pmu: u32,
}

impl Kernel {
    /// Finds out, or says what is missing for tracing.
    pub fn check() -> Result<Self, Error> {
        match load(&[ZERO_RESULT, EXIT], Attach::PerfEvent) {
            Err(error) if matches!(error.raw_os_error(), Some(libc::ENOSYS | libc::EINVAL)) => {
                let option = "CONFIG_BPF_SYSCALL and CONFIG_BPF_EVENTS";
                return Err(Error::Kernel { feature: "eBPF for tracing", option });
            }
            loaded => loaded.doing("load an eBPF program")?,
        };
        let no_uprobes = Error::Kernel {
            feature: "uprobes, or /sys is not mounted",
            option: "CONFIG_UPROBE_EVENTS",
        };
        let uprobe_pmu = perf::uprobe_pmu().ok_or(no_uprobes)?;

        // The change that made the pid filter cover threads also made a negative pid invalid.
        // Before it, the path is looked at first, and a directory is a bad file.
        let uprobe_multi = load(&[ZERO_RESULT, EXIT], Attach::UprobeMulti).is_ok_and(|program| {
            let refusal = |pid| {
                bpf::link_uprobes(program.as_fd(), c"/", pid, &[0], &[0]).err()?.raw_os_error()
            };
            refusal(0) == Some(libc::EBADF) && refusal(u32::MAX) == Some(libc::EINVAL)
        });
        let can_step_over = cfg!(target_arch = "x86_64")
            && load(&[ZERO_RESULT, STORE_IP, EXIT], Attach::PerfEvent).is_ok();
        let kernel = Self { uprobe_multi, can_step_over, uprobe_pmu };
        log::debug!("{kernel:?}");
        Ok(kernel)
    }
}

fn load(code: &[[u8; 8]], attach: Attach) -> io::Result<std::os::fd::OwnedFd> {
    let insns: Vec<bpf_insn> =
        aya_obj::copy_instructions(code.as_flattened()).map_err(io::Error::other)?;
    Program { insns: &insns, license: c"Dual MIT/GPL", functions: None }.load(attach, &mut [])
}
