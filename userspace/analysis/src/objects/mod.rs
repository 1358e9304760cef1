//! The files that processes have mapped, and whatever else a sample can be in.

mod builds;
mod contents;
mod files;
mod kallsyms;
mod kernel;
mod kinds;
mod search;
mod text;

use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use adit_perfdata::{FileId, Header};
use adit_probe::SourceFile;
use adit_symbols::{Binary, FileOffset, Image, JitDump, Location};
use foldhash::HashMap;
use parking_lot::Mutex;

use self::contents::Contents;
use self::kinds::Kind;
pub(crate) use self::kinds::{KERNEL, is_anonymous};
use self::search::Origin;
pub use self::search::Search;

/// Gives the very file that a record names, or nothing. Only the source of the records can tell.
pub type Open = Box<dyn Fn(&Path, FileId) -> Option<Arc<Binary>> + Send + Sync>;

/// The symbol around a [`Place`]. Its start is an offset of the same object.
pub type Function<'a> = adit_symbols::Named<'a>;

/// One file. Two with the same path are two objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId(u32);

/// A byte of code or data, whichever process has it and wherever.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    /// What it is in.
    pub object: Option<ObjectId>,
    /// How far into that. In the kernel's image, in memory that is no file's, and without an
    /// object, it is the address.
    pub offset: u64,
}

/// Every file so far. Each is opened when a question first leads into it, on any thread.
pub struct Objects {
    all: boxcar::Vec<Object>,
    ids: Mutex<Ids>,
    source: Source,
}

/// For a path and an inode or build id, the latest generation and its object.
type Ids = HashMap<(Arc<Path>, FileId), (u64, ObjectId)>;

enum Source {
    Live(Open),
    Recorded(Arc<Origin>),
}

struct Object {
    path: Arc<Path>,
    short_name: Box<[u8]>,
    file: FileId,
    kind: Kind,
    contents: OnceLock<Option<Contents>>,
    /// Whether those have turned out to be overwritten.
    is_spoilt: AtomicBool,
}

impl ObjectId {
    pub(crate) fn number(self) -> u32 {
        self.0
    }
}

impl Objects {
    pub(crate) fn live(open: Open) -> Self {
        Self::new(Source::Live(open))
    }

    pub(crate) fn recorded(header: &Header, search: &Search) -> Result<Self, adit_symbols::Error> {
        let origin = Arc::new(Origin::new(header, search)?);
        // Its mapping comes only with the first round, which may take a while to unpack.
        if origin.built().kernel.is_some() {
            origin.expect_kernel(adit_perfdata::BuildId::default());
        }
        Ok(Self::new(Source::Recorded(origin)))
    }

    fn new(source: Source) -> Self {
        Self { all: boxcar::Vec::new(), ids: Mutex::default(), source }
    }

    /// Takes note of the build ids that a pipe's header has gained.
    pub(crate) fn describe(&self, header: &Header) {
        if let Source::Recorded(origin) = &self.source {
            origin.add_build_ids(header);
        }
    }

    /// Its path, for the processes that mapped it.
    pub fn path(&self, id: ObjectId) -> Option<&Arc<Path>> {
        self.get(id).map(|object| &object.path)
    }

    /// What perf calls it in full, as `script` does: a path, or a name such as `[kernel.kallsyms]`.
    pub fn long_name(&self, id: ObjectId) -> &[u8] {
        self.get(id).map_or(b"", |object| match object.kind {
            Kind::Module(_, false) => &object.short_name,
            _ => object.path.as_os_str().as_bytes(),
        })
    }

    /// What perf calls it in short, as `report` does.
    pub fn short_name(&self, id: ObjectId) -> &[u8] {
        self.get(id).map_or(b"", |object| &object.short_name)
    }

    /// Whether `place` is in an object that has this short or long name.
    pub(crate) fn is_in(&self, place: Place, name: &[u8]) -> bool {
        place.object.is_some_and(|id| self.short_name(id) == name || self.long_name(id) == name)
    }

    /// The contents of a program's or a library's file, if they can be had.
    pub fn image(&self, id: ObjectId) -> Option<&Image> {
        match self.contents(id)? {
            Contents::File(image) => Some(image),
            _ => None,
        }
    }

