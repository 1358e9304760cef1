//! Passes over a unit's abbreviations without building gimli's table of them, which takes longer
//! than all else that a search asks of each unit.

use gimli::{DwAt, DwForm, Reader as _, Section, UnitHeader};

use crate::Reader;

/// What is left of one unit's table.
pub(super) struct Abbreviations<'d>(Reader<'d>);

impl<'d> Abbreviations<'d> {
    pub(super) fn of(
        header: &UnitHeader<Reader<'d>>,
        dwarf: &gimli::Dwarf<Reader<'d>>,
    ) -> gimli::Result<Self> {
        let mut table = *dwarf.debug_abbrev.reader();
        table.skip(header.debug_abbrev_offset().0).map(|()| Self(table))
    }

    /// A table with only the one that the unit's first entry has.
    pub(super) fn of_root(
        mut self,
        header: &UnitHeader<Reader<'d>>,
    ) -> gimli::Result<gimli::Abbreviations> {
        let wanted = header.range_from(header.root_offset()..)?.read_uleb128()?;
        loop {
            let mut own = self.0;
            if self.next(|_, _| {})?.is_none_or(|code| code == wanted) {
                own.truncate(own.len() - self.0.len())?;
                return gimli::DebugAbbrev::from(own).abbreviations(gimli::DebugAbbrevOffset(0));
            }
        }
    }

    /// Whether every name is an index into `.debug_str_offsets`, as in clang's DWARF 5.
    pub(super) fn index_names(mut self) -> gimli::Result<bool> {
        use gimli::{DW_FORM_GNU_str_index, DW_FORM_strx, DW_FORM_strx1, DW_FORM_strx4};
        let is_index = |form| {
            [DW_FORM_strx, DW_FORM_GNU_str_index].contains(&form)
                || (DW_FORM_strx1..=DW_FORM_strx4).contains(&form)
        };
        let mut all = true;
        while all
            && self.next(|name, form| all &= name != gimli::DW_AT_name || is_index(form))?.is_some()
        {
        }
        Ok(all)
    }

    /// Gives `each` the attributes of the next, and returns its code.
    fn next(&mut self, mut each: impl FnMut(DwAt, DwForm)) -> gimli::Result<Option<u64>> {
        let table = &mut self.0;
        let code @ 1.. = table.read_uleb128()? else { return Ok(None) };
        let _tag_and_children = (table.read_uleb128()?, table.read_u8()?);
        loop {
            let (name, form) = (DwAt(table.read_uleb128_u16()?), DwForm(table.read_uleb128_u16()?));
            if name == gimli::DW_AT_null {
                return Ok(Some(code));
            } else if form == gimli::DW_FORM_implicit_const {
                table.skip_leb128()?;
            }
            each(name, form);
        }
    }
}
