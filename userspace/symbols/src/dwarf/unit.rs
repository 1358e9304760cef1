//! One unit, and what has been worked out about it so far.

use std::iter;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use gimli::{AttributeValue, DebugAddrIndex, DwLang, Section, UnitHeader, UnitOffset, UnitRef};

use super::abbreviations::Abbreviations;
use super::outline::{Flaw, MAX_NESTING, Outline};
use super::split::Split;
use super::{DebugInfo, Die, DieId, Lines};
use crate::spans::Spans;
use crate::{Address, Error, Reader};

pub(super) struct UnitState<'d> {
    pub(super) dwarf: Arc<gimli::Dwarf<Reader<'d>>>,
    pub(super) header: UnitHeader<Reader<'d>>,
    pub(super) split: Option<Split<'d>>,
    pub(super) places_of_names: OnceLock<[&'d [u8]; 2]>,
    parsed: OnceLock<gimli::Result<Box<gimli::Unit<Reader<'d>>>>>,
    outline: OnceLock<Result<Outline<'d>, Flaw>>,
    functions: OnceLock<Spans<UnitOffset>>,
    inlined: OnceLock<Spans<UnitOffset>>,
    lines: OnceLock<gimli::Result<Lines>>,
}

impl<'d> UnitState<'d> {
    pub(super) fn new(
        dwarf: Arc<gimli::Dwarf<Reader<'d>>>,
        header: UnitHeader<Reader<'d>>,
    ) -> Self {
        let (places_of_names, parsed, outline, functions, inlined, lines) = Default::default();
        Self {
            dwarf,
            header,
            split: None,
            places_of_names,
            parsed,
            outline,
            functions,
            inlined,
            lines,
        }
    }

    /// A unit of a `.dwo` or `.dwp` file.
    pub(super) fn split(
        dwarf: &Arc<gimli::Dwarf<Reader<'d>>>,
        header: UnitHeader<Reader<'d>>,
        names: &'d [u8],
    ) -> Self {
        Self {
            split: Some(Split { skeleton: None, names }),
            ..Self::new(Arc::clone(dwarf), header)
        }
    }

    pub(super) fn with_skeleton(self, skeleton: Box<gimli::Unit<Reader<'d>>>) -> Self {
        Self { split: self.split.map(|split| Split { skeleton: Some(skeleton), ..split }), ..self }
    }

    /// Where the unit, or its skeleton, is in its section.
    pub(super) fn extent(&self) -> Range<usize> {
        let header = self.skeleton().map_or(&self.header, |skeleton| &skeleton.header);
        let start = header.offset().0;
        start..start + header.length_including_self()
    }

    /// The part of `.debug_info` that neighbouring `units` take up.
    pub(super) fn span(units: &[Self], dwarf: &gimli::Dwarf<Reader<'d>>) -> &'d [u8] {
        let extent = units
            .first()
            .zip(units.last())
            .map(|(first, last)| first.extent().start..last.extent().end);
        extent.and_then(|extent| dwarf.debug_info.reader().slice().get(extent)).unwrap_or_default()
    }

    /// Whether its line table has a file called `name`.
    pub(super) fn has_file(&self, name: &[u8], parent: &gimli::Dwarf<Reader<'d>>) -> bool {
        // A unit that does not parse is left for whoever opens it to report.
        self.glance(parent, |unit| super::lines::files_named(unit, name).next().is_some())
            .unwrap_or(true)
    }

    /// The code that it covers.
    pub(super) fn ranges(&self, parent: &gimli::Dwarf<Reader<'d>>) -> Vec<Range<Address>> {
        let read = |unit: UnitRef<'_, Reader<'d>>| {
            let mut ranges = unit.unit_ranges().ok();
            let ranges = iter::from_fn(|| ranges.as_mut()?.next().ok()?);
            ranges.map(|range| Address(range.begin)..Address(range.end)).collect()
        };
        self.glance(parent, read).unwrap_or_default()
    }

    /// Asks something of its skeleton, or else of itself, and keeps nothing of what it parses. An
    /// open unit takes up to a quarter of a megabyte, and these questions go to thousands.
    fn glance<T>(
        &self,
        parent: &gimli::Dwarf<Reader<'d>>,
        ask: impl Fn(UnitRef<'_, Reader<'d>>) -> T,
    ) -> Option<T> {
        let ask = |unit: &gimli::Unit<_>| ask(unit.unit_ref(parent));
        self.skeleton().map(ask).or_else(|| Some(ask(&self.parse_root().ok()?)))
    }

    fn skeleton(&self) -> Option<&gimli::Unit<Reader<'d>>> {
        self.split.as_ref()?.skeleton.as_deref()
    }

