//! When the kernel refuses an event: what else to ask for, and what to tell the user.

use adit_perfdata::{Attr, AttrFlags as Flags, BranchType, EventFormat, ReadFormat, SampleType};
use nix::errno::Errno;

use super::coverage::Place;
use super::{PerfEvent, modifiers};

/// What only improves a recording, and older kernels do not know. The newest is first.
const NICETIES: [fn(&mut Attr); 6] = [
    |attr| attr.flags -= Flags::DEFER_CALLCHAIN | Flags::DEFER_OUTPUT,
    |attr| attr.read_format -= ReadFormat::LOST,
    |attr| attr.flags -= Flags::BUILD_ID,
    |attr| attr.flags -= Flags::TEXT_POKE,
    |attr| attr.branch_sample_type -= BranchType::HW_INDEX,
    |attr| attr.flags -= Flags::KSYMBOL | Flags::BPF_EVENT,
];
const LEVELS: Flags = Flags::EXCLUDE_USER.union(Flags::EXCLUDE_KERNEL).union(Flags::EXCLUDE_HV);

/// Asks for less and less until `open` succeeds, and leaves `event` as it was opened.
pub(super) fn negotiate<T>(
    event: &mut PerfEvent,
    open: impl Fn(&PerfEvent) -> Result<T, Errno>,
) -> Result<T, Errno> {
    let (mut asked, mut was_denied) = (None, false);
    loop {
        let current = asked.as_ref().unwrap_or(&*event);
        match open(current) {
            Ok(opened) => {
                if let Some(asked) = asked {
                    *event = asked;
                }
                return Ok(opened);
            }
            Err(errno) => {
                was_denied |= errno == Errno::EACCES;
                asked = lesser(current.clone(), errno);
                if asked.is_none() {
                    // A PMU that cannot leave out the kernel was only asked to for want of privileges.
                    return Err(if was_denied && errno == Errno::EINVAL {
                        Errno::EACCES
                    } else {
                        errno
                    });
                }
            }
        }
    }
}

/// The next best to an event that was refused with `errno`.
fn lesser(mut event: PerfEvent, errno: Errno) -> Option<PerfEvent> {
    let attr = &mut event.attr;
    let without = |remove: &fn(&mut Attr)| {
        let mut lesser = *attr;
        remove(&mut lesser);
        (lesser != *attr).then_some(lesser)
    };
    if matches!(errno, Errno::EACCES | Errno::EPERM) {
        // A sample of user space can be taken in the kernel, so Linux 7.3 wants this said too.
        let has_both = attr.has(SampleType::CALLCHAIN)
            && !attr.flags.contains(Flags::EXCLUDE_CALLCHAIN_KERNEL);
        if has_both && attr.flags.contains(Flags::EXCLUDE_KERNEL) {
            attr.flags |= Flags::EXCLUDE_CALLCHAIN_KERNEL;
            return Some(event);
        }
        if attr.flags.intersects(LEVELS) {
            return None;
        }
        attr.flags |= Flags::EXCLUDE_KERNEL | Flags::EXCLUDE_HV;
        event.name = modifiers::appended(&event.name, 'u');
    } else if !is_absence(errno) && errno != Errno::EINVAL {
        return None;
    } else if event.terms.most_precise && attr.precise_ip() > 0 {
        attr.set_precise_ip(attr.precise_ip() - 1);
    } else if let (Errno::EINVAL, Some(older)) = (errno, NICETIES.iter().find_map(without)) {
        *attr = older;
    } else if event.is_default && attr.kind != Attr::SOFTWARE && event.pmu.is_none() {
        let clock = PerfEvent::cpu_clock().attr;
        (attr.kind, attr.config) = (clock.kind, clock.config);
        event.name = attr.name();
    } else {
        return None;
    }
    Some(event)
}

fn is_absence(errno: Errno) -> bool {
    use Errno::{ENODEV, ENOENT, ENXIO, EOPNOTSUPP};
    matches!(errno, ENOENT | ENODEV | ENXIO | EOPNOTSUPP)
}

/// Whether `errno` means that this machine cannot count `event`, whoever asks.
pub(super) fn is_lack(event: &PerfEvent, errno: Errno) -> bool {
    is_absence(errno) && !is_cgroups_fault(event, errno)
        || errno == Errno::EINVAL && event.attr.kind != Attr::BREAKPOINT
}

/// A cgroup without perf's controller gives the same error as a missing counter.
fn is_cgroups_fault(event: &PerfEvent, errno: Errno) -> bool {
    let needs_no_counter = matches!(event.attr.kind, Attr::SOFTWARE | Attr::TRACEPOINT);
    errno == Errno::ENOENT && event.cgroup.is_some() && needs_no_counter
}

fn setting(name: &str) -> Option<i64> {
    adit_symbols::kernel::setting(&format!("perf_event_{name}")).parse().ok()
}

