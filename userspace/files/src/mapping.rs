//! A file in memory, which its owner may truncate or write anew at any time, as `cp` does.
//!
//! A read of bytes that are gone gives zeros, and one of new bytes gives those. Neither can be
//! prevented, so whoever makes an answer of the bytes checks afterwards that they were the file's.
//! That takes no descriptor and no system call: a mapping knows whether it has faulted, and
//! compares a few bytes at its ends with copies.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use memmap2::{Mmap, MmapMut, MmapOptions, UncheckedAdvice};

use crate::faults::Guard;

/// Enough for the headers of an ELF file, and its build id.
const HEAD: usize = 1024;
const TAIL: usize = 256;
/// The largest page. The rest of the one in which a file comes to end turns to zeros with no fault.
const LAST_PAGE: usize = 64 << 10;

static ALL: Mutex<All> = Mutex::new(All { by_address: BTreeMap::new(), changed: None });

struct All {
    by_address: BTreeMap<usize, Weak<Mapped>>,
    /// The first that was found to have changed, which may be gone by now.
    changed: Option<Changed>,
}

/// The bytes of a file. Clones share them.
#[derive(Clone)]
pub struct Mapping(Arc<Mapped>);

struct Mapped {
    /// `None` if the bytes are a copy. Declared, and so dropped, before them.
    watch: Option<Watch>,
    bytes: Mmap,
}

struct Watch {
    path: PathBuf,
    guard: Guard,
    /// What was at some offsets.
    witnesses: [(usize, Box<[u8]>); 2],
    has_changed: AtomicBool,
}

/// What was read of a file cannot be relied on.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{} was truncated or overwritten while adit was reading it", .0.display())]
pub struct Changed(PathBuf);

impl Mapping {
    /// Maps a `file` that is complete. Its `path` is for messages.
    pub fn new(file: &File, path: &Path) -> io::Result<Self> {
        Self::shared(file, path, HEAD)
    }

    /// Maps what there is of a `file` whose writer may yet append to it, and update its header.
    pub fn of_growing(file: &File, path: &Path) -> io::Result<Self> {
        Self::shared(file, path, 0)
    }

    /// Maps a `file` that cannot be shared, as the kernel's BTF. It must have no code: a uprobe for
    /// all processes puts its trap in every private mapping, even one that is only read.
    pub fn private(file: &File, path: &Path) -> io::Result<Self> {
        // SAFETY: as in `shared`.
        let bytes = unsafe { MmapOptions::new().map_copy_read_only(file) }?;
        Ok(Self::watching(bytes, path, HEAD))
    }

    /// Holds a copy of `bytes`, which nobody can change.
    pub fn copy_of(bytes: &[u8]) -> io::Result<Self> {
        Self::filled(bytes.len(), |memory| {
            memory.copy_from_slice(bytes);
            Ok(())
        })
    }

    /// Holds the `len` bytes that `fill` writes.
    pub fn filled(len: usize, fill: impl FnOnce(&mut [u8]) -> io::Result<()>) -> io::Result<Self> {
        let mut memory = MmapMut::map_anon(len)?;
        // Faults are otherwise a third of the time to decompress. Not every kernel has such pages.
        let _ = memory.advise(memmap2::Advice::HugePage);
        fill(&mut memory)?;
        Ok(Self(Arc::new(Mapped { watch: None, bytes: memory.make_read_only()? })))
    }

    fn shared(file: &File, path: &Path, head: usize) -> io::Result<Self> {
        // SAFETY: the mapping is read-only, and the guard keeps all of it readable. If the file is
        // written to, adit reads other bytes but none outside it, and `check` tells.
        Ok(Self::watching(unsafe { Mmap::map(file) }?, path, head))
    }

    fn watching(bytes: Mmap, path: &Path, head: usize) -> Self {
        let start = bytes.as_ptr().addr();
        // SAFETY: `Mapped` drops the guard first.
        let guard = unsafe { Guard::new(start..start + bytes.len()) };
        let zeros = bytes.iter().rev().take(LAST_PAGE).take_while(|&&byte| byte == 0).count();
        let end = bytes.len() - zeros;
        let witnesses = [0..head.min(end), end.saturating_sub(TAIL).max(end / 2)..end];
        let witnesses = witnesses.map(|range| (range.start, bytes[range].into()));
        let watch = Watch { path: path.into(), guard, witnesses, has_changed: false.into() };
        let mapped = Arc::new(Mapped { watch: Some(watch), bytes });
        all().by_address.insert(start, Arc::downgrade(&mapped));
        Self(mapped)
    }

