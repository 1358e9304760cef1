//! Sets the traps in processes, and takes them out again.

use std::collections::{HashMap, HashSet};
use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use adit_abi::Cookie;
use adit_probe::{Hook, Trap, TrapKind};
use adit_symbols::{Arch, Binary};

use crate::error::Doing;
use crate::kernel::bpf::{self, Attach};
use crate::kernel::perf;
use crate::kernel::shield::{Link, shielded};
use crate::overhead::Meter;
use crate::target::process;
use crate::threads::{Closing, close, lock};
use crate::{Engine, Error, Tap, in_kernel};

/// The probes of one run, and the processes that have them.
pub(crate) struct Attachments {
    engine: Arc<Engine>,
    files: Vec<TrappedFile>,
    /// Whether there are traps in the kernel, which know the target by its anchors.
    in_kernel: bool,
    state: Mutex<State>,
}

/// The traps of one probe in one file, which one link can hold.
struct TrappedFile {
    probe: usize,
    file: File,
    path: PathBuf,
    on_return: bool,
    offsets: Vec<u64>,
    /// That of the semaphore at each, or 0.
    semaphores: Vec<u64>,
    /// Each without its anchor.
    cookies: Vec<Cookie>,
}

#[derive(Default)]
struct State {
    stopped: bool,
    /// Whether the traps are out between two bursts.
    is_resting: bool,
    /// By process id, or under 0 for the attachment to every process.
    processes: HashMap<u32, Attachment>,
    /// The links of the traps in the kernel, each with its probe.
    kernel_links: Vec<(usize, OwnedFd)>,
    /// The probes that have been taken out for good.
    detached: HashSet<usize>,
    closing: Closing,
}

struct Attachment {
    anchor: u32,
    /// Each with its probe.
    links: Vec<(usize, Link)>,
}

impl Attachments {
    /// Keeps only each binary's descriptor, so that its mapping and debug information can go.
    pub(crate) fn new(engine: Arc<Engine>, traps: &[Trap]) -> Result<Self, Error> {
        let (mut files, mut indices) = (Vec::new(), HashMap::new());
        // The kernel refuses two probes of one instruction that disagree about its semaphore.
        let semaphore = |trap: &Trap| {
            let Hook::File(binary, offset) = &trap.hook else { return None };
            Some(((Arc::as_ptr(binary), offset.0), trap.semaphore?.0))
        };
        let semaphores: HashMap<_, _> = traps.iter().filter_map(semaphore).collect();
        for trap @ Trap { probe, plan, kind, hook, .. } in traps {
            let Hook::File(binary, offset) = hook else { continue };
            let on_return = *kind == TrapKind::Return;
            let index =
                *indices.entry((probe, Arc::as_ptr(binary), on_return)).or_insert(files.len());
            if index == files.len() {
                files.push(TrappedFile::new(*probe, binary, on_return)?);
            }
            files[index].offsets.push(offset.0);
            let semaphore = semaphores.get(&(Arc::as_ptr(binary), offset.0));
            files[index].semaphores.push(semaphore.copied().unwrap_or(0));
            let meter = Meter::of(trap).index();
            files[index].cookies.push(Cookie { plan: *plan, anchor: 0, meter });
        }
        // The kernel runs the probes of one instruction from the newest to the oldest.
        files.reverse();
        for file in &mut files {
            file.offsets.reverse();
            file.semaphores.reverse();
            file.cookies.reverse();
        }
        let state = State { kernel_links: in_kernel::attach(&engine, traps)?, ..State::default() };
        Ok(Self { engine, files, in_kernel: !state.kernel_links.is_empty(), state: state.into() })
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.state().stopped
    }

    /// The processes that have traps of their own.
    pub(crate) fn pids(&self) -> Vec<u32> {
        self.state().processes.keys().copied().collect()
    }

    /// Begins to take one probe's traps out of every process, and gives them to no more.
    pub(crate) fn detach(&self, probe: usize) {
        let mut state = self.state();
        state.detached.insert(probe);
        let links = state.processes.values_mut().flat_map(|attachment| {
            attachment.links.extract_if(.., move |&mut (owner, _)| owner == probe)
        });
        let mut links = Vec::from_iter(links);
        links.extend(self.retired(state.kernel_links.extract_if(.., |(owner, _)| *owner == probe)));
        state.closing.add(links);
    }

    /// Takes the traps out of every process, and gives them to no new one, until they are put back.
    ///
    /// A hit counts only while all of them are in place, and nothing that was kept at an entry
    /// outlasts the rest. Otherwise a call whose entry had no trap would get an earlier one's values.
    pub(crate) fn take_out(&self) -> Result<(), Error> {
        let mut state = self.state();
        state.is_resting = true;
        let paused = self.engine.control(|control| control.stopped = 1);
        let links = state.processes.values_mut().flat_map(|it| it.links.drain(..)).collect();
        drop(state);
        close(links);
        paused.and_then(|()| self.engine.forget_calls()).doing("pause the probes")
    }

    pub(crate) fn put_back(&self) -> Result<(), Error> {
        let mut state = self.state();
        state.is_resting = false;
        let processes = Vec::from_iter(state.processes.iter().map(|(&pid, it)| (pid, it.anchor)));
        drop(state);
        processes.into_iter().try_for_each(|(pid, anchor)| match self.add(pid, anchor) {
            Err(_) if process::lasting_threads(pid).all(|thread| thread != anchor) => Ok(()),
            added => added,
        })?;
        let state = self.state();
        self.engine
            .control(|control| control.stopped = state.stopped.into())
            .doing("resume the probes")
    }

