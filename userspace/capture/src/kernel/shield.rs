//! Changes a target's code from a process that outlives a kill of adit.
//!
//! The kernel cannot reach the pages of another process for a thread that is being killed. So a
//! SIGKILL or a second Ctrl-C that comes while a uprobe is being taken out leaves its trap in the
//! target for good, with "failed to unregister, leaking uprobe" in the kernel's log. So does one
//! that interrupts the setting of several, which are then taken out again. Only what a process
//! leaves open at its death is safe, and that takes a grace period for each link.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;

use nix::sys::signal::{SigSet, SigmaskHow};

const STACK: usize = 64 << 10;

/// What keeps uprobes in place until it is dropped.
pub(crate) struct Link(Option<OwnedFd>);

impl From<OwnedFd> for Link {
    fn from(link: OwnedFd) -> Self {
        Self(Some(link))
    }
}

impl Link {
    /// For one whose process has ended, and so has no trap that could be left in it.
    pub(crate) fn unshielded(mut self) -> Option<OwnedFd> {
        self.0.take()
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        let Some(link) = self.0.take() else { return };
        // SAFETY: that is one system call.
        unsafe { shielded(|| drop(link)) }
    }
}

/// Has `call` made by a child that shares our memory and descriptors, and waits for it as `vfork`
/// does. The child has another name and process group, so no signal that is meant for adit reaches it.
///
/// # Safety
/// `call` must not panic, allocate or lock: the threads that hold the locks may be dead by then.
pub(crate) unsafe fn shielded<T>(call: impl FnOnce() -> T) -> T {
    extern "C" fn child(work: *mut c_void) -> c_int {
        // SAFETY: the name is terminated, and `work` is on the stack of a thread that waits.
        unsafe {
            libc::prctl(libc::PR_SET_NAME, c"probe-keeper".as_ptr());
            libc::setpgid(0, 0);
            (*work.cast::<&mut dyn FnMut()>())();
        }
        0
    }

    let (mut call, mut outcome) = (Some(call), None);
    let mut work: &mut dyn FnMut() = &mut || {
        if let Some(call) = call.take() {
            outcome = Some(call());
        }
    };
    let mut stack = Box::<[u128]>::new_uninit_slice(STACK / size_of::<u128>());
    let top: *mut MaybeUninit<u128> = stack.as_mut_ptr_range().end;
    // Our handlers are not to run in the child, which inherits this.
    let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK);
    let flags = libc::CLONE_VM | libc::CLONE_FILES | libc::CLONE_VFORK;
    // SAFETY: the child has a stack of its own, and this thread does nothing until it has ended.
    unsafe {
        if let pid @ 1.. = libc::clone(child, top.cast(), flags, (&raw mut work).cast()) {
            libc::waitpid(pid, std::ptr::null_mut(), libc::__WCLONE);
        }
    }
    let _ = mask.and_then(|mask| mask.thread_set_mask());
    // Without a child to be had, it happens here.
    work();
    // Whoever has killed the child in the midst of it means adit too.
    outcome.unwrap_or_else(|| std::process::abort())
}
