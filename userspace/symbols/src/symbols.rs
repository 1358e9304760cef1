//! The symbol tables, and the dynamic relocations that say where a variable really is.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::OnceLock;

use object::{
    Architecture, Endianness, Object, ObjectSymbol, ObjectSymbolTable, RelocationFlags,
    RelocationTarget, SymbolFlags, elf, pod,
};

use crate::Address;
use crate::elf::Elf;

/// The relocations that put the address of a symbol in a slot through which calls go.
const NAMING: [(Architecture, u32); 6] = [
    (Architecture::X86_64, elf::R_X86_64_GLOB_DAT),
    (Architecture::X86_64, elf::R_X86_64_JUMP_SLOT),
    (Architecture::Aarch64, elf::R_AARCH64_JUMP_SLOT),
    (Architecture::PowerPc64, elf::R_PPC64_JMP_SLOT),
    (Architecture::S390x, elf::R_390_GLOB_DAT),
    (Architecture::S390x, elf::R_390_JMP_SLOT),
];
/// Those that put the choice of an ifunc there.
const CHOOSING: [(Architecture, u32); 4] = [
    (Architecture::X86_64, elf::R_X86_64_IRELATIVE),
    (Architecture::Aarch64, elf::R_AARCH64_IRELATIVE),
    (Architecture::PowerPc64, elf::R_PPC64_IRELATIVE),
    (Architecture::S390x, elf::R_390_IRELATIVE),
];

/// What a [`Symbol`] names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SymbolKind {
    /// Code.
    Function,
    /// Code that chooses, at load time, which function the name stands for.
    Ifunc,
    /// A variable.
    Data,
    /// A thread-local variable. Its address is an offset in the binary's block.
    ThreadLocal,
}

/// A defined symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Symbol<'a> {
    /// Where it is.
    pub address: Address,
    /// Its name as linked, without a version.
    pub name: &'a str,
    /// Its size, or 0 if that is not given.
    pub size: u64,
    /// What it names.
    pub kind: SymbolKind,
    /// Whether it is bound neither locally nor weakly.
    pub is_global: bool,
    /// On ppc64, how many bytes in its local entry is. Calls from its own binary go there, and
    /// the others pass through it.
    pub local_entry: u8,
}

impl Symbol<'_> {
    fn is_function(&self) -> bool {
        matches!(self.kind, SymbolKind::Function | SymbolKind::Ifunc)
    }

    /// The addresses that it covers.
    pub fn range(&self) -> Range<Address> {
        self.address..self.address + self.size
    }
}

/// All the symbols of a binary.
pub struct Symbols<'a> {
    elf: &'a Elf,
    /// In order of address.
    all: Vec<Symbol<'a>>,
    got: OnceLock<Got<'a>>,
}

/// What the dynamic loader puts in a slot.
#[derive(Clone, Copy, Debug)]
pub enum Binding<'a> {
    /// The address of whatever has this name, in any binary.
    Name(&'a str),
    /// An address of this binary.
    Own(Address),
    /// What the ifunc at this address of this binary chooses.
    Chosen(Address),
}

/// The slots that the dynamic loader fills with addresses.
#[derive(Default)]
struct Got<'a> {
    by_name: HashMap<&'a str, Address>,
    by_address: HashMap<Address, Address>,
    by_slot: HashMap<Address, Binding<'a>>,
    /// The slots that get the choice of an ifunc, by its resolver.
    by_resolver: HashMap<Address, Address>,
    /// A slot that gets the distance from the thread pointer to this offset in our own block.
    tls: Option<(Address, u64)>,
}

impl<'a> Symbols<'a> {
    pub(crate) fn new(elf: &'a Elf, with_table: Option<&'a Elf>) -> Self {
        let mut all = Vec::new();
        if let Some(object) = elf.object() {
            all.extend(object.dynamic_symbols().filter_map(defined));
        }
        if let Some(object) = with_table.and_then(Elf::object) {
            all.extend(object.symbols().filter_map(defined));
        }
        all.sort_unstable();
        all.dedup_by_key(|symbol| Symbol { is_global: false, ..*symbol });
        Self { elf, all, got: OnceLock::new() }
    }

