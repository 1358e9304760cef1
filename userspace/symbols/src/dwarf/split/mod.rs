//! Split DWARF: the binary has only a skeleton of each unit, and the entries are in another file.
//!
//! A split unit takes its skeleton's place among the units, so that nothing else need know of it.
//! The skeleton still supplies all that the linker had to relocate:
//!
//! ```text
//! binary   skeleton ─> line table, address table, ranges of DWARF 4
//!             │ id
//! .dwo     split unit ─> entries, strings, locations, ranges of DWARF 5, type units
//! ```
//!
//! A `.dwp` package holds the contents of many `.dwo` files, with an index by id.

mod files;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;

use gimli::{DwoId, Section, SectionId, UnitType};
use rayon::prelude::*;

pub(crate) use self::files::SplitFiles;
use super::unit::UnitState;
use crate::elf::Elf;
use crate::{Binary, Error, Reader};

type Dwarf<'d> = gimli::Dwarf<Reader<'d>>;
type Package<'d> = gimli::DwarfPackage<Reader<'d>>;

/// What only a unit from a `.dwo` or `.dwp` file has.
pub(super) struct Split<'d> {
    /// Its skeleton, unless it is a type unit.
    pub(super) skeleton: Option<Box<gimli::Unit<Reader<'d>>>>,
    /// Where its names show: among the strings of its `.dwo`, or as offsets into its package's.
    pub(super) names: &'d [u8],
}

struct Skeleton<'d> {
    /// Its place among the units.
    index: usize,
    id: DwoId,
    /// Where the compiler wrote the `.dwo`.
    path: PathBuf,
    unit: Box<gimli::Unit<Reader<'d>>>,
}

/// Replaces each skeleton whose split unit can be found, and appends the type units of the files
/// used. Returns the strings of the package, if there is one.
pub(super) fn join<'d>(
    binary: &'d Binary,
    debug: &Elf,
    parent: &Dwarf<'d>,
    units: &mut Vec<UnitState<'d>>,
) -> Result<&'d [u8], Error> {
    let skeletons = units.par_iter().enumerate();
    let skeletons: Vec<_> = skeletons.filter_map(|(i, state)| Skeleton::read(i, state)).collect();
    if skeletons.is_empty() {
        return Ok(&[]);
    }
    let files =
        binary.debug_files().split.get_or_init(|| SplitFiles::find(binary, debug, &skeletons));
    let package = files.package.as_ref().map(|elf| Ok((elf, load_package(elf)?))).transpose()?;

    for Skeleton { index, id, unit, .. } in skeletons {
        let found = match (files.objects.get(&id), &package) {
            (Some(object), _) => object_units(object, parent)?,
            (None, Some((elf, package))) => {
                let part = package.find_cu(id, parent).transpose();
                package_units(part.into_iter()).map_err(|cause| elf.dwarf_error(cause))?
            }
            (None, None) => continue,
        };
        let (types, compiled): (Vec<_>, Vec<_>) = found.into_iter().partition(is_type_unit);
        if let Some(split) = compiled.into_iter().find(|split| id_of(split) == Some(id)) {
            units[index] = split.with_skeleton(unit);
        }
        units.extend(types);
    }
    let Some((elf, package)) = package else { return Ok(&[]) };
    let types = (1..=package.tu_index.unit_count()).map(|row| package.tu_sections(row, parent));
    units.extend(package_units(types).map_err(|cause| elf.dwarf_error(cause))?);
    Ok(package.debug_str.reader().slice())
}

impl<'d> Skeleton<'d> {
    fn read(index: usize, UnitState { dwarf, header, .. }: &UnitState<'d>) -> Option<Self> {
        // Before DWARF 5 the header does not say, but nothing else has an address table.
        let possible = match header.type_() {
            UnitType::Skeleton(_) => true,
            UnitType::Compilation => header.version() < 5 && !dwarf.debug_addr.reader().is_empty(),
            _ => false,
        };
        let unit = Box::new(possible.then(|| dwarf.unit(*header))?.ok()?);
        let name = dwarf.attr_string(&unit, unit.dwo_name().ok()??).ok()?;
        let parts = unit.comp_dir.into_iter().chain([name]);
        let path = parts.map(|part| OsStr::from_bytes(part.slice())).collect();
        Some(Self { index, id: unit.dwo_id?, path, unit })
    }
}

/// The units of a `.dwo` file, where each type unit may have a section to itself.
fn object_units<'d>(elf: &'d Elf, parent: &Dwarf<'d>) -> Result<Vec<UnitState<'d>>, Error> {
    let mut dwarf = Dwarf::load(|id| section(elf, id))?;
    dwarf.make_dwo(parent);
    let (names, dwarf) = (dwarf.debug_str.reader().slice(), Arc::new(dwarf));

    let mut headers = Vec::new();
    for data in elf.each(".debug_info.dwo") {
        headers.extend(gimli::DebugInfo::new(data?, elf.endian).units().map_while(Result::ok));
    }
    for data in elf.each(".debug_types.dwo") {
        headers.extend(gimli::DebugTypes::new(data?, elf.endian).units().map_while(Result::ok));
    }
    Ok(headers.into_iter().map(|header| UnitState::split(&dwarf, header, names)).collect())
}

/// The units in some `parts` of a package.
fn package_units<'d>(
    parts: impl Iterator<Item = gimli::Result<Dwarf<'d>>>,
) -> gimli::Result<Vec<UnitState<'d>>> {
    let mut units = Vec::new();
    for dwarf in parts {
        let dwarf = Arc::new(dwarf?);
        let names = dwarf.debug_str_offsets.reader().slice();
        for header in dwarf.units().chain(dwarf.type_units()) {
            units.push(UnitState::split(&dwarf, header?, names));
        }
    }
    Ok(units)
}

fn load_package(elf: &Elf) -> Result<Package<'_>, Error> {
    let empty = Reader::new(&[], elf.endian);
    let read = |id| section(elf, id).map_err(|_| gimli::Error::Io);
    Package::load(read, empty).map_err(|cause| elf.dwarf_error(cause))
}

fn section(elf: &Elf, id: SectionId) -> Result<Reader<'_>, Error> {
    let data = id.dwo_name().map(|name| elf.data(name)).transpose()?;
    Ok(Reader::new(data.unwrap_or_default(), elf.endian))
}

fn is_type_unit(state: &UnitState<'_>) -> bool {
    matches!(state.header.type_(), UnitType::Type { .. } | UnitType::SplitType { .. })
}

fn id_of(state: &UnitState<'_>) -> Option<DwoId> {
    match state.header.type_() {
        UnitType::SplitCompilation(id) => Some(id),
        UnitType::Compilation => state.dwarf.unit(state.header).ok()?.dwo_id,
        _ => None,
    }
}
