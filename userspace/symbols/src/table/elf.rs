//! The table of an ELF file.

use std::borrow::Cow;

use object::elf;
use object::read::elf::{FileHeader, SectionHeader, Sym};

use super::{Entry, Table, fill_gaps, stored};
use crate::Binary;
use crate::elf::Elf;
use crate::spans::Span;

struct Reader<'a> {
    binary: &'a Binary,
    texts: Vec<Cow<'a, [u8]>>,
    symbols: Vec<(Span<Entry>, bool)>,
}

impl<'a> Table<'a> {
    pub(crate) fn of_binary(binary: &'a Binary, demangles: bool) -> Self {
        let (own, mut reader) =
            (binary.elf(), Reader { binary, texts: Vec::new(), symbols: Vec::new() });
        let fullest = binary.debug_files().symbol_table(own);
        fullest.and_then(|elf| reader.add(elf, elf::SHT_SYMTAB));
        // MiniDebugInfo leaves out what is exported.
        if fullest.is_none() || binary.has_section(".gnu_debugdata") {
            reader.add(own, elf::SHT_DYNSYM);
        }
        Self::new(reader.texts, fill_gaps(reader.symbols), demangles)
    }
}

impl<'a> Reader<'a> {
    fn add(&mut self, elf: &'a Elf, kind: u32) -> Option<()> {
        match elf.object()? {
            object::File::Elf32(file) => self.read(file.elf_header(), &elf.bytes, kind),
            object::File::Elf64(file) => self.read(file.elf_header(), &elf.bytes, kind),
            _ => None,
        }
    }

    fn read<H: FileHeader>(&mut self, header: &H, data: &'a [u8], kind: u32) -> Option<()> {
        let endian = header.endian().ok()?;
        let sections = header.sections(endian, data).ok()?;
        let table = sections.symbols(endian, data, kind).ok()?;
        let names = sections.section(table.string_section()).ok()?.data(endian, data).ok()?;
        let (text, is_arm) = (self.texts.len() as u8, header.e_machine(endian) == elf::EM_ARM);
        let binary = self.binary;
        self.texts.push(names.into());
        self.symbols.reserve(table.len());
        self.symbols.extend(table.enumerate().filter_map(|(index, symbol)| {
            let section =
                sections.section(table.symbol_section(endian, symbol, index).ok()??).ok()?;
            let (name, size) = (symbol.st_name(endian), symbol.st_size(endian).into());
            let is_label = || {
                let home = sections.section_name(endian, section).unwrap_or_default();
                let is_in = |part: &[u8]| memchr::memmem::find(home, part).is_some();
                // Assemblers mark where code and data alternate, and leave labels of their own.
                !matches!(stored(names, name), [b'$', ..] | [b'.', b'L', ..])
                    && !matches!(symbol.st_visibility(), elf::STV_HIDDEN | elf::STV_INTERNAL)
                    && (is_in(b"text") || is_in(b"data"))
            };
            let has_type = match symbol.st_type() {
                elf::STT_FUNC | elf::STT_GNU_IFUNC | elf::STT_OBJECT => true,
                elf::STT_NOTYPE if is_label() => false,
                _ => return None,
            };
            let binding = match symbol.st_bind() {
                elf::STB_WEAK => 0,
                elf::STB_GLOBAL => 2,
                _ => 1,
            };
            let is_thumb = is_arm && symbol.st_type() == elf::STT_FUNC;
            let start = symbol.st_value(endian).into() & !u64::from(is_thumb);
            let start = match symbol.st_type() {
                elf::STT_FUNC | elf::STT_GNU_IFUNC => binary.described_code(start).unwrap_or(start),
                _ => start,
            };
            let end = match size {
                0 => section.sh_addr(endian).into().saturating_add(section.sh_size(endian).into()),
                _ => start.saturating_add(size),
            };
            let entry = Entry { name, text, rank: 4 * u8::from(has_type) + binding };
            let is_loaded = section.sh_flags(endian).into() & u64::from(elf::SHF_ALLOC) != 0;
            (is_loaded && name != 0).then(|| (Span::new(start, end, entry), size != 0))
        }));
        Some(())
    }
}
