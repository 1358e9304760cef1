//! Reads the ring of a perf event in place.

use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, AsRawFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering, fence};

use adit_pt::Clock;
use memmap2::{MmapOptions, MmapRaw};
use perf_event_open_sys::bindings::perf_event_mmap_page;

/// Positions count all the bytes that have ever been written.
pub(crate) struct PerfRing {
    /// A page of metadata, then the data.
    map: Arc<MmapRaw>,
    size: usize,
    /// A copy of what lies across the end. Unlike a BPF ring, this one cannot be mapped twice.
    joined: Vec<u8>,
    /// Whether it has ever been without room for a record of the largest size.
    pub(crate) has_filled: bool,
}

impl PerfRing {
    /// Gives `event` a ring of `size` bytes, which is a power of two and at least a page.
    pub(crate) fn new(event: &impl AsFd, size: usize) -> io::Result<Self> {
        let len = procfs::page_size() as usize + size;
        let map = MmapOptions::new().len(len).map_raw(event.as_fd().as_raw_fd())?;
        Ok(Self { map: Arc::new(map), size, joined: Vec::new(), has_filled: false })
    }

    pub(super) fn mapping(&self) -> Arc<MmapRaw> {
        Arc::clone(&self.map)
    }

    /// How the times of its records follow from the time stamp counter, if they do.
    pub(crate) fn clock(&self) -> Option<Clock> {
        let page = self.map.as_ptr().cast::<perf_event_mmap_page>();
        // SAFETY: the mapping starts with this page, any bits of which are valid.
        let read = || unsafe { page.read_volatile() };
        // `perf_event_update_userpage` counts up `lock` before and after a change.
        let page = loop {
            let [before, page, after] = [(); 3].map(|()| (read(), fence(Ordering::Acquire)).0);
            if before.lock == after.lock && before.lock % 2 == 0 {
                break page;
            }
        };
        // SAFETY: the union's members are two views of one word.
        let has_zero = unsafe { page.__bindgen_anon_1.__bindgen_anon_1 }.cap_user_time_zero() != 0;
        let (shift, multiplier, zero) = (page.time_shift, page.time_mult, page.time_zero);
        (has_zero && multiplier != 0).then_some(Clock { shift, multiplier, zero })
    }

    /// Where the whole records are that have not been released.
    pub(crate) fn unread(&self) -> Range<u64> {
        let [head, tail] = self.positions();
        // Pairs with the barrier before the store to `data_head` in `perf_output_put_handle`.
        tail.load(Ordering::Relaxed)..head.load(Ordering::Acquire)
    }

    /// What there is of `range` among the [`unread`](Self::unread).
    #[inline]
    pub(crate) fn bytes(&mut self, range: Range<u64>) -> &[u8] {
        let unread = self.unread();
        let (start, end) = (range.start.max(unread.start), range.end.min(unread.end));
        let (at, len) = (start as usize & (self.size - 1), end.saturating_sub(start) as usize);
        let data = self.map.as_ptr().wrapping_add(self.map.len() - self.size);
        let first_len = len.min(self.size - at);
        // SAFETY: both parts are inside the data, where the kernel leaves alone what has not been
        // released. `release` cannot be called while this borrow lasts.
        let (first, second) = unsafe {
            let second_len = (len - first_len).min(at);
            (
                std::slice::from_raw_parts(data.add(at), first_len),
                std::slice::from_raw_parts(data, second_len),
            )
        };
        if second.is_empty() {
            return first;
        }
        self.joined.clear();
        [first, second].iter().for_each(|part| self.joined.extend_from_slice(part));
        &self.joined
    }

    /// Gives back all that is before `position`.
    pub(crate) fn release(&mut self, position: u64) {
        let Range { start, end } = self.unread();
        self.has_filled |= end.saturating_sub(start) + u64::from(u16::MAX) > self.size as u64;
        // Pairs with the read of `data_tail` in `__perf_output_begin`.
        self.positions()[1].store(position, Ordering::Release);
    }

    /// The kernel's and ours.
    #[inline]
    fn positions(&self) -> [&AtomicU64; 2] {
        let page = self.map.as_mut_ptr().cast::<perf_event_mmap_page>();
        // SAFETY: the mapping starts with this page, whose two positions are made to be shared.
        unsafe {
            [&raw mut (*page).data_head, &raw mut (*page).data_tail]
                .map(|at| AtomicU64::from_ptr(at))
        }
    }
}