    /// Enough to tell what the loader puts in a slot.
    pub(crate) fn without_tables(elf: &'a Elf) -> Self {
        Self { elf, all: Vec::new(), got: OnceLock::new() }
    }

    /// Every function and ifunc, in order of address.
    pub fn functions(&self) -> impl Iterator<Item = &Symbol<'a>> {
        self.all.iter().filter(|symbol| symbol.is_function())
    }

    /// The functions and ifuncs called `name`.
    pub fn functions_named(&self, name: &str) -> impl Iterator<Item = &Symbol<'a>> {
        self.functions().filter(move |symbol| symbol.name == name)
    }

    /// The exported function that has this name and this version, such as `GLIBC_2.2.5`.
    pub fn function_of_version(&self, name: &str, version: &[u8]) -> Option<Symbol<'a>> {
        let object::File::Elf64(file) = self.elf.object()? else { return None };
        let versions = file.elf_section_table().versions(file.endian(), file.data()).ok()??;
        let mut symbols = file.dynamic_symbols().filter(|symbol| {
            let own = versions.version(versions.version_index(file.endian(), symbol.index()));
            own.ok().flatten().is_some_and(|own| own.name() == version)
        });
        symbols.find_map(|symbol| defined(symbol).filter(|s| s.is_function() && s.name == name))
    }

    /// The functions that start at `address`.
    pub fn functions_at(&self, address: Address) -> impl Iterator<Item = &Symbol<'a>> {
        let from = &self.all[self.all.partition_point(|symbol| symbol.address < address)..];
        let here = from.iter().take_while(move |symbol| symbol.address == address);
        here.filter(|symbol| symbol.is_function())
    }

    /// The function that covers `address`.
    pub fn function_around(&self, address: Address) -> Option<&Symbol<'a>> {
        let upto = &self.all[..self.all.partition_point(|symbol| symbol.address <= address)];
        let nearest = upto.iter().rfind(|s| s.is_function() && s.size != 0)?;
        nearest.range().contains(&address).then_some(nearest)
    }

    /// The variables called `name`.
    pub fn variables_named(&self, name: &str) -> impl Iterator<Item = &Symbol<'a>> {
        self.all.iter().filter(move |symbol| !symbol.is_function() && symbol.name == name)
    }

    /// The slot through which this binary reaches another's variable called `name`.
    pub fn got_slot_named(&self, name: &str) -> Option<Address> {
        self.got().by_name.get(name).copied()
    }

    /// The slot through which this binary reaches its own variable at `address`, if it does. The
    /// executable may have a copy that takes the variable's place, so only the slot is to be
    /// believed.
    pub fn got_slot_for(&self, address: Address) -> Option<Address> {
        self.got().by_address.get(&address).copied()
    }

    /// What the loader puts in the slot at `address`, through which calls may go.
    pub fn binding(&self, slot: Address) -> Option<Binding<'a>> {
        self.got().by_slot.get(&slot).copied()
    }

    /// A slot that holds the function which the ifunc at `resolver` chose.
    pub fn got_slot_for_ifunc(&self, resolver: Address) -> Option<Address> {
        self.got().by_resolver.get(&resolver).copied()
    }

    /// A slot that holds the distance from the thread pointer to an offset in this binary's
    /// thread-local storage, and that offset.
    pub fn got_slot_for_tls(&self) -> Option<(Address, u64)> {
        self.got().tls
    }

    fn got(&self) -> &Got<'a> {
        self.got.get_or_init(|| Got::read(self.elf).unwrap_or_default())
    }
}

