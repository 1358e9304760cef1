//! Finds entries by name without parsing the units that cannot have them.
//!
//! A unit that uses a name contains the name itself, or its offset in `.debug_str`, or has that
//! offset in its part of `.debug_str_offsets`. A unit that refers to another's entry contains that
//! entry's offset. Bytes are searched for at several gigabytes a second, and a chance match only
//! costs the time to outline one more unit.

use std::collections::HashSet;

use aho_corasick::{AhoCorasick, packed};
use gimli::{Endianity, Reader as _, Section};
use memchr::memmem;
use rayon::prelude::*;

use super::abbreviations::Abbreviations;
use super::unit::UnitState;
use super::{BATCH, DebugInfo, Die, DieId, Unit};
use crate::Error;

impl<'d> DebugInfo<'d> {
    /// The functions, types, enumerators and variables outside functions whose own name is `name`.
    pub fn named(&'d self, name: &str) -> Result<Vec<Die<'d>>, Error> {
        if let Some(index) = self.index.get() {
            return self.in_units(index.units_naming(name), |unit| unit.named(name));
        }
        let terminated = [name.as_bytes(), b"\0"].concat();
        let tables = [Some(&*self.dwarf), self.dwarf.sup()].into_iter().flatten();
        let tables = tables.map(|dwarf| dwarf.debug_str.reader().slice());
        let offsets = tables.chain([self.package_strings]).flat_map(|strings| {
            // The linker stores a name that ends another as that one's tail.
            let ends = |at: &usize| matches!(strings.get(at + name.len()), Some(0 | b'<'));
            Vec::from_iter(memmem::find_iter(strings, name).filter(ends))
        });
        let patterns = self.patterns(offsets).chain([terminated]);
        self.in_units_with(patterns, UnitState::places_of_names, |unit| unit.named(name))
    }

    /// `entries`, and all that complete them: definitions, out-of-line copies and inlined instances.
    pub fn with_instances(&'d self, entries: Vec<Die<'d>>) -> Result<Vec<Die<'d>>, Error> {
        let mut seen: HashSet<DieId> = entries.iter().map(|die| die.id()).collect();
        let (mut all, mut done) = (entries, 0);
        while done < all.len() {
            let latest = &all[done..];
            let origins: HashSet<DieId> = latest.iter().map(|die| die.id()).collect();
            let instances = |unit: Unit<'d>| {
                let nodes = unit.outline()?.nodes().iter();
                let nodes =
                    nodes.filter(|node| node.origin.is_some_and(|id| origins.contains(&id)));
                Ok(nodes.filter_map(|node| unit.die(node.offset)).collect())
            };

            let mut units: Vec<_> = latest.iter().map(|die| die.unit()).collect();
            units.dedup_by_key(|unit| unit.index);
            let mut found = flatten(units.into_par_iter().map(instances))?;
            if let Some(index) = self.index.get() {
                found.extend(self.in_units(index.units_completing(&origins), instances)?);
            } else if self.has_origins_across_units() {
                let inlined = |die: &&Die<'_>| die.tag() == gimli::DW_TAG_inlined_subroutine;
                let ids = latest.iter().filter(|die| !inlined(die)).map(|die| die.id());
                let offsets = ids.map(|id| self.units[id.unit].extent().start + id.offset.0);
                let places = |state: &UnitState<'d>| [state.entries()];
                found.extend(self.in_units_with(self.patterns(offsets), places, instances)?);
            }
            done = all.len();
            all.extend(found.into_iter().filter(|die| seen.insert(die.id())));
        }
        Ok(all)
    }

    /// The units that have code.
    pub fn compile_units(&'d self) -> Result<Vec<Unit<'d>>, Error> {
        self.own_units.clone().into_par_iter().map(|index| self.unit(index)).collect()
    }

    /// The units whose line tables have a file with the last component `name`.
    pub fn units_with_file(&'d self, name: &[u8]) -> Result<Vec<Unit<'d>>, Error> {
        let has_file = |index: usize, state: &UnitState<'d>| {
            self.own_units.contains(&index) && state.has_file(name, &self.dwarf)
        };
        self.select(has_file).into_iter().map(|index| self.unit(index)).collect()
    }

    /// The indices of the units that `wanted` holds for.
    fn select(&self, wanted: impl Fn(usize, &UnitState<'d>) -> bool + Sync) -> Vec<usize> {
        let batch = |(number, units): (usize, &[UnitState<'d>])| {
            let numbered = (number * BATCH..).zip(units);
            let chosen = Vec::from_iter(
                numbered.filter(|&(index, state)| wanted(index, state)).map(|(index, _)| index),
            );
            self.elf.release(UnitState::span(units, &self.dwarf));
            chosen
        };
        self.units.par_chunks(BATCH).enumerate().flat_map_iter(batch).collect()
    }

    /// Whether any abbreviation has an origin in a form that can leave its unit. Few compilers do
    /// that without link-time optimization.
    fn has_origins_across_units(&self) -> bool {
        let abbreviations = self.dwarf.debug_abbrev.reader().slice();
        let form = gimli::DW_FORM_ref_addr.0 as u8;
        let names = [gimli::DW_AT_abstract_origin, gimli::DW_AT_specification];
        let uses = |name: gimli::DwAt| memmem::find(abbreviations, &[name.0 as u8, form]).is_some();
        self.dwarf.sup.is_some() || names.into_iter().any(uses)
    }

    /// How `offsets` look in a unit. The same bytes are the low half of a 64-bit offset.
    fn patterns(&self, offsets: impl Iterator<Item = usize>) -> impl Iterator<Item = Vec<u8>> {
        let big = self.elf.endian.is_big_endian();
        let bytes = if big { u32::to_be_bytes } else { u32::to_le_bytes };
        offsets.map(move |offset| bytes(offset as u32).to_vec())
    }

    /// Collects what `find` gives for each unit that has one of `patterns` in one of its `places`.
    fn in_units_with<const N: usize>(
        &'d self,
        patterns: impl Iterator<Item = Vec<u8>>,
        places: impl Fn(&UnitState<'d>) -> [&'d [u8]; N] + Sync,
        find: impl Fn(Unit<'d>) -> Result<Vec<Die<'d>>, Error> + Sync,
    ) -> Result<Vec<Die<'d>>, Error> {
        let patterns: Vec<_> = patterns.collect();
        if patterns.is_empty() {
            return Ok(Vec::new());
        }
        let found_in = matcher(&patterns);
        let candidates = self.select(|_, state| places(state).into_iter().any(&found_in));
        self.in_units(candidates, find)
    }

    fn in_units(
        &'d self,
        units: Vec<usize>,
        find: impl Fn(Unit<'d>) -> Result<Vec<Die<'d>>, Error> + Sync,
    ) -> Result<Vec<Die<'d>>, Error> {
        flatten(units.into_par_iter().map(|index| find(self.unit(index)?)))
    }
}

impl<'d> UnitState<'d> {
    /// The bytes in which its names, or their offsets, can be.
    fn places_of_names(&self) -> [&'d [u8]; 2] {
        *self.places_of_names.get_or_init(|| {
            let own = || self.string_offsets().unwrap_or_default();
            let offsets = self.split.as_ref().map_or_else(own, |split| split.names);
            // That is a twentieth of the bytes, and has no references to be mistaken for offsets.
            let are_indices = || self.abbreviations().and_then(Abbreviations::index_names);
            let has_all = !offsets.is_empty() && are_indices() == Ok(true);
            [offsets, if has_all { &[] } else { self.entries() }]
        })
    }

    /// Its part of `.debug_str_offsets`. Keeps nothing of what it parses.
    fn string_offsets(&self) -> Option<&'d [u8]> {
        let mut section =
            Some(*self.dwarf.debug_str_offsets.reader()).filter(|it| !it.is_empty())?;
        let unit = self.parse_root().ok()?;
        // The base points past a header: a length, a version and two bytes of padding.
        let header = usize::from(unit.encoding().format.initial_length_size()) + 4;
        section.skip(unit.str_offsets_base.0.checked_sub(header)?).ok()?;
        let (len, _) = section.read_initial_length().ok()?;
        section.slice().get(..len)
    }

    fn entries(&self) -> &'d [u8] {
        self.header.range_from(self.header.root_offset()..).map_or(&[], |entries| entries.slice())
    }
}

/// A test of whether bytes contain any of `patterns`.
fn matcher(patterns: &[Vec<u8>]) -> impl Fn(&[u8]) -> bool + Sync {
    // The general searcher would guess at a rare byte, and no byte is rare in DWARF.
    let vectored = packed::Searcher::new(patterns);
    let general = || AhoCorasick::builder().prefilter(false).build(patterns).ok();
    let general = vectored.is_none().then(general).flatten();
    move |bytes| match (&vectored, &general) {
        (Some(searcher), _) => searcher.find(bytes).is_some(),
        (None, searcher) => searcher.as_ref().is_none_or(|searcher| searcher.is_match(bytes)),
    }
}

fn flatten<T: Send>(
    parts: impl ParallelIterator<Item = Result<Vec<T>, Error>>,
) -> Result<Vec<T>, Error> {
    Ok(parts.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
}
