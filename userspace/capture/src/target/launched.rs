//! A command that adit starts, and all of its descendants.
//!
//! A probe that is scoped to a process does not follow a fork. So the command runs under ptrace,
//! which holds each new process before its first instruction, until it has traps of its own. If
//! adit dies, the kernel lets them all go on.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::{Arc, mpsc};
use std::thread;

use nix::errno::Errno;
use nix::sys::ptrace::{self, Options};
use nix::sys::signal::Signal;
use nix::unistd::Pid;
use tokio::sync::oneshot;

use super::child::Child;
use super::process::{self, PidFd};
use crate::Error;
use crate::error::Doing;
use crate::source::Taps;

/// What every tracee stops for.
const BIRTHS: Options = Options::PTRACE_O_TRACEFORK
    .union(Options::PTRACE_O_TRACEVFORK)
    .union(Options::PTRACE_O_TRACECLONE);
/// Each stop costs two wake-ups, and the traps of a process with one thread need neither of these.
const ALL: Options = BIRTHS.union(Options::PTRACE_O_TRACEEXEC).union(Options::PTRACE_O_TRACEEXIT);

type Hook = Option<Box<dyn Fn() + Send>>;
type Release = (Arc<Taps>, Hook, oneshot::Sender<Option<ExitStatus>>);

/// The command, held just after exec.
pub(super) struct Launched {
    pid: u32,
    held: Option<(PidFd, mpsc::Sender<Release>)>,
    /// Called as any thread is about to end, while its process still has its memory and its root.
    pub(super) before_exit: Hook,
}

impl Launched {
    pub(super) fn spawn(command: Vec<OsString>) -> Result<Self, Error> {
        let (started, on_start) = mpsc::channel();
        let (release, on_release) = mpsc::channel::<Release>();
        // All ptrace requests must come from the thread that attached.
        let tracer = move || match start(command) {
            Err(error) => drop(started.send(Err(error))),
            Ok((pid, handle)) => {
                drop(started.send(Ok((pid, handle))));
                if let Ok((taps, before_exit, on_end)) = on_release.recv() {
                    let _ = on_end.send(supervise(pid, &taps, &before_exit));
                }
            }
        };
        thread::Builder::new().spawn(tracer).doing("start a thread")?;
        let (pid, handle) =
            on_start.recv().map_err(io::Error::other).doing("start the command")??;
        Ok(Self { pid, held: Some((handle, release)), before_exit: None })
    }

    pub(super) fn pid(&self) -> u32 {
        self.pid
    }

    /// Lets it run. `on_end` fires when it and all of its descendants have ended.
    pub(super) fn release(
        mut self,
        taps: Arc<Taps>,
        on_end: oneshot::Sender<Option<ExitStatus>>,
    ) -> Option<PidFd> {
        let (handle, release) = self.held.take()?;
        release.send((taps, self.before_exit.take(), on_end)).ok().map(|()| handle)
    }
}

impl Drop for Launched {
    fn drop(&mut self) {
        if let Some((handle, _)) = &self.held {
            handle.signal(Signal::SIGKILL);
        }
    }
}

/// Starts the command, and returns when it has stopped at the end of its exec.
fn start(command: Vec<OsString>) -> Result<(u32, PidFd), Error> {
    let mut child = Child::fork(command)?;
    ptrace::seize(Pid::from_raw(child.pid as i32), ALL)
        .doing("hold the command with ptrace, which fails if adit is itself being traced")?;
    child.let_go()?;

    while let Some((tid, stop)) = wait() {
        match stop {
            Stop::Event(libc::PTRACE_EVENT_EXEC, _) => return Ok((tid, child.handle)),
            Stop::Signal(signal) => resume(libc::PTRACE_CONT, tid, signal),
            _ => resume(libc::PTRACE_CONT, tid, 0),
        }
    }
    Err(child.failure().unwrap_or_else(|| child.cannot_run(io::ErrorKind::Interrupted.into())))
}

