//! The lists of a kernel's symbols that may be at hand, and which of them is right for what.
//!
//! The kernel takes as long to list its symbols as a large recording takes to read. So the copy that
//! a recorder has cached comes first for the image, which is the same in each boot of a build. It
//! comes last for modules, which may have been loaded or replaced since.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once, OnceLock};
use std::thread;

use adit_files::{read_all, read_named};
use adit_symbols::{Error, KernelTable};

use super::search::Origin;

type Found = Option<Arc<KernelTable>>;

pub(super) struct Kallsyms {
    given: Found,
    beside: OnceLock<Found>,
    cached: OnceLock<Found>,
    running: OnceLock<Found>,
    has_modules: Once,
}

impl Kallsyms {
    pub(super) fn new(given: Option<&PathBuf>) -> Result<Self, Error> {
        let read = |path: &PathBuf| {
            let empty = || io::Error::other("it has no symbols, or hides their addresses");
            let table = read_named(path).and_then(|text| parse(text).ok_or_else(empty));
            table.map_err(|cause| Error::Io { path: path.clone(), cause })
        };
        let [beside, cached, running] = Default::default();
        let given = given.map(read).transpose()?;
        Ok(Self { given, beside, cached, running, has_modules: Once::new() })
    }

    pub(super) fn is_given(&self) -> bool {
        self.given.is_some()
    }
}

impl Origin {
    /// A table of the recorded build, from any boot.
    pub(super) fn table_of_build(&self) -> Found {
        self.own_table().or_else(|| self.cached_table()).or_else(|| self.running_table())
    }

    /// The table that is likeliest to be of the recorded boot, and whether it is the running one.
    pub(super) fn table_of_boot(&self) -> Option<(Arc<KernelTable>, bool)> {
        (self.own_table().map(|table| (table, false)))
            .or_else(|| Some((self.running_table()?, true)))
            .or_else(|| Some((self.cached_table()?, false)))
    }

    /// Begins to read the table that the image will need.
    pub(super) fn expect_image(self: &Arc<Self>) {
        self.read_ahead(|origin| drop(origin.table_of_build()));
    }

    /// The same for the modules.
    pub(super) fn expect_module(self: &Arc<Self>) {
        let read = || self.read_ahead(|origin| drop(origin.table_of_boot()));
        self.kernel.kallsyms.has_modules.call_once(read);
    }

    fn read_ahead(self: &Arc<Self>, read: fn(&Self)) {
        if self.kernel.may_need_kallsyms() && self.is_running_kernel() {
            let origin = Arc::clone(self);
            drop(thread::Builder::new().spawn(move || read(&origin)));
        }
    }

    fn own_table(&self) -> Found {
        let Kallsyms { given, beside, .. } = &self.kernel.kallsyms;
        let read = || self.read_table(&self.kernel.beside.as_ref()?.join("kallsyms"));
        given.clone().or_else(|| beside.get_or_init(read).clone())
    }

    fn cached_table(&self) -> Found {
        let path = self.cached(&self.kernel_id()?, "kallsyms")?;
        self.kernel.kallsyms.cached.get_or_init(|| self.read_table(&path)).clone()
    }

    fn running_table(&self) -> Found {
        let read = || {
            let mut text = Vec::with_capacity(8 << 20);
            File::open("/proc/kallsyms").ok()?.read_to_end(&mut text).ok()?;
            parse(text)
        };
        self.is_running_kernel().then(|| self.kernel.kallsyms.running.get_or_init(read).clone())?
    }

    fn read_table(&self, path: &Path) -> Found {
        parse(read_all(&self.host.open(path).ok()?).ok()?)
    }
}

fn parse(text: Vec<u8>) -> Found {
    KernelTable::parse(text).map(Arc::new)
}