    /// Fails if what has been read so far may not be what the file had when it was mapped.
    pub fn check(&self) -> Result<(), Changed> {
        self.0.check()
    }

    /// Says that a `range` has been passed over, so that its pages need not count as our memory.
    pub fn release(&self, range: Range<usize>) {
        if self.0.watch.is_some() && self.get(range.clone()).is_some() {
            let advice = UncheckedAdvice::DontNeed;
            // SAFETY: the pages are the file's, and come back the same if they are read again.
            drop(unsafe { self.0.bytes.unchecked_advise_range(advice, range.start, range.len()) });
        }
    }
}

/// [Checks](Mapping::check) every mapping that this process has, or has had.
pub fn check_mappings() -> Result<(), Changed> {
    let mappings = Vec::from_iter(all().by_address.values().filter_map(Weak::upgrade));
    mappings.iter().try_for_each(|mapped| mapped.check())?;
    all().changed.clone().map_or(Ok(()), Err)
}

impl Mapped {
    fn check(&self) -> Result<(), Changed> {
        let Some(Watch { path, guard, witnesses, has_changed }) = &self.watch else {
            return Ok(());
        };
        // To the compiler the bytes are constant.
        let bytes = std::hint::black_box(&self.bytes[..]);
        let is_there = |(offset, was): &(usize, Box<[u8]>)| bytes[*offset..].starts_with(was);
        let is_same = witnesses.iter().all(is_there) && !guard.has_faulted();
        if is_same && !has_changed.load(Ordering::Relaxed) {
            return Ok(());
        }
        let changed = Changed(path.clone());
        if !has_changed.swap(true, Ordering::Relaxed) {
            log::info!("{changed}");
            all().changed.get_or_insert_with(|| changed.clone());
        }
        Err(changed)
    }
}

impl Drop for Mapped {
    fn drop(&mut self) {
        drop(self.check());
        all().by_address.remove(&self.bytes.as_ptr().addr());
    }
}

impl Deref for Mapping {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.0.bytes
    }
}

impl AsRef<[u8]> for Mapping {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

fn all() -> MutexGuard<'static, All> {
    ALL.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::unix::fs::FileExt;

    use super::*;

    /// The kernel's `valid_vma` passes over those that are shared.
    #[test]
    fn no_uprobe_can_put_its_trap_in_a_mapping() -> io::Result<()> {
        let path = std::env::current_exe()?;
        let mapping = Mapping::new(&File::open(&path)?, &path)?;
        let start = format!("{:x}-", mapping.as_ptr().addr());
        let maps = std::fs::read_to_string("/proc/self/maps")?;
        assert!(maps.lines().any(|line| line.starts_with(&start) && line.contains(" r--s ")));
        Ok(())
    }

    #[test]
    fn bytes_that_differ_from_the_files_never_pass_the_check() -> io::Result<()> {
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..200 {
            let mut bytes = vec![0; random.usize(2000..40_000)];
            let filled = bytes.len() - random.usize(..1000) * usize::from(random.bool());
            random.fill(&mut bytes[..filled]);
            let mut file = tempfile::tempfile()?;
            file.write_all(&bytes)?;
            let mapping = Mapping::of_growing(&file, "file".as_ref())?;
            file.write_all(b"more")?;
            assert!(mapping.check().is_ok() && *mapping == *bytes);

            let cut =
                if random.bool() { random.usize(1..200) } else { random.usize(..bytes.len()) };
            let kept = (bytes.len() - cut) as u64;
            file.set_len(kept)?;
            if random.bool() {
                file.write_all_at(&vec![7; cut], kept)?;
                bytes[filled.max(kept as usize)..].fill(7);
            }
            let is_right = *std::hint::black_box(&*mapping) == *bytes;
            assert!(is_right || mapping.check().is_err() && check_mappings().is_err());
        }
        Ok(())
    }
}
