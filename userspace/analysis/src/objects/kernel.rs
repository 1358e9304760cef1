//! Finds the symbols of a recording's kernel and modules, which may be of another boot or build.
//!
//! Each boot puts the image somewhere else, in one piece. The recording gives the address that one
//! symbol had, so any table of the same build will do.

use std::path::{self, Path, PathBuf};
use std::sync::{Arc, OnceLock};

use adit_perfdata::{Attr, AttrFlags, BuildId, Event, Feature, Header, SampleType};
use adit_symbols::{Binary, Error, ModuleFile, Root, kernel};

use super::kallsyms::Kallsyms;
use super::search::{Miss, Origin, check_build};
use super::{Contents, KERNEL, Object, Search};

/// Where a module's code is linked, for want of a place. It must not be 0, where the rest stays.
const MODULE_TEXT: u64 = 1 << 32;

pub(super) struct Kernel {
    pub(super) is_64_bit: bool,
    release: Option<String>,
    /// Whether the recording is likely to need it.
    has_samples: bool,
    vmlinux: Option<PathBuf>,
    pub(super) kallsyms: Kallsyms,
    /// Where `--kcore` leaves its copies of `/proc/kallsyms` and `/proc/kcore`.
    pub(super) beside: Option<PathBuf>,
    core: OnceLock<Option<Binary>>,
    build_id: OnceLock<BuildId>,
}

impl Kernel {
    pub(super) fn new(header: &Header, search: &Search, host: &Root) -> Result<Self, Error> {
        let absolute = |path: &PathBuf| {
            path::absolute(path).map_err(|cause| Error::Io { path: path.clone(), cause })
        };
        let vmlinux = search.vmlinux.as_ref().map(absolute).transpose()?;
        vmlinux.as_ref().map(|path| Binary::open(path, host.clone())).transpose()?;
        let has_samples = |Event { attr, .. }: &Event| {
            !attr.flags.contains(AttrFlags::EXCLUDE_KERNEL)
                && (attr.kind != Attr::TRACEPOINT || attr.has(SampleType::CALLCHAIN))
        };
        let text = |feature| header.features.string(feature).map(String::from_utf8_lossy);
        Ok(Self {
            is_64_bit: text(Feature::ARCH)
                .is_none_or(|arch| arch.contains("64") || arch == "s390x"),
            release: text(Feature::OSRELEASE).map(String::from),
            has_samples: header.events.iter().any(has_samples),
            vmlinux,
            kallsyms: Kallsyms::new(search.kallsyms.as_ref())?,
            beside: header.directory.as_ref().and_then(|own| absolute(&own.join("kcore_dir")).ok()),
            core: OnceLock::new(),
            build_id: OnceLock::new(),
        })
    }

    pub(super) fn may_need_kallsyms(&self) -> bool {
        self.has_samples && self.vmlinux.is_none()
    }
}

impl Origin {
    /// Takes note of the build id in the kernel's mapping, and gives its long name.
    pub(super) fn expect_kernel(self: &Arc<Self>, id: BuildId) -> Box<[u8]> {
        if !id.as_bytes().is_empty() {
            self.kernel.build_id.get_or_init(|| id);
        }
        self.expect_image();
        self.built().kernel.as_ref().map_or(KERNEL.as_bytes().into(), |file| file.path.clone())
    }

    /// `mark` is a symbol that was at `address`, or 0 if the recorder could not see that.
    pub(super) fn kernel_image(&self, mark: &[u8], address: u64) -> Result<Contents, Miss> {
        let shift = |own: Option<u64>| {
            own.filter(|_| address != 0).map_or(0, |own| own.wrapping_sub(address))
        };
        let is_placed = address != 0 || self.kernel.vmlinux.is_some();
        if let Some(binary) =
            (!self.kernel.kallsyms.is_given() && is_placed).then(|| self.vmlinux()).flatten()
        {
            let shift = shift(binary.label(mark).map(|own| own.0));
            return Ok(Contents::Kernel { image: self.image(binary), shift });
        }
        let table = match address {
            0 => self.table_of_boot().map(|(table, _)| table),
            _ => self.table_of_build(),
        };
        let table = table.ok_or(if self.is_running_kernel() {
            "/proc/kallsyms hides the kernel's addresses from this user".to_owned()
        } else {
            "another kernel is running here; give --kallsyms or --vmlinux the recorded one's"
                .to_owned()
        })?;
        if address == 0 {
            log::warn!(
                "the kernel's names are right only if they are of the recorded boot: \
                 the recorder could not see where the kernel was"
            );
        }
        Ok(Contents::Kallsyms { shift: shift(table.mark(mark)), table, module: None })
    }

