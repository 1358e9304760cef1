//! The second ring of a perf event, to which the processor writes its trace.

use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, AsRawFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::{MmapOptions, MmapRaw};
use perf_event_open_sys::bindings::perf_event_mmap_page;

use super::perf_ring::PerfRing;

/// Unless it is overwritten, positions count all the bytes that have ever been written.
pub(crate) struct AuxRing {
    map: MmapRaw,
    /// That of the first ring, whose page of metadata has the positions of this one too.
    first: Arc<MmapRaw>,
}

impl AuxRing {
    /// Gives the `event` that `first` was mapped from a ring of `size` bytes, which is a power of
    /// two. One that `is_overwritten` goes round and round, and never waits for its reader.
    pub(crate) fn new(
        event: &impl AsFd,
        first: &PerfRing,
        size: usize,
        is_overwritten: bool,
    ) -> io::Result<Self> {
        let first = first.mapping();
        let (page, offset) = (first.as_mut_ptr().cast::<perf_event_mmap_page>(), first.len());
        // SAFETY: the mapping starts with this page, and these fields are the user's to set.
        unsafe { ((*page).aux_offset, (*page).aux_size) = (offset as u64, size as u64) };
        let (mut options, event) = (MmapOptions::new(), event.as_fd().as_raw_fd());
        options.offset(offset as u64).len(size);
        // The kernel tells the two kinds apart by this.
        let map =
            if is_overwritten { options.map_raw_read_only(event) } else { options.map_raw(event) };
        Ok(Self { map: map?, first })
    }

    pub(crate) fn size(&self) -> u64 {
        self.map.len() as u64
    }

    /// What has not been released. Of a ring that is overwritten only the end means anything, and
    /// that is no more than a place in it.
    pub(crate) fn unread(&self) -> Range<u64> {
        let [head, tail] = self.positions();
        // Pairs with the store to `aux_head` in `perf_aux_output_end`, before which the driver has
        // flushed the trace.
        tail.load(Ordering::Relaxed)..head.load(Ordering::Acquire)
    }

    /// The bytes at `range`, before and after the end of the ring. If they are records of `unit`
    /// bytes, only whole ones: those start anew with each lap, and what is left of a lap is unused.
    ///
    /// # Safety
    ///
    /// The processor must not write there meanwhile: they are unread, or the event is stopped.
    pub(crate) unsafe fn bytes(&self, range: Range<u64>, unit: usize) -> [&[u8]; 2] {
        let (size, start) = (self.map.len(), (range.start % self.size()) as usize);
        let end = start + range.end.saturating_sub(range.start).min(self.size()) as usize;
        [start..end.min(size), 0..end.saturating_sub(size)].map(|Range { start, end }| {
            let end = end - end % unit;
            let start = start.next_multiple_of(unit).min(end);
            // SAFETY: the part is inside the mapping, and the caller knows that it stays as it is.
            unsafe { std::slice::from_raw_parts(self.map.as_ptr().add(start), end - start) }
        })
    }

    /// Gives back all that is before `position`.
    pub(crate) fn release(&mut self, position: u64) {
        // Pairs with the read of `aux_tail` in `perf_aux_output_begin`.
        self.positions()[1].store(position, Ordering::Release);
    }

    /// The kernel's and ours.
    fn positions(&self) -> [&AtomicU64; 2] {
        let page = self.first.as_mut_ptr().cast::<perf_event_mmap_page>();
        // SAFETY: the mapping starts with this page, whose two positions are made to be shared.
        unsafe {
            [&raw mut (*page).aux_head, &raw mut (*page).aux_tail].map(|at| AtomicU64::from_ptr(at))
        }
    }
}