/// The cause, and on a second line what to try.
pub(super) fn explain(event: &PerfEvent, place: Place, errno: Errno) -> String {
    let attr = &event.attr;
    let above = |name, asked: u64| setting(name).filter(|&most| asked > most.unsigned_abs());
    let (is_breakpoint, is_sampled) = (attr.kind == Attr::BREAKPOINT, attr.sample_period != 0);
    let (cause, remedy): (&str, &str) = match errno {
        Errno::EACCES | Errno::EPERM => return explain_denial(event, place),
        Errno::ENOSYS => {
            ("this kernel has no perf events", "it must be built with CONFIG_PERF_EVENTS")
        }
        Errno::EMFILE | Errno::ENFILE => (
            "too many files are open",
            "each event takes one for each thread and CPU: name fewer, or raise `ulimit -Hn`",
        ),
        Errno::EBUSY => ("another program has the PMU to itself", "stop the other profiler"),
        Errno::ENOSPC if is_breakpoint => ("the processor has no breakpoint left", "x86 has four"),
        Errno::EINVAL | Errno::EOPNOTSUPP if is_breakpoint => (
            "the processor has no such breakpoint",
            "the length is 1, 2, 4 or 8, and the address a multiple of it; x86 cannot watch reads alone",
        ),
        Errno::EOVERFLOW if let Some(most) = above("max_stack", attr.sample_max_stack.into()) => (
            &format!("call chains have at most {most} frames"),
            "raise kernel.perf_event_max_stack",
        ),
        Errno::EINVAL
            if attr.flags.contains(Flags::FREQ)
                && let Some(most) = above("max_sample_rate", attr.sample_period) =>
        {
            (
                &format!("the kernel allows at most {most} samples a second"),
                "ask for fewer, or raise kernel.perf_event_max_sample_rate",
            )
        }
        _ if is_cgroups_fault(event, errno) => (
            "its cgroup does not have the perf_event controller",
            "it comes with any other: echo +pids > /sys/fs/cgroup/cgroup.subtree_control",
        ),
        Errno::ENOENT | Errno::ENODEV | Errno::ENXIO => (
            "this machine has no counter for it",
            "a virtual machine often has none; `adit list` shows the events that there are",
        ),
        Errno::EINVAL | Errno::EOPNOTSUPP => match () {
            () if attr.aux_action != 0 => (
                "this machine cannot pause and resume a trace",
                "that takes Intel PT, and Linux 6.13",
            ),
            () if attr.flags.contains(Flags::AUX_OUTPUT) => (
                "its samples cannot go into the trace",
                "that takes a precise event, as in `:pp`, on a processor that has PEBS via PT",
            ),
            () if attr.has(SampleType::BRANCH_STACK) => (
                "its PMU does not record these branches",
                "that takes a hardware event, and a processor with branch records",
            ),
            () if attr.precise_ip() > 0 => {
                ("its PMU is not that precise", "give fewer `p`, or `P` for as many as it takes")
            }
            () if attr.has(SampleType::READ) && attr.flags.contains(Flags::INHERIT) => {
                ("before Linux 6.12, samples with counts cannot be inherited", "add --no-inherit")
            }
            () if event.group.is_some() => (
                "it does not fit into its group",
                "a group must fit on one PMU at once; `{...}:W` lets it be broken up",
            ),
            () if is_sampled && event.pmu.is_some() && event.tracer.is_none() => {
                ("its PMU cannot sample it this way", "count it with `adit stat`")
            }
            () if attr.flags.intersects(LEVELS) => {
                ("its PMU cannot tell user space from the kernel", "leave out the modifiers")
            }
            () => (
                "the kernel does not accept its settings",
                "check its terms against `adit list -v pmu`",
            ),
        },
        _ => return std::io::Error::from(errno).to_string(),
    };
    format!("{cause}\n  {remedy}")
}

fn explain_denial(event: &PerfEvent, place: Place) -> String {
    let has_raw_data = event.tracepoint.is_some() && event.attr.has(SampleType::RAW);
    let (what, most) = match place.thread {
        _ if has_raw_data => ("read the data of tracepoints", -1),
        None => ("watch whole CPUs", 0),
        _ if event.attr.has(SampleType::PHYS_ADDR) => ("see physical addresses", 1),
        _ if !event.attr.flags.contains(Flags::EXCLUDE_KERNEL)
            && event.attr.flags.intersects(LEVELS)
            || event.pmu.is_some() =>
        {
            ("watch the kernel", 1)
        }
        _ => ("use perf events", 2),
    };
    match (setting("paranoid"), place.thread) {
        (Some(level), _) if level > most && !nix::unistd::geteuid().is_root() => format!(
            "not permitted to {what} while kernel.perf_event_paranoid is {level}\n  run adit with sudo or {}, or: sysctl kernel.perf_event_paranoid={most}",
            // Debian's kernels add a level that CAP_PERFMON does not lift.
            if level > 2 { "CAP_SYS_ADMIN" } else { "CAP_PERFMON" }
        ),
        (_, Some(thread)) if !nix::unistd::geteuid().is_root() => format!(
            "not permitted to watch thread {thread}\n  watching another user's takes sudo or CAP_PERFMON"
        ),
        _ => "not permitted\n  a container needs CAP_PERFMON, and a seccomp profile that allows perf_event_open".into(),
    }
}

/// The same for a filter.
pub(super) fn explain_filter(event: &PerfEvent, filter: &str, errno: Errno) -> String {
    match event.tracepoint.as_ref().and_then(|it| it.format.parse::<EventFormat>().ok()) {
        Some(format) => {
            let fields = Vec::from_iter(format.fields.iter().map(|field| &*field.name));
            format!(
                "the kernel does not accept the filter `{filter}`\n  compare fields with constants, as in `a == 1 && b ~ \"x*\"`; the fields: {}",
                fields.join(", ")
            )
        }
        None => format!("its PMU does not accept the filter `{filter}`: {}", errno.desc()),
    }
}
