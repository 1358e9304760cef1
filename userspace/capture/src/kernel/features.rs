//! Which kinds of probe the kernel takes in itself, found by setting one of each with a program
//! that does nothing. A failure says why not, and what to do about it.

use std::os::fd::AsFd;

use adit_probe::KernelSource;

use super::bpf::{self, Attach};
use super::running::RunningKernel;
use super::{load_empty, perf};
use crate::Error;
use crate::error::Doing;

/// A system call that every kernel has and few programs make, for trials to be set on.
pub(crate) const QUIET_FUNCTION: &str =
    if cfg!(target_arch = "aarch64") { "__arm64_sys_getpgid" } else { "__x64_sys_getpgid" };
pub(crate) const QUIET_TRACEPOINT: &str = "syscalls:sys_enter_getpgid";

/// The first choice for `kernel:FUNC`.
pub(crate) fn fentry(kernel: &RunningKernel) -> Result<(), Error> {
    let btf = kernel.btf(None).ok_or_else(super::btf::absent)?;
    let function = btf.named(QUIET_FUNCTION).find(|ty| ty.is_function());
    let id = function.ok_or_else(super::btf::absent)?.id();
    let attach = Attach::Function { on_return: false, id, module: None };
    let linked =
        load_empty(attach).and_then(|program| bpf::link_function(program.as_fd(), attach, 0));
    linked.map(drop).map_err(|cause| {
        Error::Target(format!(
            "this kernel refuses fentry programs: {cause}\n  \
             they need CAP_BPF and CAP_PERFMON, and CONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS"
        ))
    })
}

/// The second choice, and the only one for lines and inlined functions.
pub(crate) fn kprobes(kernel: &RunningKernel) -> Result<(), Error> {
    let pmu = perf::kprobe_pmu()?;
    let function = kernel.symbols().named(QUIET_FUNCTION).next();
    let hidden = || Error::Privileges {
        action: "read the addresses in /proc/kallsyms".into(),
        needs: "CAP_SYSLOG",
    };
    let event = perf::kprobe(pmu, function.ok_or_else(hidden)?.address, false);
    let linked = event
        .and_then(|event| bpf::link_event(load_empty(Attach::Kprobe)?.as_fd(), event.as_fd(), 0));
    linked.map(drop).doing("set a kprobe")
}

pub(crate) fn tracepoints(kernel: &RunningKernel) -> Result<(), Error> {
    let format = kernel.tracefs()?.format("task:task_rename")?;
    let absent = Error::Kernel { feature: "tracepoints", option: "CONFIG_EVENT_TRACING" };
    let event = perf::tracepoint(format.ok_or(absent)?.id);
    let linked = event.and_then(|event| {
        bpf::link_event(load_empty(Attach::Tracepoint)?.as_fd(), event.as_fd(), 0)
    });
    linked.map(drop).doing("attach to a tracepoint")
}
