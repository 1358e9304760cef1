//! Which builds a recording's files are, and copies of them that outlast the next deploy.
//!
//! The kernel puts a build id in each record of a mapping. The header lists those of the processes
//! that have samples, which is known without looking at any address. Each of their files is held open from
//! when it is first heard of, so that it can be copied even if it is gone by the end.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use adit_perfdata::{BuildId, BuiltFile, FileId, Mmap, Mode, Record, Task};
use adit_symbols::BuildIdCache;

use super::kernel;
use crate::MappedFiles;
use crate::target::binaries::undeleted;

/// What is done about build ids.
#[derive(Clone, Debug, Default)]
pub struct BuildIds {
    /// Whether the header lists the files of processes without samples too.
    pub lists_all: bool,
    /// Whether it lists none, so that nothing is kept of processes. Mappings still have their ids.
    pub lists_none: bool,
    /// Where the listed files are copied to.
    pub cache: Option<BuildIdCache>,
}

pub(super) struct Builds {
    wanted: Option<BuildIds>,
    files: MappedFiles,
    /// The build id of each file that is held.
    ids: HashMap<FileId, BuildId>,
    /// By path and build id.
    mapped: BTreeMap<(Box<[u8]>, BuildId), Mapped>,
    parents: HashMap<u32, u32>,
    sampled: HashSet<u32>,
    last_sampled: Option<u32>,
}

struct Mapped {
    held: FileId,
    mode: Mode,
    by: HashSet<u32>,
}

impl Builds {
    pub(super) fn new(wanted: Option<BuildIds>, files: MappedFiles) -> Self {
        let (ids, mapped, parents, sampled) = Default::default();
        Self { wanted, files, ids, mapped, parents, sampled, last_sampled: None }
    }

    fn is_listing(&self) -> bool {
        self.wanted.as_ref().is_some_and(|wanted| !wanted.lists_none)
    }

    #[inline]
    pub(super) fn note_sample(&mut self, pid: u32) {
        if self.last_sampled.replace(pid) != Some(pid) && self.is_listing() {
            self.sampled.insert(pid);
        }
    }

    /// Gives `record` as the recording is to have it, and as it names a file that is held.
    pub(super) fn note<'a>(&mut self, record: Record<'a>) -> [Record<'a>; 2] {
        match record {
            Record::Fork(Task { pid, parent_pid, .. })
                if pid != parent_pid && self.is_listing() =>
            {
                self.parents.insert(pid, parent_pid);
                [record; 2]
            }
            Record::Mmap(mmap) => self.map(&mmap).map(|file| Record::Mmap(Mmap { file, ..mmap })),
            _ => [record; 2],
        }
    }

    fn map(&mut self, mmap: &Mmap<'_>) -> [FileId; 2] {
        let is_code = mmap.mode == Mode::User && !mmap.is_data;
        let held = if is_code { self.files.hold(mmap, 0) } else { mmap.file };
        self.files.tidy(|| self.uncached());
        if self.wanted.is_none() {
            return [FileId { build_id: BuildId::default(), ..mmap.file }, held];
        }
        let build_id = match mmap.file.build_id {
            unknown if is_code && unknown.as_bytes().is_empty() => {
                let read = || Some(BuildId::new(self.files.open(held)?.build_id()?));
                *self.ids.entry(held).or_insert_with(|| read().unwrap_or_default())
            }
            known => known,
        };
        if !build_id.as_bytes().is_empty() && !mmap.is_data && self.is_listing() {
            let is_image = mmap.path.starts_with(kernel::IMAGE.as_bytes());
            let path = if is_image { kernel::IMAGE.as_bytes() } else { mmap.path };
            let new = || Mapped { held, mode: mmap.mode, by: HashSet::new() };
            let mapped = self.mapped.entry((path.into(), build_id)).or_insert_with(new);
            mapped.by.insert(mmap.pid);
            if held.generation != 0 {
                mapped.held = held;
            }
        }
        [FileId { build_id, ..mmap.file }, held]
    }

    /// The list for a file's header. The next file starts afresh.
    pub(super) fn take(&mut self) -> Vec<BuiltFile> {
        let Some(BuildIds { lists_all, cache, .. }) = &self.wanted else { return Vec::new() };
        let sampled = self.sampled_and_parents();
        let (mut listed, mut failure) = (Vec::new(), None);
        for ((path, id), Mapped { held, mode, by }) in std::mem::take(&mut self.mapped) {
            if *lists_all || mode == Mode::Kernel || !by.is_disjoint(&sampled) {
                let file = BuiltFile { path, mode, id };
                let kept = cache.as_ref().map(|cache| self.keep(&file, held, cache));
                failure = failure.or(kept.and_then(Result::err));
                listed.push(file);
            }
        }
        if let Some(cause) = failure {
            log::warn!(
                "cannot copy the recorded programs to perf's cache: {cause}\n  -N leaves it alone"
            );
        }
        (self.parents, self.sampled, self.last_sampled) = Default::default();
        listed
    }

    /// A child has its parent's files until it calls exec.
    fn sampled_and_parents(&self) -> HashSet<u32> {
        let mut all = self.sampled.clone();
        for mut pid in self.sampled.iter().copied() {
            while let Some(&parent) = self.parents.get(&pid).filter(|&&it| all.insert(it)) {
                pid = parent;
            }
        }
        all
    }

    /// The generations of the files that are yet to be copied, as things stand.
    fn uncached(&self) -> HashSet<u64> {
        let Some(BuildIds { lists_all, cache: Some(cache), .. }) = &self.wanted else {
            return HashSet::new();
        };
        let sampled = self.sampled_and_parents();
        let listed =
            self.mapped.iter().filter(|(_, it)| *lists_all || !it.by.is_disjoint(&sampled));
        let is_cached =
            |id: &BuildId| cache.path(id.as_bytes(), "elf").is_some_and(|it| it.exists());
        listed.filter(|((_, id), _)| !is_cached(id)).map(|(_, it)| it.held.generation).collect()
    }

    fn keep(&self, file: &BuiltFile, held: FileId, cache: &BuildIdCache) -> io::Result<()> {
        let path = undeleted(Path::new(OsStr::from_bytes(&file.path)));
        let is_image = *file.path == *kernel::IMAGE.as_bytes();
        let part = match &*file.path {
            _ if is_image => "kallsyms",
            b"[vdso]" => "vdso",
            _ => "elf",
        };
        cache.add(file.id.as_bytes(), &path, part, || match is_image {
            true => kernel::text().and_then(|_| Some((File::open("/proc/kallsyms").ok()?, false))),
            false => self
                .files
                .open(held)
                .and_then(|it| Some((it.file().try_clone().ok()?, it.is_contained()))),
        })
    }
}
