//! One mapped ELF file, and the contents of its sections.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use adit_files::Mapping;
use object::{CompressedFileRange, CompressionFormat, Object, ObjectSection, SectionFlags, elf};

use crate::{Address, Error};

/// How many times larger than its compressed form a section may claim to be. Real ones stay under
/// 50.
const MAX_EXPANSION: u64 = 1024;
const TOO_LARGE: &str = "expands to more than 1,024 times its size";

const LARGE_FILE: usize = 32 << 20;

pub(crate) struct Elf {
    pub(crate) path: PathBuf,
    pub(crate) bytes: Mapping,
    pub(crate) endian: gimli::RunTimeEndian,
    sections: Vec<Section>,
    /// Whether its pages are a large file's, and so are worth giving back after a pass over them.
    is_large_file: bool,
}

pub(crate) struct Section {
    name: String,
    pub(crate) addresses: Range<Address>,
    pub(crate) is_code: bool,
    stored: CompressedFileRange,
    expanded: OnceLock<Option<Mapping>>,
}

impl Elf {
    /// Keeps no descriptor, since a binary can have thousands of `.dwo` files.
    pub(crate) fn map(file: &File, path: PathBuf) -> Result<Self, Error> {
        let io = |cause| Error::Io { path: path.clone(), cause };
        let bytes = Mapping::new(file, &path).map_err(io)?;
        Ok(Self { is_large_file: bytes.len() > LARGE_FILE, ..Self::parse(bytes, path)? })
    }

    /// Reads the file that `len` compressed bytes expand to.
    pub(crate) fn unpack(expanded: impl Read, len: u64, path: PathBuf) -> Result<Self, Error> {
        let read = || {
            let mut bytes = Vec::new();
            let mut expanded = expanded.take(MAX_EXPANSION.saturating_mul(len));
            expanded.read_to_end(&mut bytes)?;
            if expanded.limit() == 0 {
                return Err(std::io::Error::other(format!("it {TOO_LARGE}")));
            }
            Mapping::copy_of(&bytes)
        };
        Self::parse(read().map_err(|cause| Error::Io { path: path.clone(), cause })?, path)
    }

    fn parse(bytes: Mapping, path: PathBuf) -> Result<Self, Error> {
        if !bytes.starts_with(&elf::ELFMAG) {
            return Err(Error::NotElf { path });
        }
        let damaged =
            |cause: object::Error| Error::Damaged { path: path.clone(), cause: cause.to_string() };
        let object = object::File::parse(&*bytes).map_err(damaged)?;
        let sections = object.sections().map(|section| Section::new(&section));
        let sections = sections.collect::<Result<_, _>>().map_err(damaged)?;
        let endian = match object.endianness() {
            object::Endianness::Little => gimli::RunTimeEndian::Little,
            object::Endianness::Big => gimli::RunTimeEndian::Big,
        };
        Ok(Self { path, bytes, endian, sections, is_large_file: false })
    }

    /// The headers and tables. They are cheap to parse again, which spares a self-reference.
    pub(crate) fn object(&self) -> Option<object::File<'_>> {
        object::File::parse(&*self.bytes).ok()
    }

    /// Says that `part` has been passed over, so that its pages need not count as our memory.
    pub(crate) fn release(&self, part: &[u8]) {
        let offset = part.as_ptr().addr().wrapping_sub(self.bytes.as_ptr().addr());
        if self.is_large_file && offset < self.bytes.len() {
            self.bytes.release(offset..offset + part.len());
        }
    }

    pub(crate) fn dwarf_error(&self, cause: gimli::Error) -> Error {
        Error::Dwarf { path: self.path.clone(), cause }
    }

    pub(crate) fn build_id(&self) -> Option<&[u8]> {
        self.object()?.build_id().ok()?
    }

    pub(crate) fn has_dwarf(&self) -> bool {
        self.section(".debug_info").is_some()
    }

    pub(crate) fn directory(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new("/"))
    }

    pub(crate) fn sections(&self) -> &[Section] {
        &self.sections
    }

    /// The section called `name`, if this file holds its contents.
    pub(crate) fn section(&self, name: &str) -> Option<&Section> {
        self.sections.iter().find(|s| s.name == name && s.stored.compressed_size != 0)
    }

    /// The contents of the section called `name`, decompressed. Empty if there is none.
    pub(crate) fn data(&self, name: &str) -> Result<&[u8], Error> {
        self.section(name).map_or(Ok(&[]), |section| self.contents(section))
    }

    /// The same for every section called `name`. Only a file that was never linked has several.
    pub(crate) fn each(&self, name: &str) -> impl Iterator<Item = Result<&[u8], Error>> {
        self.sections.iter().filter(move |s| s.name == name).map(|section| self.contents(section))
    }

    fn contents<'a>(&'a self, section: &'a Section) -> Result<&'a [u8], Error> {
        let name = &section.name;
        let damaged =
            |what| Error::Damaged { path: self.path.clone(), cause: format!("{name} {what}") };
        let stored = section.stored.data(&*self.bytes);
        let stored = stored.map_err(|_| damaged("goes past the end of the file"))?;
        if stored.format == CompressionFormat::None {
            return Ok(stored.data);
        }
        if stored.uncompressed_size / MAX_EXPANSION > stored.data.len() as u64 {
            return Err(damaged(TOO_LARGE));
        }
        let expanded = section.expanded.get_or_init(|| expand(stored));
        expanded.as_deref().ok_or_else(|| damaged("cannot be decompressed"))
    }
}

impl Section {
    fn new(section: &object::Section<'_, '_>) -> object::Result<Self> {
        let start = Address(section.address());
        let executable = u64::from(elf::SHF_EXECINSTR);
        Ok(Self {
            name: String::from_utf8_lossy(section.name_bytes()?).replacen(".zdebug", ".debug", 1),
            addresses: start..start + section.size(),
            is_code: matches!(section.flags(), SectionFlags::Elf { sh_flags } if sh_flags & executable != 0),
            stored: section.compressed_file_range()?,
            expanded: OnceLock::new(),
        })
    }
}

/// libdeflate is about twice as fast as what `object` would use, and most of the time to resolve
/// a probe in a distribution's library goes here.
fn expand(stored: object::CompressedData<'_>) -> Option<Mapping> {
    let fill = |bytes: &mut [u8]| {
        let len = match stored.format {
            CompressionFormat::Zlib => {
                libdeflater::Decompressor::new().zlib_decompress(stored.data, bytes).ok()
            }
            CompressionFormat::Zstandard => {
                zstd::bulk::decompress_to_buffer(stored.data, bytes).ok()
            }
            _ => None,
        };
        if len == Some(bytes.len()) { Ok(()) } else { Err(ErrorKind::InvalidData.into()) }
    };
    Mapping::filled(usize::try_from(stored.uncompressed_size).ok()?, fill).ok()
}