    /// The function or variable that `place` is in.
    pub fn function(&self, place: Place) -> Option<Function<'_>> {
        self.contents(place.object?)?.symbol(place.offset)
    }

    /// How far into its object `place` is, wherever that was loaded.
    pub fn offset(&self, place: Place) -> u64 {
        match place.object.and_then(|id| self.get(id)) {
            Some(Object { kind: Kind::Kernel(_, start), .. }) => place.offset.wrapping_sub(*start),
            _ => place.offset,
        }
    }

    /// The address at which objdump shows `place`, or its offset if it is not in a binary at hand.
    pub fn address(&self, place: Place) -> u64 {
        let image = place.object.and_then(|id| self.image(id));
        let address = image.and_then(|image| image.binary().address_at(FileOffset(place.offset)));
        address.map_or(place.offset, |address| address.0)
    }

    /// What perf's report calls a place that has no symbol: the same, but in a program that is always
    /// loaded at one address, the offset.
    pub(crate) fn relative_address(&self, place: Place) -> u64 {
        let image = place.object.and_then(|id| self.image(id));
        if image.is_some_and(|image| image.binary().is_fixed()) {
            place.offset
        } else {
            self.address(place)
        }
    }

    /// The functions that were inlined at `place`, the innermost first. As in perf, there are none
    /// where there is no symbol. It is several times quicker than [`locate`](Self::locate).
    pub fn inlined(&self, place: Place) -> Vec<String> {
        let found = self.function(place).and_then(|_| self.code(place));
        found.map_or(Vec::new(), |(image, address)| image.inlined(address))
    }

    /// Where `place` is in the source, the innermost inlined function first. The last has the name
    /// of its symbol. Empty if unknown.
    pub fn locate(&self, place: Place) -> Vec<Location> {
        if let Some(dump) = place.object.and_then(|id| self.dump(id)) {
            let function = self.function(place).map(|function| function.name.to_owned());
            let line = dump.line(FileOffset(place.offset));
            return vec![Location { function, line, is_inlined: false }];
        }
        self.code(place).map_or(Vec::new(), |(image, address)| image.source(address))
    }

    /// The binary that has `place`, and its address there.
    pub fn code(&self, place: Place) -> Option<(&Image, adit_symbols::Address)> {
        self.contents(place.object?)?.code(place.offset)
    }

    /// The source file that the object of `place` knows by `path`, from that object's own root.
    pub fn source_file(&self, place: Place, path: &Path) -> Option<SourceFile> {
        let file = match (&self.source, &self.get(place.object?)?.kind) {
            (Source::Recorded(origin), &Kind::Dump(pid)) => origin.named_by(pid, path)?,
            _ => self.code(place)?.0.binary().open_named(path).ok()?,
        };
        SourceFile::of(&file, path).ok()
    }

    /// Has each binary that has been overwritten since it was opened give no more names.
    pub(crate) fn check(&self) {
        for (_, Object { contents, is_spoilt, .. }) in &self.all {
            if let Some(Some(Contents::File(image))) = contents.get() {
                is_spoilt.store(image.binary().check().is_err(), Ordering::Relaxed);
            }
        }
    }

    pub(crate) fn is_anonymous(&self, id: ObjectId) -> bool {
        self.get(id).is_some_and(|object| matches!(object.kind, Kind::Generated(_) | Kind::Memory))
    }

    pub(crate) fn dump(&self, id: ObjectId) -> Option<&JitDump> {
        self.get(id).filter(|object| matches!(object.kind, Kind::Dump(_)))?;
        match self.contents(id)? {
            Contents::Dump(dump) => Some(dump),
            _ => None,
        }
    }

    #[inline]
    fn contents(&self, id: ObjectId) -> Option<&Contents> {
        let object = self.get(id)?;
        let open = || match &self.source {
            Source::Live(open) => {
                open(&object.path, object.file).map(Image::new).map(Contents::File)
            }
            Source::Recorded(origin) => origin.open(object),
        };
        object
            .contents
            .get_or_init(open)
            .as_ref()
            .filter(|_| !object.is_spoilt.load(Ordering::Relaxed))
    }

    #[inline]
    fn get(&self, ObjectId(index): ObjectId) -> Option<&Object> {
        self.all.get(index as usize)
    }
}

impl fmt::Debug for Objects {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.all.iter().map(|(_, object)| &object.path)).finish()
    }
}

fn path_of(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}
