//! What is known of the machine that made a recording, and where its files are looked for.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use adit_perfdata::{BuildId, BuiltFile, Feature, Header, Mode};
use adit_symbols::{Binary, BuildIdCache, DebugSearch, Error, Image, Root, Table, kernel};
use foldhash::HashMap;
use parking_lot::{Mutex, MutexGuard};

use super::kernel::Kernel;
use super::{Contents, Kind, Object, path_of};

/// How many objects are named as missing without `-v`. All of another machine's may be.
const MAX_WARNINGS: usize = 8;

/// Where the files of a recording are looked for.
#[derive(Clone, Debug, Default)]
pub struct Search {
    /// What stands for the root of the machine that made it.
    pub symfs: Option<PathBuf>,
    /// That machine's kernel.
    pub vmlinux: Option<PathBuf>,
    /// A copy of its `/proc/kallsyms`.
    pub kallsyms: Option<PathBuf>,
    /// Whether to leave names as the linker has them.
    pub keeps_mangling: bool,
}

pub(super) struct Origin {
    pub(super) host: Root,
    pub(super) debug: DebugSearch,
    pub(super) demangles: bool,
    /// Whether it has our host's name, as far as the recording tells.
    pub(super) is_this_host: bool,
    pub(super) kernel: Kernel,
    built: Mutex<Built>,
    warnings: AtomicUsize,
}

/// The header's list of build ids.
#[derive(Default)]
pub(super) struct Built {
    pub(super) by_path: HashMap<PathBuf, Vec<BuildId>>,
    pub(super) kernel: Option<BuiltFile>,
    len: usize,
}

/// Why an object has no symbols. `None` if that is no news.
pub(super) type Miss = Option<String>;

impl Origin {
    pub(super) fn new(header: &Header, search: &Search) -> Result<Self, Error> {
        let root = |path: &PathBuf| {
            Root::at(path).map_err(|cause| Error::Io { path: path.clone(), cause })
        };
        let (host, symfs) = (root(&"/".into())?, search.symfs.as_ref().map(root).transpose()?);
        let debug = DebugSearch { symfs, offline: false, cache: BuildIdCache::from_environment() };
        // Each object that has samples stays open, and `perf inject` makes one for each function.
        adit_files::raise_limit();
        let name = header.features.string(Feature::HOSTNAME);
        let origin = Self {
            is_this_host: name.is_none_or(|name| name == kernel::setting("hostname").as_bytes()),
            kernel: Kernel::new(header, search, &host)?,
            host,
            debug,
            demangles: !search.keeps_mangling,
            built: Mutex::default(),
            warnings: AtomicUsize::new(0),
        };
        origin.add_build_ids(header);
        Ok(origin)
    }

    pub(super) fn add_build_ids(&self, header: &Header) {
        let built = &mut *self.built();
        for file in header.features.built_files.get(built.len..).unwrap_or_default() {
            built.len += 1;
            let is_module = file.path.windows(3).any(|part| part == b".ko")
                || file.path.starts_with(b"[") && !file.path.starts_with(b"[kernel");
            match file.mode {
                Mode::GuestKernel | Mode::GuestUser => {}
                _ if file.id.as_bytes().iter().all(|&byte| byte == 0) => {}
                Mode::Kernel if !is_module && !file.path.starts_with(b"bpf_") => {
                    built.kernel.get_or_insert_with(|| file.clone());
                }
                _ => built.by_path.entry(path_of(&file.path).into()).or_default().push(file.id),
            }
        }
    }

    pub(super) fn open(&self, object: &Object) -> Option<Contents> {
        let found = match object.kind {
            Kind::File(mapped) => self.binary(object, mapped).map(Contents::File),
            Kind::Vdso { is_64_bit } => self.vdso(object, is_64_bit).map(Contents::File),
            Kind::Generated(pid) => self.perf_map(&object.path, pid).map(Contents::List),
            Kind::Dump(pid) => self.dump(object, pid).map(Contents::Dump),
            Kind::Memory => Err(None),
            Kind::Kernel(ref mark, address) => self.kernel_image(mark, address),
            Kind::Module(ref name, _) => self.module(object, name),
            Kind::Symbol(len) => {
                Ok(Contents::List(Table::of_list([(0, len, &object.short_name)], false)))
            }
        };
        if let Err(Some(why)) = &found {
            let earlier = self.warnings.fetch_add(1, Ordering::Relaxed);
            let level = if earlier < MAX_WARNINGS { log::Level::Warn } else { log::Level::Info };
            log::log!(level, "no symbols for {}: {why}", object.path.display());
            if earlier == MAX_WARNINGS && !log::log_enabled!(log::Level::Info) {
                log::warn!("more files have no symbols; -v names them");
            }
        }
        found.ok()
    }

    /// The build ids that the recording gives for `object`. The header's are those of all the files
    /// that have had its path.
    pub(super) fn build_ids(&self, object: &Object) -> Vec<BuildId> {
        match object.file.build_id {
            own if !own.as_bytes().is_empty() => vec![own],
            _ => self.built().by_path.get(&*object.path).cloned().unwrap_or_default(),
        }
    }

    pub(super) fn lists(&self, path: &Path) -> bool {
        self.built().by_path.contains_key(path)
    }

    /// Where perf's cache would have a part of a build.
    pub(super) fn cached(&self, id: &BuildId, part: &str) -> Option<PathBuf> {
        self.debug.cache.as_ref()?.path(id.as_bytes(), part)
    }

    pub(super) fn image(&self, binary: Binary) -> Image {
        Image::new(binary.with_search(self.debug.clone()).into()).demangling(self.demangles)
    }

    pub(super) fn built(&self) -> MutexGuard<'_, Built> {
        self.built.lock()
    }
}

/// Fails unless a file with the build id `own` is of the `expected` build.
pub(super) fn check_build(own: Option<&[u8]>, expected: &BuildId) -> Result<(), String> {
    match own {
        Some(own) if expected.matches(own) => Ok(()),
        Some(own) => Err(format!("has build id {}, and not {expected}", adit_symbols::hex(own))),
        None => Err(format!("has no build id, where the recorded one had {expected}")),
    }
}