/// Runs the command and its descendants to their end, and returns the command's status.
fn supervise(command: u32, taps: &Taps, before_exit: &Hook) -> Option<ExitStatus> {
    let (mut threads, mut status) = (HashSet::from([command]), None);
    let attach = |pid, anchor| {
        // One that was killed meanwhile has nothing to miss.
        if let Err(error) = taps.add(pid, anchor)
            && process::lasting_threads(pid).next().is_some()
        {
            log::warn!("process {pid} is not traced: {error}");
        }
    };
    let when_alone = if before_exit.is_some() { ALL } else { BIRTHS };
    stop_for(when_alone, command);
    resume(libc::PTRACE_CONT, command, 0);
    while let Some((tid, stop)) = wait() {
        let (request, signal) = match stop {
            Stop::Ended(ended) => {
                threads.remove(&tid);
                taps.remove(tid);
                if tid == command && status.is_none() {
                    status = Some(ended);
                    if !threads.is_empty() {
                        log::info!(
                            "the command has ended; tracing goes on until its descendants have"
                        );
                    }
                }
                continue;
            }
            Stop::Signal(signal) => (libc::PTRACE_CONT, signal),
            Stop::Event(libc::PTRACE_EVENT_STOP, signal) => {
                if threads.insert(tid) {
                    if process::is_first_thread(tid) {
                        stop_for(when_alone, tid);
                        attach(tid, tid);
                    } else {
                        stop_for(ALL, tid);
                    }
                }
                // Any other signal means job control, and the thread stays stopped until SIGCONT.
                (if signal == libc::SIGTRAP { libc::PTRACE_CONT } else { libc::PTRACE_LISTEN }, 0)
            }
            Stop::Event(libc::PTRACE_EVENT_EXEC, _) => {
                // A thread that calls exec becomes the first, and the one that was is gone.
                let former = other_thread(tid);
                if former != tid {
                    threads.remove(&former);
                    attach(tid, tid);
                }
                (libc::PTRACE_CONT, 0)
            }
            Stop::Event(libc::PTRACE_EVENT_EXIT, _) => {
                before_exit.iter().for_each(|hook| hook());
                if let Some(pid) = taps.anchored_by(tid)
                    && !process::has_one_thread(pid)
                    && process::lasting_threads(pid).any(|thread| thread == tid)
                    && let Some(heir) = process::lasting_threads(pid).find(|&thread| thread != tid)
                {
                    attach(pid, heir);
                }
                (libc::PTRACE_CONT, 0)
            }
            Stop::Event(..) => {
                if !process::is_first_thread(other_thread(tid)) {
                    stop_for(ALL, tid);
                }
                (libc::PTRACE_CONT, 0)
            }
        };
        resume(request, tid, signal);
    }
    status
}

/// Why a thread is reported. nix's types cannot hold a real-time signal.
enum Stop {
    Ended(ExitStatus),
    /// This signal is about to be delivered.
    Signal(i32),
    /// A `PTRACE_EVENT_*`, and the signal that comes with it.
    Event(i32, i32),
}

/// The next of this thread's tracees to stop. `None` when there are none left.
fn wait() -> Option<(u32, Stop)> {
    let mut status = 0;
    let mut wait = || {
        // SAFETY: `status` is a place for the result.
        Errno::result(unsafe { libc::waitpid(-1, &mut status, libc::__WALL | libc::__WNOTHREAD) })
    };
    let tid =
        std::iter::repeat_with(&mut wait).find(|result| *result != Err(Errno::EINTR))?.ok()?;
    let stop = match status >> 16 {
        _ if !libc::WIFSTOPPED(status) => Stop::Ended(ExitStatus::from_raw(status)),
        0 => Stop::Signal(libc::WSTOPSIG(status)),
        event => Stop::Event(event, libc::WSTOPSIG(status)),
    };
    Some((tid as u32, stop))
}

/// The new thread that a stop of `tid` is about, or the id that it had before its exec.
fn other_thread(tid: u32) -> u32 {
    ptrace::getevent(Pid::from_raw(tid as i32)).map_or(tid, |id| id as u32)
}

/// Like [`resume`], it fails only if the thread has been killed.
fn stop_for(events: Options, tid: u32) {
    let _ = ptrace::setoptions(Pid::from_raw(tid as i32), events);
}

/// Fails only if the thread has been killed, which `wait` then reports.
fn resume(request: libc::c_uint, tid: u32, signal: i32) {
    // SAFETY: these requests take no addresses.
    unsafe { libc::ptrace(request, tid, 0usize, signal as usize) };
}
