//! What is traced, which binaries it runs, and how its new processes get their traps.

pub(crate) mod binaries;
mod cgroup;
mod child;
mod cpu_time;
mod launched;
pub(crate) mod process;
mod running;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::Arc;

use adit_symbols::{Binary, DebugSearch, Root};
use tokio::sync::oneshot;

use self::binaries::Binaries;
use self::cgroup::Cgroup;
use self::child::Child;
pub(crate) use self::cpu_time::CpuTime;
use self::launched::Launched;
use self::process::PidFd;
pub(crate) use self::process::all as all_processes;
use self::running::Running;
use crate::error::Doing;
use crate::kernel::seccomp;
use crate::mappings::MapWatch;
use crate::source::Taps;
use crate::{Error, MaxOverhead};

/// Which processes to trace.
#[derive(Clone, Debug)]
pub enum Scope {
    /// A command to launch, with all of its descendants.
    Command(Vec<OsString>),
    /// Running processes, and the children that they have from now on.
    Processes(Vec<u32>),
    /// All that are in a cgroup or below it.
    Cgroup(PathBuf),
    /// All.
    All,
}

/// A [`Scope`] that has been found or launched. A command is held before its first instruction,
/// and is killed if it is dropped there.
pub struct Target {
    kind: Kind,
    search: DebugSearch,
    as_loaded: bool,
    /// A command that is not traced, and only says how long the run is.
    timer: Option<Child>,
}

enum Kind {
    Launched(Launched),
    Untraced(Child),
    Running(Running),
    Cgroup(Cgroup),
    All,
}

/// A target that has its traps.
pub(crate) struct Traced {
    /// Fires when the target has ended, with the status of a launched command.
    pub(crate) ended: Option<oneshot::Receiver<Option<ExitStatus>>>,
    /// The launched command.
    pub(crate) command: Option<PidFd>,
}

impl Target {
    /// Finds or launches what `scope` names.
    pub fn open(scope: Scope) -> Result<Self, Error> {
        process::check_proc()?;
        let kind = match scope {
            Scope::Command(command) => Kind::Launched(Launched::spawn(command)?),
            Scope::Processes(pids) => Kind::Running(Running::find(&pids)?),
            Scope::Cgroup(path) => Kind::Cgroup(Cgroup::open(&path)?),
            Scope::All => Kind::All,
        };
        Ok(Self { kind, search: DebugSearch::default(), as_loaded: false, timer: None })
    }

    /// The same for a run in which no [`Tap`](crate::Tap) follows processes. A command is not under
    /// ptrace. It is held before its exec, and the run ends with it, whatever its descendants do.
    pub fn open_untraced(scope: Scope) -> Result<Self, Error> {
        let Scope::Command(command) = scope else { return Self::open(scope) };
        Ok(Self { kind: Kind::Untraced(Child::fork(command)?), ..Self::open(Scope::All)? })
    }

    /// Has the run last for as long as `command` does, which is no part of the target.
    pub fn during(&mut self, command: Vec<OsString>) -> Result<(), Error> {
        Child::fork(command).map(|child| self.timer = Some(child))
    }

    /// The process of a launched command.
    pub fn command(&self) -> Option<u32> {
        match &self.kind {
            Kind::Launched(launched) => Some(launched.pid()),
            Kind::Untraced(child) => Some(child.pid),
            _ => None,
        }
    }

    /// Whether it is a command that has yet to call exec.
    pub(crate) fn is_before_exec(&self) -> bool {
        matches!(self.kind, Kind::Untraced(_))
    }

    /// One process, to answer questions about it as it is now: an ifunc is what it chose.
    pub fn inspect(pid: u32) -> Result<Self, Error> {
        Ok(Self { as_loaded: true, ..Self::open(Scope::Processes(vec![pid]))? })
    }

    /// Has the debug files of its binaries looked for under `directory` first.
    pub fn set_symfs(&mut self, directory: &Path) -> Result<(), Error> {
        self.search.symfs =
            Some(Root::at(directory).doing(format!("open {}", directory.display()))?);
        Ok(())
    }

    /// Whether its traps go into every process that maps their files, and slow those too.
    pub fn is_system_wide(&self) -> bool {
        matches!(self.kind, Kind::Cgroup(_) | Kind::All)
    }

    /// What probes may cost it unless the user says otherwise. A launched command is the user's own.
    pub fn default_overhead(&self) -> Option<MaxOverhead> {
        self.command().is_none().then_some(MaxOverhead::DEFAULT)
    }

    /// Each distinct program that it runs now: the executable, then the libraries.
    pub fn programs(&self) -> Result<Vec<Vec<Arc<Binary>>>, Error> {
        self.programs_with(self.broad_search())
    }

    /// The `files` that the user named, each as a program, or without any its own programs.
    pub(crate) fn programs_or(&self, files: &[PathBuf]) -> Result<Vec<Vec<Arc<Binary>>>, Error> {
        match files {
            [] => self.programs(),
            files => files.iter().map(|file| Ok(vec![self.binary(file)?])).collect(),
        }
    }

    /// A name or a stack alone is no reason to download the debug files of a whole machine.
    fn broad_search(&self) -> DebugSearch {
        DebugSearch { offline: self.is_system_wide(), ..self.search.clone() }
    }