    /// The links of traps in the kernel, with their counts taken.
    fn retired(&self, links: impl Iterator<Item = (usize, OwnedFd)>) -> Vec<(usize, Link)> {
        let links = links.inspect(|(_, link)| self.engine.kernel_programs.retire(link.as_fd()));
        links.map(|(probe, link)| (probe, link.into())).collect()
    }

    fn link(
        &self,
        file: &TrappedFile,
        pid: u32,
        anchor: u32,
        links: &mut Vec<Link>,
    ) -> Result<(), Error> {
        // This names the very file that was resolved, even if a deploy has replaced it since.
        let path =
            CString::new(format!("/proc/self/fd/{}", file.file.as_raw_fd())).unwrap_or_default();
        let cookies = file.cookies.iter().map(|&cookie| u64::from(Cookie { anchor, ..cookie }));
        let action = || format!("set a probe in {}", file.path.display());
        // A multi-link can be scoped only by a process's first thread.
        if self.engine.kernel.uprobe_multi && anchor == pid {
            let (program, cookies) =
                (self.engine.program(Attach::UprobeMulti)?, Vec::from_iter(cookies));
            let traps = [&file.offsets[..], &file.semaphores, &cookies];
            let set = || bpf::link_uprobes(program, &path, (pid, file.on_return), traps);
            // SAFETY: that is one system call. A single trap is either set or not.
            let link = if pid == 0 || cookies.len() > 1 { unsafe { shielded(set) } } else { set() };
            links.push(link.doing(action())?.into());
            return Ok(());
        }
        let program = self.engine.program(Attach::PerfEvent)?;
        for ((&offset, &semaphore), cookie) in
            file.offsets.iter().zip(&file.semaphores).zip(cookies)
        {
            let thread = Some(anchor).filter(|&anchor| anchor != 0);
            let trap = (offset, semaphore, file.on_return);
            let set = || perf::uprobe(self.engine.kernel.uprobe_pmu, &path, trap, thread);
            // SAFETY: as above.
            let event = if pid == 0 { unsafe { shielded(set) } } else { set() }.doing(action())?;
            links.push(bpf::link_event(program, event.as_fd(), cookie).doing(action())?.into());
        }
        Ok(())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

impl Tap for Attachments {
    fn follows_processes(&self) -> bool {
        true
    }

    /// Sets the traps in process `pid`, through its thread `anchor`. They hold for files that it
    /// maps later, and across exec. If it had another anchor, this one takes over without a gap.
    fn add(&self, pid: u32, anchor: u32) -> Result<(), Error> {
        let mut state = self.state();
        if state.stopped {
            return Ok(());
        }
        // After exec, a new first thread has the id of the old. Their probes cannot be told apart.
        let old = state.processes.remove(&pid).filter(|old| old.anchor != anchor);
        let mut links = Vec::new();
        let is_set =
            |file: &&TrappedFile| !state.is_resting && !state.detached.contains(&file.probe);
        for file in self.files.iter().filter(is_set) {
            let mut own = Vec::new();
            self.link(file, pid, anchor, &mut own)?;
            links.extend(own.into_iter().map(|link| (file.probe, link)));
        }
        state.processes.insert(pid, Attachment { anchor, links });
        log::debug!("set the traps in process {pid}, through thread {anchor}");
        if anchor != pid || old.is_some() {
            let handed = self
                .engine
                .control(|control| control.handed_over = 1)
                .and(self.engine.set_anchor(pid, Some(anchor)));
            handed.doing("hand a process's probes to another thread")?;
        } else if self.in_kernel && pid != 0 {
            self.engine.set_anchor(pid, Some(anchor)).doing("add a process to the target")?;
        }
        old.into_iter().for_each(|old| state.closing.add(old.links));
        Ok(())
    }

    /// Forgets a process that has ended.
    fn remove(&self, pid: u32) {
        let mut state = self.state();
        if let Some(attachment) = state.processes.remove(&pid) {
            if attachment.anchor != pid || self.in_kernel {
                // It can only fail if there is no entry, which is the aim.
                let _ = self.engine.set_anchor(pid, None);
            }
            state.closing.add(attachment.links.into_iter().flat_map(|(_, link)| link.unshielded()));
        }
    }

    /// Stops the counting at once, and returns when the traps are gone and no hit is under way.
    fn stop(&self) -> io::Result<()> {
        let mut state = self.state();
        state.stopped = true;
        let stopped = self.engine.control(|control| control.stopped = 1);
        let mut links = Vec::from_iter(state.processes.drain().flat_map(|(_, a)| a.links));
        links.extend(self.retired(state.kernel_links.drain(..)));
        let closing = std::mem::take(&mut state.closing);
        drop(state);
        close(links);
        closing.wait();
        stopped
    }
}

impl TrappedFile {
    fn new(probe: usize, binary: &Binary, on_return: bool) -> Result<Self, Error> {
        let path = binary.path();
        if binary.arch() != Arch::HOST {
            let path = path.display();
            return Err(Error::Target(format!(
                "{path} is not a 64-bit program for this machine's processor"
            )));
        }
        binary.check().map_err(|changed| Error::Target(changed.to_string()))?;
        let file = binary.file().try_clone().doing("keep a binary open")?;
        Ok(Self {
            probe,
            file,
            path: path.into(),
            on_return,
            offsets: Vec::new(),
            semaphores: Vec::new(),
            cookies: Vec::new(),
        })
    }
}