impl<'a> Got<'a> {
    fn read(elf: &'a Elf) -> Option<Self> {
        let object = elf.object()?;
        let Some(table) = object.dynamic_symbol_table().filter(|it| it.symbols().next().is_some())
        else {
            return Self::of_static(elf);
        };
        let (mut got, table_slots) =
            (Self::default(), elf.section(".got").map(|got| &got.addresses));
        for (slot, relocation) in object.dynamic_relocations()? {
            let RelocationFlags::Elf { r_type } = relocation.flags() else { continue };
            let symbol = match relocation.target() {
                RelocationTarget::Symbol(index) => table.symbol_by_index(index).ok(),
                _ => None,
            };
            let addend = Address(relocation.addend() as u64);
            let binding = match r_type {
                _ if NAMING.contains(&(object.architecture(), r_type)) => {
                    symbol.as_ref().and_then(|s| s.name().ok()).map(Binding::Name)
                }
                _ if CHOOSING.contains(&(object.architecture(), r_type)) => {
                    Some(Binding::Chosen(addend))
                }
                // Elsewhere it is a variable, which the program may change.
                elf::R_X86_64_RELATIVE
                    if object.architecture() == Architecture::X86_64
                        && table_slots.is_some_and(|all| all.contains(&Address(slot))) =>
                {
                    Some(Binding::Own(addend))
                }
                _ => None,
            };
            got.by_slot.extend(binding.map(|binding| (Address(slot), binding)));
            match (r_type, symbol) {
                (elf::R_X86_64_GLOB_DAT | elf::R_AARCH64_GLOB_DAT, Some(symbol)) => {
                    got.by_name.insert(symbol.name().ok()?, Address(slot));
                    if !symbol.is_undefined() {
                        got.by_address.insert(Address(symbol.address()), Address(slot));
                    }
                }
                (elf::R_X86_64_IRELATIVE | elf::R_AARCH64_IRELATIVE, _) => {
                    got.by_resolver.insert(addend, Address(slot));
                }
                (elf::R_X86_64_TPOFF64 | elf::R_AARCH64_TLS_TPREL, symbol)
                    if symbol.as_ref().is_none_or(|symbol| !symbol.is_undefined()) =>
                {
                    let offset = symbol.map_or(0, |symbol| symbol.address());
                    let offset = offset.wrapping_add_signed(relocation.addend());
                    got.tls.get_or_insert((Address(slot), offset));
                }
                _ => {}
            }
        }
        Some(got)
    }

    /// A static program has no loader, and fills the slots of its ifuncs itself.
    fn of_static(elf: &'a Elf) -> Option<Self> {
        let object::File::Elf64(file) = elf.object()? else { return None };
        let endian = file.endian();
        let tables = [".rela.plt", ".rela.iplt", ".rela.dyn"].into_iter().filter_map(|name| {
            pod::slice_from_all_bytes::<elf::Rela64<Endianness>>(elf.data(name).ok()?).ok()
        });
        let choices = tables.flatten().filter_map(|it| {
            let resolver = Address(it.r_addend.get(endian).cast_unsigned());
            let is_choice = CHOOSING.contains(&(file.architecture(), it.r_type(endian, false)));
            is_choice.then_some((Address(it.r_offset.get(endian)), Binding::Chosen(resolver)))
        });
        Some(Self { by_slot: choices.collect(), ..Self::default() })
    }
}

pub(crate) fn exports(elf: &Elf, name: &str) -> bool {
    elf.object().is_some_and(|object| {
        let mut symbols = object.dynamic_symbols().filter_map(defined);
        symbols.any(|symbol| symbol.is_function() && symbol.name == name)
    })
}

pub(crate) fn imports(elf: &Elf) -> Vec<&str> {
    let Some(object) = elf.object() else { return Vec::new() };
    let undefined = object.dynamic_symbols().filter(ObjectSymbol::is_undefined);
    undefined.filter_map(|symbol| symbol.name().ok()).collect()
}

fn defined<'a>(symbol: impl ObjectSymbol<'a>) -> Option<Symbol<'a>> {
    let SymbolFlags::Elf { st_info, st_other } = symbol.flags() else { return None };
    let kind = match st_info & 0xf {
        _ if symbol.is_undefined() => return None,
        elf::STT_FUNC => SymbolKind::Function,
        elf::STT_GNU_IFUNC => SymbolKind::Ifunc,
        elf::STT_OBJECT => SymbolKind::Data,
        elf::STT_TLS => SymbolKind::ThreadLocal,
        _ => return None,
    };
    let name = symbol.name().ok()?.split('@').next()?;
    let local_entry = (1u8 << (st_other >> elf::STO_PPC64_LOCAL_BIT)) & !3;
    Some(Symbol {
        address: Address(symbol.address()),
        name,
        size: symbol.size(),
        kind,
        is_global: st_info >> 4 == elf::STB_GLOBAL,
        local_entry,
    })
}
