//! What this kernel lets this user do, found by doing each thing once.

use std::sync::{Arc, OnceLock};

use adit_probe::{KernelSource, TrapKind};

use crate::error::Doing;
use crate::kernel::perf::TaskEvents;
use crate::kernel::{btf, features, seccomp};
use crate::overhead::trial;
use crate::threads::side_by_side;
use crate::{Engine, EngineOptions, Error, Kernel, MaxOverhead};
use crate::{RunningKernel, Scope, Target};

/// One thing that adit may be able to do here.
#[derive(Debug)]
pub struct Check {
    /// A word for it, which stays the same from version to version.
    pub name: &'static str,
    /// What it is good for.
    pub purpose: &'static str,
    /// What there is to say of it, if it works. Otherwise a line that says why not, and further
    /// lines that say what to do.
    pub outcome: Result<Option<String>, String>,
}

/// Makes every check. The only uprobes are in adit itself, and no probe stays.
pub fn checkup() -> Vec<Check> {
    let (running, engine) = (&RunningKernel::default(), OnceLock::new());
    let engine = || engine.get_or_init(|| self::engine().map_err(|error| error.to_string()));
    let alone = |outcome: Outcome| outcome.map_err(|error| error.to_string());
    let with_engine = |check: &dyn Fn(&Arc<Engine>) -> Outcome| {
        alone(check(engine().as_ref().map_err(String::clone)?))
    };
    // Without the program these fail too, but for a reason that is less to the point.
    let in_kernel = |check: fn(&RunningKernel) -> Result<(), Error>| {
        let outcome = alone(check(running).map(|()| None));
        engine().as_ref().map_err(String::clone).and(outcome)
    };
    let checks: [(_, _, &(dyn Fn() -> _ + Sync)); _] = [
        ("btf", "all tracing", &|| alone(btf::offsets().map(|_| None))),
        ("ebpf", "all tracing", &|| with_engine(&|_| Ok(None))),
        ("uprobes", "functions, lines and USDT probes of programs", &|| with_engine(&uprobes)),
        ("uprobe_multi", "setting and removing many probes quickly", &|| {
            with_engine(&uprobe_multi)
        }),
        ("uretprobes", "the cheaper way to see returns", &|| with_engine(&uretprobes)),
        ("ptrace", "-- COMMAND", &|| alone(launch())),
        ("task_events", "-p", &|| alone(task_events())),
        ("cgroup2", "--cgroup", &|| alone(cgroup())),
        ("tracepoints", "SYSTEM:TRACEPOINT", &|| in_kernel(features::tracepoints)),
        ("fentry", "kernel:FUNC", &|| in_kernel(features::fentry)),
        ("kprobes", "kernel:FUNC without fentry, and the kernel's lines", &|| {
            in_kernel(features::kprobes)
        }),
        ("kallsyms", "kernel:FUNC, and the kernel's part of stacks", &|| alone(kallsyms(running))),
        ("vmlinux", "the kernel's lines, inlines and locals", &|| alone(vmlinux(running))),
    ];
    // Most of their time is spent waiting for the kernel's grace periods.
    side_by_side(&checks, |&(name, purpose, check)| Check { name, purpose, outcome: check() })
}

type Outcome = Result<Option<String>, Error>;

fn lacking(message: &str) -> Outcome {
    Err(Error::Target(message.to_owned()))
}

/// adit's real program, through the verifier and attached to nothing.
fn engine() -> Result<Arc<Engine>, Error> {
    let (kernel, mut options) = (Kernel::check()?, EngineOptions::new(&Target::open(Scope::All)?));
    options.buffer = 0;
    options.limit_overhead(MaxOverhead::DEFAULT, 0)?;
    Engine::load(kernel, options).map(Arc::new)
}

fn uprobes(engine: &Arc<Engine>) -> Outcome {
    let kinds = [TrapKind::Emulated, TrapKind::SingleStepped];
    let costs = side_by_side(&kinds, |&kind| trial::cost(engine, kind));
    let costs = costs.into_iter().collect::<Result<Vec<_>, _>>()?;
    let (emulated, stepped) = (costs[0], costs[1]);
    Ok(Some(format!("a trap costs {emulated:.1?}, or {stepped:.1?} if it is single-stepped")))
}

fn uprobe_multi(engine: &Arc<Engine>) -> Outcome {
    if engine.kernel.uprobe_multi {
        return Ok(None);
    }
    lacking(
        "this kernel has no uprobe_multi link that covers all threads of a process\n  \
         adit sets classic uprobes, which are slow to remove; Linux 6.10 has the link",
    )
}

fn uretprobes(engine: &Arc<Engine>) -> Outcome {
    if seccomp::spares_uretprobes() {
        return Ok(Some(format!("one adds {:.1?}", trial::cost(engine, TrapKind::Return)?)));
    }
    lacking(
        "they are not known to be harmless here to a process with a seccomp filter\n  \
         adit traps at return instructions instead; uretprobes take x86-64, a kernel that exempts \
         them from seccomp, and no filter on adit that hides this",
    )
}

/// The command is killed before its first instruction.
fn launch() -> Outcome {
    Target::open(Scope::Command(vec!["/proc/self/exe".into()])).map(|_| None)
}

fn task_events() -> Outcome {
    let cpu = nix::sched::sched_getcpu().doing("find a CPU")?;
    TaskEvents::open(cpu as u32).map(|_| None).doing("watch for new processes")
}

fn cgroup() -> Outcome {
    Target::open(Scope::Cgroup("/".into())).map(|_| None).or_else(|_| {
        lacking("cgroup v2 is not mounted\n  mount it: mount -t cgroup2 none /sys/fs/cgroup")
    })
}

fn kallsyms(running: &RunningKernel) -> Outcome {
    match running.symbols().functions().count() {
        0 => lacking(
            "/proc/kallsyms shows no addresses\n  run adit with sudo or CAP_SYSLOG, and with kernel.kptr_restrict below 2",
        ),
        count => Ok(Some(format!("{count} functions"))),
    }
}

fn vmlinux(running: &RunningKernel) -> Outcome {
    // An image is of no use until it is known where the kernel was loaded.
    kallsyms(running)?;
    match running.image(None) {
        Some(image) => Ok(Some(image.binary.path().display().to_string())),
        None => lacking(
            "no debug information for this kernel is installed\n  \
             install its debug package, such as linux-image-$(uname -r)-dbg or kernel-debuginfo, or give --vmlinux FILE",
        ),
    }
}
