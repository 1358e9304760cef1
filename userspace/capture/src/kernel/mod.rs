//! The running kernel: what it can do, found by trying, and the calls that aya does not make.

pub(crate) mod aux_ring;
pub(crate) mod bpf;
pub(crate) mod bpf_map;
pub(crate) mod bpf_programs;
pub(crate) mod btf;
pub(crate) mod features;
pub(crate) mod image;
pub(crate) mod perf;
pub(crate) mod perf_ring;
pub(crate) mod proc;
pub(crate) mod running;
pub(crate) mod seccomp;
pub(crate) mod shield;
pub(crate) mod tracepoints;

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use self::bpf::{Attach, Program};
use crate::Error;
use crate::error::Doing;

/// `return 0`
const EMPTY_PROGRAM: [[u8; 8]; 2] = [[0xb7, 0, 0, 0, 0, 0, 0, 0], [0x95, 0, 0, 0, 0, 0, 0, 0]];

/// What this kernel offers beyond the minimum.
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    /// One link can hold all of a file's probes, and be scoped to a whole process (Linux 6.10).
    pub(crate) uprobe_multi: bool,
    /// The number of the perf event type for classic uprobes.
    pub(crate) uprobe_pmu: u32,
}

impl Kernel {
    /// Finds out, or says what is missing for tracing.
    pub fn check() -> Result<Self, Error> {
        match load_empty(Attach::PerfEvent) {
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
        let uprobe_multi = load_empty(Attach::UprobeMulti).is_ok_and(|program| {
            let refusal = |pid| {
                bpf::link_uprobes(program.as_fd(), c"/", (pid, false), [&[0]; 3])
                    .err()?
                    .raw_os_error()
            };
            refusal(0) == Some(libc::EBADF) && refusal(u32::MAX) == Some(libc::EINVAL)
        });
        let kernel = Self { uprobe_multi, uprobe_pmu };
        log::debug!("{kernel:?}");
        Ok(kernel)
    }
}

fn load_empty(attach: Attach) -> io::Result<OwnedFd> {
    let insns =
        aya_obj::copy_instructions(EMPTY_PROGRAM.as_flattened()).map_err(io::Error::other)?;
    Program { insns: &insns, license: c"Dual MIT/GPL", functions: None }.load(attach, &mut [])
}
