//! DWARF, parsed one unit at a time and only as far as a question needs.
//!
//! Opening a [`DebugInfo`] reads the unit headers and nothing else. A search by name finds the few
//! units that can mention it by looking for bytes, and only those get an outline of their entries.

mod abbreviations;
mod die;
mod index;
mod inlined;
mod lines;
mod locations;
mod outline;
mod search;
mod split;
mod unit;

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use gimli::{SectionId, UnitType};
use rayon::prelude::*;

pub use self::die::{Die, DieId};
pub use self::lines::{Lines, Row};
pub use self::locations::{LocationEntry, View};
pub(crate) use self::split::SplitFiles;
pub use self::unit::Unit;
use self::unit::UnitState;
use crate::elf::Elf;
use crate::spans::Spans;
use crate::{Address, Binary, Error, Reader};

/// The sections that are read, the largest first.
const SECTIONS: [SectionId; 13] = [
    SectionId::DebugInfo,
    SectionId::DebugLocLists,
    SectionId::DebugLoc,
    SectionId::DebugLine,
    SectionId::DebugStr,
    SectionId::DebugAbbrev,
    SectionId::DebugTypes,
    SectionId::DebugRngLists,
    SectionId::DebugRanges,
    SectionId::DebugStrOffsets,
    SectionId::DebugAddr,
    SectionId::DebugLineStr,
    SectionId::DebugAranges,
];

/// How many units are passed over before their pages are given back.
const BATCH: usize = 64;

/// The debug information of one binary.
pub struct DebugInfo<'d> {
    binary: &'d Binary,
    elf: &'d Elf,
    dwarf: Arc<gimli::Dwarf<Reader<'d>>>,
    /// The units of `.debug_info`, then those of the shared file's, then the other type units.
    units: Vec<UnitState<'d>>,
    own_units: Range<usize>,
    shared_units: Range<usize>,
    type_units: HashMap<gimli::DebugTypeSignature, DieId>,
    /// The strings of the `.dwp` package, if there is one.
    package_strings: &'d [u8],
    /// Which unit covers which code.
    unit_ranges: OnceLock<Spans<usize>>,
    /// Made only for a question with many names in it.
    index: OnceLock<index::Index<'d>>,
}

impl<'d> DebugInfo<'d> {
    pub(crate) fn new(
        binary: &'d Binary,
        elf: &'d Elf,
        shared: Option<&'d Elf>,
    ) -> Result<Self, Error> {
        let mut dwarf = load(elf)?;
        if let Some(shared) = shared {
            dwarf.set_sup(load(shared)?);
        }
        let dwarf = Arc::new(dwarf);

        let mut units = Vec::new();
        let mut add = |dwarf: &Arc<_>, headers: &mut dyn Iterator<Item = gimli::Result<_>>| {
            let start = units.len();
            for header in headers {
                let header = header.map_err(|cause| elf.dwarf_error(cause))?;
                units.push(UnitState::new(Arc::clone(dwarf), header));
                if let Some(batch) =
                    units.rchunks_exact(BATCH).next().filter(|_| units.len() % BATCH == 0)
                {
                    elf.release(UnitState::span(batch, dwarf));
                }
            }
            Ok::<_, Error>(start..units.len())
        };
        let own_units = add(&dwarf, &mut dwarf.units())?;
        let shared_units = dwarf.sup.as_ref().map_or(Ok(0..0), |sup| add(sup, &mut sup.units()))?;
        add(&dwarf, &mut dwarf.type_units())?;
        let package_strings = split::join(binary, elf, &dwarf, &mut units)?;

        let type_units = units.iter().enumerate().filter_map(|(unit, state)| {
            let (UnitType::Type { type_signature, type_offset }
            | UnitType::SplitType { type_signature, type_offset }) = state.header.type_()
            else {
                return None;
            };
            Some((type_signature, DieId { unit, offset: type_offset }))
        });
        let type_units = type_units.collect();
        let unit_ranges = OnceLock::new();
        Ok(Self {
            binary,
            elf,
            dwarf,
            units,
            own_units,
            shared_units,
            type_units,
            package_strings,
            unit_ranges,
            index: OnceLock::new(),
        })
    }

    /// The file that it was read from.
    pub fn path(&self) -> &'d Path {
        &self.elf.path
    }

    /// The out-of-line function whose code covers `address`.
    pub fn function_at(&'d self, address: Address) -> Result<Option<Die<'d>>, Error> {
        self.unit_at(address)?.map_or(Ok(None), |unit| unit.function_at(address))
    }

    /// The unit whose code covers `address`.
    pub fn unit_at(&'d self, address: Address) -> Result<Option<Unit<'d>>, Error> {
        let ranges = self.unit_ranges.get_or_init(|| self.read_unit_ranges());
        ranges.innermost(address.0).map(|&unit| self.unit(unit)).transpose()
    }

    /// Takes ranges from `.debug_aranges`, and opens the units that it leaves out, as clang does.
    fn read_unit_ranges(&'d self) -> Spans<usize> {
        let mut ranges = Vec::new();
        let mut listed = vec![false; self.units.len()];
        for header in self.dwarf.debug_aranges.headers().map_while(Result::ok) {
            let Some(unit) = self.unit_around(&self.own_units, header.debug_info_offset().0) else {
                continue;
            };
            listed[unit] = true;
            let entries = header.entries().map_while(Result::ok).map(|entry| entry.range());
            ranges.extend(entries.map(|range| (Address(range.begin)..Address(range.end), unit)));
        }
        let unlisted = self.own_units.clone().into_par_iter().filter(|&unit| !listed[unit]);
        ranges.par_extend(unlisted.flat_map_iter(|index| {
            self.units[index].ranges(&self.dwarf).into_iter().map(move |range| (range, index))
        }));
        ranges.into_iter().filter(|(range, _)| self.binary.is_code(range.start)).collect()
    }

    /// Which of the units `among` holds the byte at `offset` of their section.
    fn unit_around(&self, among: &Range<usize>, offset: usize) -> Option<usize> {
        let after = self.units[among.clone()].partition_point(|unit| unit.extent().start <= offset);
        let index = among.start + after.checked_sub(1)?;
        self.units[index].extent().contains(&offset).then_some(index)
    }

    fn unit(&'d self, index: usize) -> Result<Unit<'d>, Error> {
        Unit::open(self, index).map_err(|cause| self.elf.dwarf_error(cause))
    }
}

fn load(elf: &Elf) -> Result<gimli::Dwarf<Reader<'_>>, Error> {
    SECTIONS.par_iter().with_max_len(1).try_for_each(|id| elf.data(id.name()).map(drop))?;
    gimli::Dwarf::load(|id| {
        let data = if SECTIONS.contains(&id) { elf.data(id.name())? } else { &[] };
        Ok(Reader::new(data, elf.endian))
    })
}
