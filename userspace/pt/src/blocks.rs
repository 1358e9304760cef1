//! The traced code as a graph of basic blocks, which grows as the trace reaches them.
//!
//! A block is decoded once, and kept under its place in its file. A [`Node`] is that block at an
//! address of the present process, linked to those that may follow. So a branch costs an index,
//! and a switch to another process costs only the links.

use std::ops::Index;

use foldhash::HashMap;

use crate::instruction::Way;
use crate::numbering::Numbering;
use crate::{Code, Fault, Flags, Host, Mode, instructions};

/// A block ends after this many instructions, so that its counts fit.
const MAX_INSTRUCTIONS: usize = 1000;
/// The nodes are dropped between pieces once their index has this many bytes. Only damage or
/// missing code leads to so many addresses.
const MAX_INDEX: usize = 64 << 20;

/// Which node one is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Id(u32);

/// Instructions of which only the last may branch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Block {
    /// `None` until it has been decoded.
    pub(crate) way: Option<Way>,
    pub(crate) flags: Flags,
    pub(crate) instructions: u16,
    /// How far from its start the last is, and how many bytes that has.
    last: u16,
    pub(crate) len: u8,
}

/// A block at an address.
#[derive(Clone, Copy, Debug)]
#[repr(align(32))]
pub(crate) struct Node {
    pub(crate) start: u64,
    /// What follows if its branch is not taken, and if it is. For an indirect one, the last time.
    pub(crate) next: [Id; 2],
    pub(crate) block: Block,
    /// `None` in a virtual machine, whose code the host does not have.
    pub(crate) mode: Option<Mode>,
}

/// What tells a mapping's code from any other.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Text {
    key: (u64, u64),
    len: usize,
}

#[derive(Default)]
pub(crate) struct Blocks {
    nodes: Vec<Node>,
    ids: Numbering<Option<Mode>>,
    /// The mappings that the nodes were read from, by their addresses.
    mapped: HashMap<u64, Text>,
    /// Each block, with how far from its start its target is, and its number by its offset.
    decoded: Vec<Option<(Block, u64)>>,
    places: Numbering<(Text, Mode)>,
}

impl Id {
    /// Where it is among the [nodes](Blocks::nodes).
    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

impl Node {
    /// The address of its last instruction.
    #[inline]
    pub(crate) fn last(&self) -> u64 {
        self.start.wrapping_add(self.block.last.into())
    }
}

impl Index<Id> for Blocks {
    type Output = Node;

    #[inline]
    fn index(&self, id: Id) -> &Node {
        &self.nodes[id.index()]
    }
}

impl Blocks {
    #[inline]
    pub(crate) fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The node at `start`, which may be yet to be decoded.
    pub(crate) fn at(&mut self, start: u64, mode: Option<Mode>) -> Id {
        let id = Id(self.ids.number(mode, start) as u32);
        if id.index() == self.nodes.len() {
            let flags = Flags::empty();
            let block = Block { way: None, flags, instructions: 0, last: 0, len: 0 };
            self.nodes.push(Node { start, next: [id; 2], block, mode });
        }
        id
    }

    /// The same for the target of the indirect branch of `from`, which is often its last one.
    #[inline]
    pub(crate) fn target(&mut self, from: Id, start: u64, mode: Option<Mode>) -> Id {
        let last = self[from].next[1];
        if (self[last].start, self[last].mode) == (start, mode) {
            return last;
        }
        let target = self.at(start, mode);
        self.nodes[from.index()].next[1] = target;
        target
    }

    /// Gives a node its block and its links.
    #[cold]
    pub(crate) fn decode(&mut self, id: Id, host: &mut impl Host) -> Result<(), Fault> {
        let (code, offset, mode) = self.code(id, host).ok_or(Fault::NoCode)?;
        let (Node { start, .. }, text) = (self[id], Text::of(&code));
        let number = self.places.number((text, mode), offset as u64);
        if number == self.decoded.len() {
            self.decoded.push(Block::decode(&code.bytes[offset..], start, mode));
        }
        let (block, distance) = self.decoded[number].ok_or(Fault::NoCode)?;
        self.mapped.insert(code.start, text);
        let end = start.wrapping_add(u64::from(block.last) + u64::from(block.len));
        let mut link = |is_known, to| if is_known { self.at(to, Some(mode)) } else { id };
        let way = block.way.unwrap_or(Way::Straight);
        let next = [
            link(!matches!(way, Way::Jump | Way::Indirect | Way::Return), end),
            link(
                matches!(way, Way::Conditional | Way::Jump | Way::Call),
                start.wrapping_add(distance),
            ),
        ];
        self.nodes[id.index()] = Node { start, next, block, mode: Some(mode) };
        Ok(())
    }

    /// How many instructions of a node are before `address`, if one of them is there.
    pub(crate) fn count_to(&self, id: Id, address: u64, host: &mut impl Host) -> Option<u64> {
        let node = &self[id];
        (node.start..=node.last()).contains(&address).then_some(())?;
        let (code, offset, mode) = self.code(id, host)?;
        let all = instructions(&code.bytes[offset..], node.start, mode);
        let count = all.take(node.block.instructions.into()).position(|it| it.address == address);
        count.map(|count| count as u64)
    }

    /// Drops the nodes unless their code is still mapped. Those that are `held` get new ids.
    #[cold]
    pub(crate) fn review<'a>(
        &mut self,
        host: &mut impl Host,
        held: impl Iterator<Item = &'a mut Id>,
    ) {
        let is_mapped = |(&start, text): (&u64, &Text)| {
            host.code(start).is_some_and(|code| code.start == start && Text::of(&code) == *text)
        };
        if self.ids.size() < MAX_INDEX && self.mapped.iter().all(is_mapped) {
            return;
        }
        let held = Vec::from_iter(held.map(|id| (self[*id], id)));
        self.nodes.clear();
        self.ids = Numbering::default();
        self.mapped.clear();
        for (node, id) in held {
            *id = self.at(node.start, node.mode);
        }
    }

    /// The mapping that has a node, and where in it that is.
    fn code<'h>(&self, id: Id, host: &'h mut impl Host) -> Option<(Code<'h>, usize, Mode)> {
        let (mode, code) = (self[id].mode?, host.code(self[id].start)?);
        let offset = usize::try_from(self[id].start.checked_sub(code.start)?).ok()?;
        (offset < code.bytes.len()).then_some((code, offset, mode))
    }
}

impl Text {
    fn of(code: &Code<'_>) -> Self {
        Self { key: code.key, len: code.bytes.len() }
    }
}

impl Block {
    /// The one that `bytes` begin with, and how far from its `start` its target is.
    fn decode(bytes: &[u8], start: u64, mode: Mode) -> Option<(Self, u64)> {
        let mut found = None;
        for (it, instructions) in instructions(bytes, start, mode).take(MAX_INSTRUCTIONS).zip(1..) {
            let (way, last) = (Some(it.way), it.address.wrapping_sub(start) as u16);
            let block = Self { way, flags: it.flags, instructions, last, len: it.len };
            found = Some((block, it.target.wrapping_sub(start)));
            if it.way != Way::Straight {
                break;
            }
        }
        found
    }
}