    pub(super) fn module(&self, object: &Object, name: &str) -> Result<Contents, Miss> {
        let id = self.build_ids(object).pop();
        let is_loaded = |id| check_build(kernel::build_id(Some(name)).ok().as_deref(), id).is_ok();
        let from_table = || {
            let (table, is_running) = self.table_of_boot()?;
            let shift = table
                .module_start(name)
                .filter(|_| !is_running || id.as_ref().is_none_or(is_loaded))?;
            Some(Contents::Kallsyms { table, shift, module: Some(name.to_owned()) })
        };
        let from_file = || {
            let image = self.image(self.module_file(&object.path, name, id.as_ref())?);
            Some(Contents::Kernel { image, shift: MODULE_TEXT })
        };
        from_table()
            .or_else(from_file)
            .ok_or(Some("neither kallsyms nor a file of that build has them".to_owned()))
    }

    /// The kernel's memory as the recorder copied it.
    pub(super) fn core(&self) -> Option<&Binary> {
        let open = || {
            let path = self.kernel.beside.as_ref()?.join("kcore");
            let core = Binary::from_core(self.host.open(&path).ok()?, path, self.host.clone());
            core.inspect_err(|error| log::warn!("{error}")).ok()
        };
        self.kernel.core.get_or_init(open).as_ref()
    }

    /// Whether the recording is of the build that is running here.
    pub(super) fn is_running_kernel(&self) -> bool {
        match self.kernel_id() {
            Some(id) => check_build(kernel::build_id(None).ok().as_deref(), &id).is_ok(),
            None => {
                let is_ours = |release: &String| *release == kernel::setting("osrelease");
                self.is_this_host && self.kernel.release.as_ref().is_none_or(is_ours)
            }
        }
    }

    fn vmlinux(&self) -> Option<Binary> {
        let id = self.kernel_id();
        let check = |binary: &Binary| id.map_or(Ok(()), |id| check_build(binary.build_id(), &id));
        let given = self.kernel.vmlinux.as_ref().and_then(|path| {
            let binary = Binary::open(path, self.host.clone()).ok()?;
            let warn = |why| log::warn!("ignoring {}, which {why}", path.display());
            check(&binary).map_err(warn).ok().map(|()| binary)
        });
        given.or_else(|| {
            let running = || self.is_running_kernel().then(|| kernel::build_id(None).ok())?;
            let id = id.or_else(|| Some(BuildId::new(&running()?)))?;
            let listed = self.built().kernel.as_ref().map(|file| super::path_of(&file.path).into());
            let local = ["vmlinux", "/boot/vmlinux"].map(|path| path::absolute(path).ok());
            let paths =
                self.places(Some(&id), None).chain(listed).chain(local.into_iter().flatten());
            let mut binaries = self
                .in_roots(paths)
                .filter_map(|(root, path)| Binary::open(&path, root.clone()).ok());
            binaries.find(|binary| {
                check_build(binary.build_id(), &id).is_ok() && binary.has_section(".symtab")
            })
        })
    }

    fn module_file(&self, path: &Path, name: &str, id: Option<&BuildId>) -> Option<Binary> {
        let paths = self.places(id, Some(name)).chain([path.into()]);
        self.in_roots(paths).find_map(|(root, path)| {
            let file = ModuleFile::from_file(&root.open(&path).ok()?, &path).ok()?;
            let is_vouched = || !std::ptr::eq(root, &self.host) || self.is_running_kernel();
            id.map_or_else(is_vouched, |id| check_build(file.build_id(), id).is_ok())
                .then_some(())?;
            let text = |section: &str| {
                file.offset_in_text(section).map(|offset| MODULE_TEXT.wrapping_add(offset))
            };
            file.link(text, root.clone()).ok()
        })
    }

    fn places(
        &self,
        id: Option<&BuildId>,
        module: Option<&str>,
    ) -> impl Iterator<Item = PathBuf> + use<> {
        let release = self.kernel.release.as_deref().unwrap_or_default();
        let usual = kernel::usual_places(release, id.map_or(&[], BuildId::as_bytes), module);
        usual.into_iter().map(PathBuf::from).chain(id.and_then(|id| self.cached(id, "elf")))
    }

    fn in_roots(
        &self,
        paths: impl Iterator<Item = PathBuf>,
    ) -> impl Iterator<Item = (&Root, PathBuf)> {
        paths.flat_map(|path| {
            self.debug.symfs.iter().chain([&self.host]).map(move |root| (root, path.clone()))
        })
    }

    pub(super) fn kernel_id(&self) -> Option<BuildId> {
        self.kernel.build_id.get().copied().or_else(|| Some(self.built().kernel.as_ref()?.id))
    }
}
