//! The entries of a unit that can be looked up: what they are called, and what they complete.

use gimli::{DwTag, UnitOffset};

use super::{DieId, Unit};

pub(super) struct Outline<'d> {
    /// In order of offset.
    nodes: Vec<Node<'d>>,
}

pub(super) struct Node<'d> {
    pub(super) offset: UnitOffset,
    pub(super) tag: DwTag,
    /// Its own name, or nothing.
    pub(super) name: &'d [u8],
    /// Its abstract origin or specification.
    pub(super) origin: Option<DieId>,
    has_code: bool,
    parent: Option<UnitOffset>,
}

/// A node whose children are being read.
struct Open {
    depth: isize,
    offset: UnitOffset,
    is_function: bool,
}

impl<'d> Outline<'d> {
    pub(super) fn read(unit: Unit<'d>) -> gimli::Result<Self> {
        let mut raw = unit.raw.entries_raw(None)?;
        let (mut nodes, mut open) = (Vec::new(), Vec::<Open>::new());
        while !raw.is_empty() {
            let (depth, offset) = (raw.next_depth(), raw.next_offset());
            let Some(abbreviation) = raw.read_abbreviation()? else {
                open.pop_if(|node| node.depth >= raw.next_depth());
                continue;
            };
            let (tag, parent) = (abbreviation.tag(), open.last());
            let is_function =
                matches!(tag, gimli::DW_TAG_subprogram | gimli::DW_TAG_inlined_subroutine);
            let is_global = tag == gimli::DW_TAG_variable && !parent.is_some_and(|p| p.is_function);
            if !(is_function || is_global || names_a_scope_or_constant(tag)) {
                raw.skip_attributes(abbreviation.attributes())?;
                continue;
            }

            let parent = parent.map(|parent| parent.offset);
            let mut node = Node { offset, tag, name: &[], origin: None, has_code: false, parent };
            for &spec in abbreviation.attributes() {
                match spec.name() {
                    gimli::DW_AT_name => {
                        let name = unit.raw.attr_string(raw.read_attribute(spec)?.raw_value());
                        node.name = name.map_or(&[], |name| name.slice());
                    }
                    gimli::DW_AT_abstract_origin | gimli::DW_AT_specification => {
                        node.origin = unit.target(raw.read_attribute(spec)?.raw_value());
                    }
                    name => {
                        node.has_code |= matches!(name, gimli::DW_AT_low_pc | gimli::DW_AT_ranges);
                        raw.skip_attributes(&[spec])?;
                    }
                }
            }
            nodes.push(node);
            if abbreviation.has_children() {
                open.push(Open { depth, offset, is_function });
            }
        }
        Ok(Self { nodes })
    }

    pub(super) fn nodes(&self) -> &[Node<'d>] {
        &self.nodes
    }

    pub(super) fn named(&self, name: &[u8]) -> impl Iterator<Item = &Node<'d>> {
        // An instance of a generic has its arguments in its name.
        self.nodes.iter().filter(move |node| match node.name.strip_prefix(name) {
            Some([b'<', ..]) => node.tag == gimli::DW_TAG_subprogram && name != b"operator<",
            rest => rest == Some(b""),
        })
    }

    /// The functions that have code of their own.
    pub(super) fn functions(&self) -> impl Iterator<Item = UnitOffset> {
        let functions = self.nodes.iter().filter(|node| node.tag == gimli::DW_TAG_subprogram);
        functions.filter(|node| node.has_code).map(|node| node.offset)
    }

    pub(super) fn parent(&self, offset: UnitOffset) -> Option<UnitOffset> {
        self.nodes[self.nodes.binary_search_by_key(&offset, |node| node.offset).ok()?].parent
    }
}

fn names_a_scope_or_constant(tag: DwTag) -> bool {
    matches!(
        tag,
        gimli::DW_TAG_namespace
            | gimli::DW_TAG_structure_type
            | gimli::DW_TAG_class_type
            | gimli::DW_TAG_union_type
            | gimli::DW_TAG_enumeration_type
            | gimli::DW_TAG_enumerator
    )
}
