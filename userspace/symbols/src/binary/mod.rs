//! An executable or shared library, with the files that hold its debug information.

mod segments;

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use gimli::Endianity;
use object::{Architecture, Object, ObjectKind, ObjectSymbol, elf};

use self::segments::Segment;
use crate::arm64::{Branch, Insn};
use crate::debug_file::DebugFiles;
use crate::dwarf::DebugInfo;
use crate::elf::Elf;
use crate::{Address, DebugSearch, Error, FileOffset, Frames, Marker, Root, Symbols};

/// The instruction set of a [`Binary`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Arch {
    X86_64,
    Arm64,
    Ppc64le,
    Ppc64be,
    S390x,
    I386,
    Other,
}

impl Arch {
    /// That of the machine which this runs on.
    pub const HOST: Self = cfg_select! {
        target_arch = "x86_64" => Self::X86_64,
        target_arch = "aarch64" => Self::Arm64,
        _ => Self::Other,
    };
}

/// An executable or shared library.
pub struct Binary {
    file: File,
    /// When it had last been written to, before any of it was read.
    modified: Option<SystemTime>,
    elf: Elf,
    arch: Arch,
    is_fixed: bool,
    segments: Vec<Segment>,
    debug_files: DebugFiles,
    /// The memory of the one process that it is being looked at in, and its bias there.
    loaded: OnceLock<(File, u64)>,
}

impl Binary {
    /// Opens the file at `path` in `root`, which is also where its debug files are looked for.
    pub fn open(path: &Path, root: Root) -> Result<Self, Error> {
        let file = root.open(path).map_err(|cause| Error::Io { path: path.into(), cause })?;
        Self::from_file(file, path.into(), root)
    }

    /// Takes an open file that is, or once was, at `path` in `root`.
    pub fn from_file(file: File, path: PathBuf, root: Root) -> Result<Self, Error> {
        Self::of_kind(&[ObjectKind::Executable, ObjectKind::Dynamic], file, path, root)
    }

    /// Takes a BPF object, for the types in its DWARF. Those read right without being relocated.
    pub fn from_bpf_object(file: File, path: PathBuf, root: Root) -> Result<Self, Error> {
        Self::of_kind(&[ObjectKind::Relocatable], file, path, root)
    }

    /// Takes a copy of memory, such as a part of `/proc/kcore`.
    pub fn from_core(file: File, path: PathBuf, root: Root) -> Result<Self, Error> {
        Self::of_kind(&[ObjectKind::Core], file, path, root)
    }

    fn of_kind(kinds: &[ObjectKind], file: File, path: PathBuf, root: Root) -> Result<Self, Error> {
        let (modified, elf) = (modified(&file), Elf::map(&file, path)?);
        let Some(object) = elf.object().filter(|object| kinds.contains(&object.kind())) else {
            return Err(Error::NotElf { path: elf.path });
        };
        let arch = match object.architecture() {
            Architecture::X86_64 => Arch::X86_64,
            Architecture::Aarch64 => Arch::Arm64,
            Architecture::PowerPc64 if object.is_little_endian() => Arch::Ppc64le,
            Architecture::PowerPc64 => Arch::Ppc64be,
            Architecture::S390x => Arch::S390x,
            Architecture::I386 => Arch::I386,
            _ => Arch::Other,
        };
        let segments = match &object {
            object::File::Elf32(file) => Segment::all(file.elf_program_headers(), file.endian()),
            object::File::Elf64(file) => Segment::all(file.elf_program_headers(), file.endian()),
            _ => Vec::new(),
        };
        let debug_files = DebugFiles::new(root, DebugSearch::default());
        let is_fixed = object.kind() == ObjectKind::Executable;
        let loaded = OnceLock::new();
        Ok(Self { file, modified, elf, arch, is_fixed, segments, debug_files, loaded })
    }

    /// Sets where else its debug files are looked for.
    pub fn with_search(self, search: DebugSearch) -> Self {
        Self { debug_files: DebugFiles::new(self.debug_files.places.root, search), ..self }
    }

    /// Ties it to the process whose `memory` has the code at `offset` of the file at `start`.
    pub fn set_loaded(&self, memory: File, start: u64, offset: FileOffset) {
        if let Some(address) = self.code_address(offset) {
            drop(self.loaded.set((memory, start.wrapping_sub(address.0))));
        }
    }

    /// What the pointer at `address` points at in that process, as an address of this binary.
    pub fn loaded_pointer(&self, address: Address) -> Option<Address> {
        let ((memory, bias), mut word) = (self.loaded.get()?, [0; 8]);
        memory.read_exact_at(&mut word, (address + *bias).0).ok()?;
        Some(Address(u64::from_ne_bytes(word).wrapping_sub(*bias)))
    }

    /// Where the file is, for the processes that run it.
    pub fn path(&self) -> &Path {
        &self.elf.path
    }

    /// Whether it has not been written to since it was opened.
    pub(crate) fn is_intact(&self) -> bool {
        modified(&self.file) == self.modified && self.check().is_ok()
    }

    /// Fails if it, or a debug file that has been read for it, has been truncated or overwritten.
    pub fn check(&self) -> Result<(), adit_files::Changed> {
        self.debug_files.opened().chain([&self.elf]).try_for_each(|elf| elf.bytes.check())
    }

    /// Opens a file that its debug information names, such as a source file. That is under
    /// [`DebugSearch::symfs`] or in its own root, and never outside.
    pub fn open_named(&self, path: &Path) -> std::io::Result<File> {
        self.debug_files.places.open(&std::path::absolute(path)?)
    }