    pub(super) fn abbreviations(&self) -> gimli::Result<Abbreviations<'d>> {
        Abbreviations::of(&self.header, &self.dwarf)
    }

    /// It with no entry but its first.
    pub(super) fn parse_root(&self) -> gimli::Result<gimli::Unit<Reader<'d>>> {
        let root = self.abbreviations()?.of_root(&self.header)?;
        gimli::Unit::new_with_abbreviations(&self.dwarf, self.header, root.into())
    }

    pub(super) fn parse(&self) -> gimli::Result<Box<gimli::Unit<Reader<'d>>>> {
        let mut unit = Box::new(self.dwarf.unit(self.header)?);
        if let Some(skeleton) = self.skeleton() {
            unit.copy_relocated_attributes(skeleton);
        }
        Ok(unit)
    }
}

/// An open unit.
#[derive(Clone, Copy)]
pub struct Unit<'d> {
    pub(super) info: &'d DebugInfo<'d>,
    pub(super) index: usize,
    pub(super) raw: UnitRef<'d, Reader<'d>>,
}

impl<'d> Unit<'d> {
    pub(super) fn open(info: &'d DebugInfo<'d>, index: usize) -> gimli::Result<Self> {
        let state = &info.units[index];
        let parsed = state.parsed.get_or_init(|| state.parse());
        let raw = parsed.as_ref().map_err(|&error| error)?.unit_ref(&state.dwarf);
        Ok(Self { info, index, raw })
    }

    /// The debug information that it is part of.
    pub fn info(self) -> &'d DebugInfo<'d> {
        self.info
    }

    /// gimli's view of it, for reading expressions.
    pub fn raw(self) -> UnitRef<'d, Reader<'d>> {
        self.raw
    }

