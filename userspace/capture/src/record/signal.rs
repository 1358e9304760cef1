//! SIGUSR2, which may ask for a snapshot and for a new file at once.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::signal::{self, SigHandler, Signal};

static COUNT: AtomicU64 = AtomicU64::new(0);
/// Has a byte written to it at each signal, once anyone waits for them.
static BELL: OnceLock<(PipeReader, PipeWriter)> = OnceLock::new();

/// Tells of the signals since it was last asked.
pub(super) struct Listener {
    seen: u64,
}

impl Listener {
    /// From now on the signal does not end the process.
    pub(super) fn new() -> Self {
        let seen = COUNT.load(Ordering::Relaxed);
        // SAFETY: the handler only uses atomics and `write`. This signal can always be handled.
        let _ = unsafe { signal::signal(Signal::SIGUSR2, SigHandler::Handler(note)) };
        Self { seen }
    }

    /// One that has a [`waker`](Self::waker).
    pub(super) fn with_waker() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        for end in [reader.as_fd(), writer.as_fd()] {
            fcntl(end, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        }
        BELL.get_or_init(|| (reader, writer));
        Ok(Self::new())
    }

    /// What becomes readable at a signal.
    pub(super) fn waker(&self) -> Option<BorrowedFd<'_>> {
        BELL.get().map(|(reader, _)| reader.as_fd())
    }

    /// Makes room for more signals to wake its reader, who then asks whether there were any.
    pub(super) fn rearm(&self) {
        BELL.get().into_iter().for_each(|(reader, _)| _ = (&*reader).read(&mut [0; 256]));
    }

    pub(super) fn is_signalled(&mut self) -> bool {
        let count = COUNT.load(Ordering::Relaxed);
        std::mem::replace(&mut self.seen, count) != count
    }
}

extern "C" fn note(_: libc::c_int) {
    COUNT.fetch_add(1, Ordering::Relaxed);
    if let Some((_, writer)) = BELL.get() {
        let errno = Errno::last_raw();
        // SAFETY: the byte is there to be read, and the pipe is never closed.
        unsafe { libc::write(writer.as_raw_fd(), [0u8].as_ptr().cast(), 1) };
        Errno::set_raw(errno);
    }
}
