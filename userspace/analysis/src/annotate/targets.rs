//! The names of the addresses that instructions have in them.

use std::fmt;

use adit_symbols::{Address, Binding, Image};

use super::Flow;
use crate::disassembler::Mention;
use crate::{Objects, Place};

/// Where an instruction leads, or what data it is about.
#[derive(Clone, Debug)]
pub struct Target {
    /// As objdump shows it. For a branch through a slot that the loader fills, that of the slot.
    pub address: u64,
    /// Whether it is the operand of a direct branch.
    pub is_branch: bool,
    /// The name of what it is in, and how far into that it is.
    pub symbol: Option<(String, u64)>,
    /// The code that the instruction leads to, if that is known.
    pub place: Option<Place>,
    /// The index of that, if it is a jump within its function.
    pub index: Option<usize>,
}

/// The object of a function, as its instructions see it.
pub(super) struct Surroundings<'a> {
    objects: &'a Objects,
    image: Option<&'a Image>,
    start: Place,
    /// That of `start`.
    pub(super) address: u64,
}

impl<'a> Surroundings<'a> {
    pub(super) fn of(objects: &'a Objects, start: Place) -> Self {
        let (image, address) = objects.code(start).unzip();
        Self { objects, image, start, address: address.map_or(start.offset, |it| it.0) }
    }

    pub(super) fn target(&self, mention: Mention, flow: Flow) -> Target {
        let (Mention::Branch(address) | Mention::Data(address)) = mention;
        let is_branch = mention == Mention::Branch(address);
        let image = self.image.filter(|_| !is_branch && flow != Flow::Next);
        let (symbol, place) = match image.and_then(|it| Some((it, it.binding(Address(address))?))) {
            Some((image, Binding::Name(name))) => {
                (Some((image.shown_name(name) + "@got", 0)), None)
            }
            Some((_, Binding::Own(at))) => (self.symbol(at.0), self.place(at.0)),
            Some((_, Binding::Chosen(at))) => {
                (self.symbol(at.0).map(|it| (it.0 + "@got", 0)), None)
            }
            None => (self.symbol(address), self.place(address).filter(|_| is_branch)),
        };
        Target { address, is_branch, symbol, place, index: None }
    }

    fn symbol(&self, address: u64) -> Option<(String, u64)> {
        let (symbol, at) = match self.image {
            Some(image) => (image.symbol(Address(address))?, address),
            None => {
                self.place(address).and_then(|it| Some((self.objects.function(it)?, it.offset)))?
            }
        };
        Some((symbol.name.to_owned(), at.wrapping_sub(symbol.start)))
    }

    fn place(&self, address: u64) -> Option<Place> {
        // The places of a program are offsets in its file. The kernel's are addresses.
        let offset = match self.objects.image(self.start.object?) {
            Some(image) => image.binary().file_offset(Address(address))?.0,
            None => self.start.offset.wrapping_add(address.wrapping_sub(self.address)),
        };
        Some(Place { offset, ..self.start })
    }
}

/// `work`, `work+0x20`, or without a name `0x11d0`
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.symbol {
            Some((name, 0)) => f.write_str(name),
            Some((name, offset)) => write!(f, "{name}+{offset:#x}"),
            None => write!(f, "{:#x}", self.address),
        }
    }
}