    /// Whether the bytes before `address` can be a call. `None` if they cannot be seen or decoded.
    pub fn follows_call(&self, address: Address) -> Option<bool> {
        let before = |len: u64| self.bytes(&(address + len.wrapping_neg()..address));
        match self.arch {
            // `call rel32`, or `call r/m` in each of its lengths.
            Arch::X86_64 => before(7).map(|code| {
                let is_indirect = |len: usize| code[7 - len] == 0xff && code[8 - len] >> 3 & 7 == 2;
                code[2] == 0xe8 || [2, 3, 4, 6, 7].into_iter().any(is_indirect)
            }),
            Arch::Arm64 => {
                let last = Insn::all(address, before(Insn::SIZE)?).next()?;
                Some(matches!(last.branch(), Some(Branch::Call(_) | Branch::CallVia)))
            }
            _ => None,
        }
    }

    /// Whether it is in another root than ours, such as a container's.
    pub fn is_contained(&self) -> bool {
        !self.debug_files.places.root.is_host()
    }

    /// The file itself, which stays the same whatever happens to its path.
    pub fn file(&self) -> &File {
        &self.file
    }

    /// Its instruction set.
    pub fn arch(&self) -> Arch {
        self.arch
    }

    /// What the linker marked this build with.
    pub fn build_id(&self) -> Option<&[u8]> {
        self.elf.build_id()
    }

    /// The dynamic loader that it asks for.
    pub fn interpreter(&self) -> Option<&[u8]> {
        self.contents(self.segment(elf::PT_INTERP)?)?.split(|&byte| byte == 0).next()
    }

    /// Where a process that runs it begins.
    pub(crate) fn entry(&self) -> Option<Address> {
        Some(Address(self.elf.object()?.entry())).filter(|entry| entry.0 != 0)
    }

    /// Whether it is a program rather than a library.
    pub fn is_executable(&self) -> bool {
        let Some(object) = self.elf.object() else { return false };
        let flags = self.segment(elf::PT_DYNAMIC).and_then(|dynamic| self.contents(dynamic));
        let word = |bytes| self.elf.endian.read_u64(bytes);
        let says_pie = |entry| {
            let (tag, value) = <[u8]>::split_at(entry, 8);
            word(tag) == elf::DT_FLAGS_1 as u64 && word(value) & u64::from(elf::DF_1_PIE) != 0
        };
        object.kind() == ObjectKind::Executable
            || flags.unwrap_or_default().chunks_exact(16).any(says_pie)
    }

    /// Whether it is always loaded at its own addresses.
    pub fn is_fixed(&self) -> bool {
        self.is_fixed
    }

    /// Whether `address` is in a section of code. Debug information for what the linker has
    /// discarded points elsewhere, usually at 0.
    pub fn is_code(&self, address: Address) -> bool {
        match self.elf.sections() {
            [] => self.loaded_at(address).is_some_and(|segment| segment.executable),
            sections => sections.iter().any(|s| s.is_code && s.addresses.contains(&address)),
        }
    }

    /// Whether it offers a function called `name` to other binaries. Opens no debug file.
    pub fn exports(&self, name: &str) -> bool {
        crate::symbols::exports(&self.elf, name)
    }

    /// The names that it takes from other binaries.
    pub fn imports(&self) -> Vec<&str> {
        crate::symbols::imports(&self.elf)
    }

    /// Whether it has a section called `name`.
    pub fn has_section(&self, name: &str) -> bool {
        self.elf.section(name).is_some()
    }

    /// Whether `address` is in the section called `name`.
    pub fn is_in_section(&self, address: Address, name: &str) -> bool {
        self.elf.section(name).is_some_and(|section| section.addresses.contains(&address))
    }

    /// Whether it has Go's runtime in it.
    pub fn is_go(&self) -> bool {
        self.has_section(".go.buildinfo") || self.has_section(".gopclntab")
    }

    /// Its symbols, with those of its debug file or its MiniDebugInfo.
    pub fn symbols(&self) -> Symbols<'_> {
        Symbols::new(&self.elf, self.debug_files.symbol_table(&self.elf))
    }

    /// The address of a symbol of any type, such as the kernel's `_text`.
    pub fn label(&self, name: &[u8]) -> Option<Address> {
        let object = self.debug_files.symbol_table(&self.elf)?.object()?;
        Some(Address(object.symbol_by_name_bytes(name)?.address()))
    }

    /// Its USDT probes.
    pub fn markers(&self) -> Result<Vec<Marker>, Error> {
        crate::markers::read(&self.elf)
    }

    /// Its call frame information.
    pub fn frames(&self) -> Frames<'_> {
        Frames::new(self, &self.elf, self.debug_files.at_hand(&self.elf))
    }

    /// Its DWARF, from the file itself or from a separate one. `None` if there is none.
    pub fn debug_info(&self) -> Result<Option<DebugInfo<'_>>, Error> {
        let Some(elf) = self.debug_files.dwarf(&self.elf) else { return Ok(None) };
        DebugInfo::new(self, elf, self.debug_files.shared(elf)).map(Some)
    }

    pub(crate) fn elf(&self) -> &Elf {
        &self.elf
    }

    pub(crate) fn debug_files(&self) -> &DebugFiles {
        &self.debug_files
    }
}

fn modified(file: &File) -> Option<SystemTime> {
    file.metadata().ok()?.modified().ok()
}
