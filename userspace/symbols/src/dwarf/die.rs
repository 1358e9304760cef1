//! One debugging information entry.

use std::iter;
use std::ops::Range;

use gimli::{Abbreviation, AttributeValue, DwAt, DwTag, EntriesRaw, UnitOffset};

use super::Unit;
use crate::{Address, Reader};

/// The longest chain of origins that is followed. Real ones have three links at most.
const MAX_ORIGINS: usize = 8;

/// Identifies an entry within its [`DebugInfo`](super::DebugInfo).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DieId {
    pub(super) unit: usize,
    pub(super) offset: UnitOffset,
}

/// A handle on an entry. Attributes are parsed when they are asked for, and one that is damaged
/// counts as missing.
#[derive(Clone, Copy)]
pub struct Die<'d> {
    unit: Unit<'d>,
    offset: UnitOffset,
    abbreviation: &'d Abbreviation,
}

impl PartialEq for Die<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl<'d> Die<'d> {
    pub(super) fn at(unit: Unit<'d>, offset: UnitOffset) -> Option<Self> {
        let abbreviation =
            unit.raw.unit.entries_raw(Some(offset)).ok()?.read_abbreviation().ok()??;
        Some(Self { unit, offset, abbreviation })
    }

    /// Its identity.
    pub fn id(self) -> DieId {
        DieId { unit: self.unit.index, offset: self.offset }
    }

    /// Its unit.
    pub fn unit(self) -> Unit<'d> {
        self.unit
    }

    /// What it describes.
    pub fn tag(self) -> DwTag {
        self.abbreviation.tag()
    }

    /// Whether this very entry has the attribute.
    pub fn has(self, name: DwAt) -> bool {
        self.abbreviation.attributes().iter().any(|spec| spec.name() == name)
    }

    /// An attribute of this very entry.
    pub fn own(self, name: DwAt) -> Option<AttributeValue<Reader<'d>>> {
        let specs = self.abbreviation.attributes();
        let position = specs.iter().position(|spec| spec.name() == name)?;
        let mut raw = self.attributes()?;
        raw.skip_attributes(&specs[..position]).ok()?;
        Some(raw.read_attribute(specs[position]).ok()?.value())
    }

    /// This entry, then the abstract instance and the declaration that it completes.
    pub fn origins(self) -> impl Iterator<Item = Self> {
        let origin = |die: &Self| {
            let origin = die.own(gimli::DW_AT_abstract_origin);
            die.unit.follow(origin.or_else(|| die.own(gimli::DW_AT_specification))?)
        };
        iter::successors(Some(self), origin).take(MAX_ORIGINS)
    }

    /// The first of its [`origins`](Self::origins) that has the attribute.
    pub fn holder(self, name: DwAt) -> Option<Self> {
        self.origins().find(|die| die.has(name))
    }

    /// An attribute, its own or inherited, that is an unsigned number or a file index.
    pub fn number(self, name: DwAt) -> Option<u64> {
        match self.holder(name)?.own(name)? {
            AttributeValue::FileIndex(index) => Some(index),
            value => value.udata_value(),
        }
    }

    /// An attribute, its own or inherited, that is a string.
    pub fn string(self, name: DwAt) -> Option<&'d str> {
        let holder = self.holder(name)?;
        holder.unit.raw.attr_string(holder.own(name)?).ok()?.to_string().ok()
    }

    /// An attribute of this very entry that is an address.
    pub fn address(self, name: DwAt) -> Option<Address> {
        self.unit.raw.attr_address(self.own(name)?).ok()?.map(Address)
    }

    /// The entry that an attribute, its own or inherited, refers to.
    pub fn follow(self, name: DwAt) -> Option<Self> {
        let holder = self.holder(name)?;
        holder.unit.follow(holder.own(name)?)
    }

    /// Its name in the source.
    pub fn name(self) -> Option<&'d str> {
        self.string(gimli::DW_AT_name)
    }

    /// The code that it covers, in the order given. Some ranges may be empty.
    pub fn ranges(self) -> Vec<Range<Address>> {
        let raw = self.unit.raw;
        let ranges = raw.entry(self.offset).and_then(|entry| raw.die_ranges(&entry));
        let Ok(mut ranges) = ranges else { return Vec::new() };
        let ranges = iter::from_fn(|| ranges.next().ok()?);
        ranges.map(|range| Address(range.begin)..Address(range.end)).collect()
    }

    /// Where its code is entered, if it says: `DW_AT_entry_pc`, or else `DW_AT_low_pc`.
    pub fn stated_entry(self) -> Option<Address> {
        let address = |name| self.address(name);
        // DWARF 5 also allows an offset from the start of the code.
        let by_offset = || {
            let offset = self.own(gimli::DW_AT_entry_pc)?.udata_value()?;
            Some(self.ranges().first()?.start + offset)
        };
        address(gimli::DW_AT_entry_pc).or_else(by_offset).or_else(|| address(gimli::DW_AT_low_pc))
    }

    /// The function, inlined instance, type or namespace that most closely encloses this one.
    /// Only these, and variables outside functions, know their parent.
    pub fn parent(self) -> Option<Self> {
        self.unit.die(self.unit.outline().ok()?.parent(self.offset)?)
    }

    /// This entry, then each [`parent`](Self::parent) outwards.
    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        iter::successors(Some(self), |die| die.parent())
    }

    /// Its children, in order.
    pub fn children(self) -> impl Iterator<Item = Self> {
        self.descendants().filter(|&(depth, _)| depth == 1).map(|(_, die)| die)
    }

    /// Everything below it in order, with its depth: 1 for a child.
    pub fn descendants(self) -> impl Iterator<Item = (usize, Self)> {
        let mut raw = self.attributes().filter(|_| self.abbreviation.has_children());
        let mut unread = self.abbreviation.attributes();
        iter::from_fn(move || {
            let raw = raw.as_mut()?;
            loop {
                raw.skip_attributes(std::mem::take(&mut unread)).ok()?;
                let depth = usize::try_from(raw.next_depth()).ok().filter(|&depth| depth > 0)?;
                let offset = raw.next_offset();
                if let Some(abbreviation) = raw.read_abbreviation().ok()? {
                    unread = abbreviation.attributes();
                    return Some((depth, Self { unit: self.unit, offset, abbreviation }));
                }
            }
        })
    }

    /// A reader that stands at this entry's first attribute.
    fn attributes(self) -> Option<EntriesRaw<'d, Reader<'d>>> {
        let mut raw = self.unit.raw.unit.entries_raw(Some(self.offset)).ok()?;
        raw.read_abbreviation().ok()?;
        Some(raw)
    }
}