    /// Follows what it maps from now on.
    pub(crate) fn watch_mappings(&mut self) -> Result<MapWatch, Error> {
        let pids = || match &self.kind {
            Kind::Launched(_) | Kind::Untraced(_) => Vec::from_iter(self.command()),
            Kind::Running(running) => running.pids().collect(),
            // Any process may be moved into a cgroup.
            Kind::Cgroup(_) | Kind::All => process::all(),
        };
        let watch = MapWatch::start(pids, self.is_system_wide(), self.broad_search());
        let watch = watch.doing("watch for mapped files")?;
        if let Kind::Launched(launched) = &mut self.kind {
            launched.before_exit = Some(Box::new(watch.catch_up()));
        }
        Ok(watch)
    }

    /// Every binary of the processes that get the traps, if they include those of `programs` and
    /// this kernel's uretprobes are harmless under seccomp. See [`adit_probe::Query::loaded`].
    pub(crate) fn hijackable(&self, programs: &[Vec<Arc<Binary>>]) -> Option<Vec<Arc<Binary>>> {
        let is_possible = !self.is_system_wide() && seccomp::spares_uretprobes();
        let loaded = is_possible.then(|| self.programs())?.ok()?.concat();
        let is_loaded =
            |binary: &Arc<Binary>| loaded.iter().any(|other| other.path() == binary.path());
        programs.iter().flatten().all(is_loaded).then_some(loaded)
    }

    fn programs_with(&self, search: DebugSearch) -> Result<Vec<Vec<Arc<Binary>>>, Error> {
        let mut binaries = Binaries::new(search, self.as_loaded);
        let programs = match &self.kind {
            Kind::Launched(launched) => vec![binaries.about_to_load(launched.pid())?],
            Kind::Untraced(_) => Vec::new(),
            Kind::Running(running) => {
                running.pids().map(|pid| binaries.mapped(pid)).collect::<Result<_, _>>()?
            }
            // Processes come and go, and kernel threads have no program.
            Kind::Cgroup(_) | Kind::All => {
                self.pids().into_iter().filter_map(|pid| binaries.mapped(pid).ok()).collect()
            }
        };
        if programs.is_empty() {
            return Err(Error::Target(
                "the target has no processes now\n  name the file to probe with -x".into(),
            ));
        }
        Ok(binaries::distinct(programs))
    }

    /// The binary that the user calls `name`: a path, or the name of a file that it has loaded.
    pub fn binary(&self, name: &Path) -> Result<Arc<Binary>, Error> {
        let in_container = match &self.kind {
            Kind::Running(running) => running.pids().next(),
            _ => None,
        };
        let programs = || self.programs_with(self.search.clone());
        binaries::named(name, in_container, self.search.clone(), programs)
    }

    /// The processes that the user named.
    pub fn named(&self) -> Vec<u32> {
        if let Kind::Running(running) = &self.kind { running.pids().collect() } else { Vec::new() }
    }

    /// Tells whether a process is in its cgroup, if it is one.
    pub(crate) fn membership(&self) -> impl Fn(u32) -> bool + Send + 'static {
        let cgroup =
            if let Kind::Cgroup(cgroup) = &self.kind { Some(cgroup.clone()) } else { None };
        move |pid| cgroup.as_ref().is_none_or(|cgroup| cgroup.pids().contains(&pid))
    }

    fn pids(&self) -> Vec<u32> {
        let mut pids =
            if let Kind::Cgroup(cgroup) = &self.kind { cgroup.pids() } else { process::all() };
        pids.retain(|&pid| pid != std::process::id());
        pids
    }

    pub(crate) fn cgroup(&self) -> Option<u64> {
        if let Kind::Cgroup(cgroup) = &self.kind { Some(cgroup.id) } else { None }
    }

    pub(crate) fn cgroup_directory(&self) -> Option<PathBuf> {
        if let Kind::Cgroup(cgroup) = &self.kind { Some(cgroup.directory.clone()) } else { None }
    }

    pub(crate) fn cpu_time(&self) -> CpuTime {
        match &self.kind {
            Kind::Launched(_) | Kind::Untraced(_) | Kind::Running(_) => CpuTime::Attached,
            Kind::Cgroup(cgroup) => CpuTime::Cgroup(cgroup.clone()),
            Kind::All => CpuTime::Machine,
        }
    }

    /// Sets the traps, and from then on gives them to new processes. A command stays held.
    pub(crate) fn attach(&mut self, taps: &Taps) -> Result<(), Error> {
        match &mut self.kind {
            Kind::Launched(launched) => taps.add(launched.pid(), launched.pid()),
            Kind::Untraced(child) => taps.add(child.pid, child.pid),
            Kind::Running(running) => running.attach(taps),
            Kind::Cgroup(_) | Kind::All => taps.add(0, 0),
        }
    }

    /// Lets it run, and follows it on a thread of its own, which no blocked output can hold up.
    pub(crate) fn follow(mut self, taps: Arc<Taps>) -> Result<Traced, Error> {
        let (on_end, ended) = oneshot::channel();
        if let Some(timer) = self.timer.take() {
            self.follow(taps)?;
            return Ok(Traced { ended: Some(ended), command: Some(timer.run(on_end)?) });
        }
        let command = match self.kind {
            Kind::Launched(launched) => launched.release(taps, on_end),
            Kind::Untraced(child) => Some(child.run(on_end)?),
            Kind::Running(running) => running.follow(taps, on_end).map(|()| None)?,
            Kind::Cgroup(cgroup) => cgroup.follow(on_end).map(|()| None)?,
            Kind::All => return Ok(Traced { ended: None, command: None }),
        };
        Ok(Traced { ended: Some(ended), command })
    }
}