    /// The entry for the unit as a whole.
    pub fn root(self) -> Option<Die<'d>> {
        self.die(self.raw.header.root_offset())
    }

    /// The entry at `offset`.
    pub fn die(self, offset: UnitOffset) -> Option<Die<'d>> {
        Die::at(self, offset)
    }

    /// The language of its source.
    pub fn language(self) -> Option<DwLang> {
        match self.root()?.own(gimli::DW_AT_language)? {
            AttributeValue::Language(language) => Some(language),
            _ => None,
        }
    }

    /// Whether its source is in a dialect of C, if it states a language.
    pub fn is_c(self) -> Option<bool> {
        use gimli::{DW_LANG_C, DW_LANG_C11, DW_LANG_C17, DW_LANG_C89, DW_LANG_C99};
        Some(matches!(
            self.language()?,
            DW_LANG_C | DW_LANG_C89 | DW_LANG_C99 | DW_LANG_C11 | DW_LANG_C17
        ))
    }

    /// Its line table.
    pub fn lines(self) -> Result<&'d Lines, Error> {
        let is_rust = || self.language() == Some(gimli::DW_LANG_Rust);
        let read = || Lines::read(self.linked(), self.info.binary, is_rust());
        let lines = self.state().lines.get_or_init(read);
        lines.as_ref().map_err(|&cause| self.info.elf.dwarf_error(cause))
    }

    /// The path of the source file with this index.
    pub fn file(self, index: u64) -> Option<PathBuf> {
        super::lines::file_path(self.linked(), index)
    }

    /// The indices and paths of the source files whose last component is `name`.
    pub fn files_named(self, name: &[u8]) -> Vec<(u64, PathBuf)> {
        let indices = super::lines::files_named(self.linked(), name);
        indices.filter_map(|index| Some((index, self.file(index)?))).collect()
    }

    /// The out-of-line function whose code covers `address`.
    pub fn function_at(self, address: Address) -> Result<Option<Die<'d>>, Error> {
        let outline = self.outline()?;
        let functions = self.state().functions.get_or_init(|| {
            let functions = outline.functions().filter_map(|offset| self.die(offset));
            let ranges = |die: Die<'d>| die.ranges().into_iter().map(move |r| (r, die.id().offset));
            functions.flat_map(ranges).filter(|(range, _)| self.is_linked(range)).collect()
        });
        Ok(functions.innermost(address.0).and_then(|&offset| self.die(offset)))
    }

    /// The inlined calls whose code covers `address`, the innermost first.
    pub(crate) fn inlined_at(self, address: Address) -> impl Iterator<Item = Die<'d>> {
        let spans = self.state().inlined.get_or_init(|| super::inlined::read(self));
        spans.around(address.0).filter_map(move |(_, span)| self.die(span.value))
    }

    /// The functions, types, enumerators and variables outside functions that it calls `name`.
    pub fn named(self, name: &str) -> Result<Vec<Die<'d>>, Error> {
        let nodes = self.outline()?.named(name.as_bytes());
        Ok(nodes.filter_map(|node| self.die(node.offset)).collect())
    }

    /// The names of its variables outside functions.
    pub fn variable_names(self) -> Result<impl Iterator<Item = &'d [u8]>, Error> {
        let nodes = self.outline()?.nodes().iter();
        Ok(nodes.filter(|node| node.tag == gimli::DW_TAG_variable).map(|node| node.name))
    }

    /// The operand of `DW_OP_constx`, which compilers use for the offsets of thread-local variables.
    ///
    /// In a split unit, gcc and GNU ld leave the variable's address there instead. `None` if the
    /// number could be either, which takes a block that is larger than its own address.
    pub fn indexed_constant(self, index: DebugAddrIndex) -> Option<u64> {
        let (number, binary) = (self.raw.address(index).ok()?, self.info.binary);
        let is_gcc = || Some(self.root()?.string(gimli::DW_AT_producer)?.starts_with("GNU "));
        match binary.tls_offset(Address(number)).filter(|_| is_gcc() == Some(true)) {
            Some(offset) => (number >= binary.tls_block()?.0).then_some(offset),
            None => Some(number),
        }
    }

    /// Whether the linker kept this code. What it discarded starts at 0, and may reach over the rest.
    pub(super) fn is_linked(self, code: &Range<Address>) -> bool {
        self.info.binary.is_code(code.start)
    }

    /// The unit that has its line table and its ranges: its skeleton, or else itself.
    fn linked(self) -> UnitRef<'d, Reader<'d>> {
        self.state().skeleton().map_or(self.raw, |skeleton| skeleton.unit_ref(&self.info.dwarf))
    }

    pub(super) fn outline(self) -> Result<&'d Outline<'d>, Error> {
        let outline = self.state().outline.get_or_init(|| Outline::read(self));
        outline.as_ref().map_err(|flaw| match *flaw {
            Flaw::Damaged(cause) => self.info.elf.dwarf_error(cause),
            Flaw::TooDeep => Error::Damaged {
                path: self.info.elf.path.clone(),
                cause: format!("its debug information nests more than {MAX_NESTING} deep"),
            },
        })
    }

    /// The entry that an attribute of this unit refers to.
    pub(super) fn target(self, reference: AttributeValue<Reader<'d>>) -> Option<DieId> {
        let info = self.info;
        let (among, offset) = match reference {
            AttributeValue::UnitRef(offset) => return Some(DieId { unit: self.index, offset }),
            AttributeValue::DebugTypesRef(signature) => {
                return info.type_units.get(&signature).copied();
            }
            AttributeValue::DebugInfoRef(offset) if self.state().split.is_some() => {
                let offset = offset.to_unit_offset(&self.raw.header)?;
                return Some(DieId { unit: self.index, offset });
            }
            AttributeValue::DebugInfoRef(offset) if !info.shared_units.contains(&self.index) => {
                (&info.own_units, offset.0)
            }
            AttributeValue::DebugInfoRef(offset) | AttributeValue::DebugInfoRefSup(offset) => {
                (&info.shared_units, offset.0)
            }
            _ => return None,
        };
        let unit = info.unit_around(among, offset)?;
        Some(DieId { unit, offset: UnitOffset(offset - info.units[unit].extent().start) })
    }

    /// The entry that an attribute or an expression of this unit refers to.
    pub fn follow(self, reference: AttributeValue<Reader<'d>>) -> Option<Die<'d>> {
        let id = self.target(reference)?;
        Self::open(self.info, id.unit).ok()?.die(id.offset)
    }

    fn state(self) -> &'d UnitState<'d> {
        &self.info.units[self.index]
    }
}
