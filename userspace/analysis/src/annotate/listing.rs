//! One function, disassembled.

use smallvec::SmallVec;

use super::targets::Surroundings;
use super::{Annotator, Error, Flow, Origin, Target};
use crate::Place;
use crate::disassembler::{Decoded, Disassembler};

/// The code of a function.
#[derive(Clone, Debug)]
pub struct Listing {
    /// Its name, as `report` has it.
    pub function: String,
    /// The short name of its object.
    pub object: String,
    /// The long one.
    pub path: String,
    /// Its first byte.
    pub start: Place,
    /// The address at which objdump shows that.
    pub address: u64,
    /// In order of address, without gaps. There is at least one.
    pub instructions: Vec<Instruction>,
    /// One for each run of instructions that come from the same line through the same calls.
    pub origins: Vec<Origin>,
}

/// One instruction, or bytes that are none.
#[derive(Clone, Debug)]
pub struct Instruction {
    /// How far into its function it is.
    pub offset: u64,
    /// What it is.
    pub bytes: SmallVec<[u8; 16]>,
    /// With its prefixes.
    pub mnemonic: String,
    /// Without the target of a direct branch.
    pub operands: String,
    /// Whether it branches.
    pub flow: Flow,
    /// The address that it has in it.
    pub target: Option<Target>,
    /// Its index among the listing's origins.
    pub origin: Option<usize>,
    /// How many of the function's jumps lead to it.
    pub jumps_here: u32,
}

/// A line of a listing that is shown with its source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line {
    /// The index of its instruction, or of the first of those that it is the source of.
    pub index: usize,
    /// Whether it is the latter.
    pub is_source: bool,
}

impl Annotator {
    /// Of the function that `place` is in.
    pub fn listing(&self, place: Place) -> Result<Listing, Error> {
        let objects = &*self.objects;
        let (id, found) = place.object.zip(objects.function(place)).ok_or(Error::NoFunction)?;
        let (function, start) = (found.name.to_owned(), Place { offset: found.start, ..place });
        let [object, path] = [objects.short_name(id), objects.long_name(id)]
            .map(|name| String::from_utf8_lossy(name).into_owned());
        let code = objects.bytes(start).map(|code| &code[..code.len().min(found.len as usize)]);
        let Some((code, arch)) = code.filter(|code| !code.is_empty()).zip(objects.arch(start))
        else {
            return Err(match objects.is_kernel(id) {
                true => Error::NoKernel(function),
                false => Error::NoCode { function, object },
            });
        };
        let Some(mut disassembler) = Disassembler::new(arch, self.syntax) else {
            return Err(Error::Foreign(function));
        };

        let around = Surroundings::of(objects, start);
        let (address, mut instructions, mut offset) = (around.address, Vec::new(), 0);
        while offset < code.len() {
            let Decoded { len, mnemonic, operands, flow, mention, .. } =
                disassembler.decode(&code[offset..], address.wrapping_add(offset as u64));
            instructions.push(Instruction {
                offset: offset as u64,
                bytes: code[offset..offset + len].into(),
                mnemonic,
                operands,
                flow,
                target: mention.map(|mention| around.target(mention, flow)),
                origin: None,
                jumps_here: 0,
            });
            offset += len;
        }
        let origins = self.sources.trace(objects, start, &mut instructions);
        let mut listing = Listing { function, object, path, start, address, instructions, origins };
        listing.link_jumps();
        Ok(listing)
    }
}

impl Listing {
    /// The index of the instruction that has the byte at `place`.
    pub fn index_of(&self, place: Place) -> Option<usize> {
        let offset = place.offset.checked_sub(self.start.offset);
        let offset = offset.filter(|&it| place.object == self.start.object && it < self.size())?;
        Some(self.instructions.partition_point(|it| it.offset <= offset) - 1)
    }

    /// Where an instruction is.
    pub fn place_of(&self, index: usize) -> Place {
        let offset = self.start.offset.wrapping_add(self.instructions[index].offset);
        Place { offset, ..self.start }
    }

    /// The address at which objdump shows it.
    pub fn address_of(&self, index: usize) -> u64 {
        self.address.wrapping_add(self.instructions[index].offset)
    }

    /// Where in the source it comes from.
    pub fn origin_of(&self, index: usize) -> Option<&Origin> {
        self.instructions[index].origin.map(|origin| &self.origins[origin])
    }

    /// How many bytes it has.
    pub fn size(&self) -> u64 {
        self.instructions.last().map_or(0, |last| last.offset + last.bytes.len() as u64)
    }

    /// Its instructions, and `with_source` a line before each run of them that has an origin.
    pub fn lines(&self, with_source: bool) -> Vec<Line> {
        let (mut lines, mut before) = (Vec::new(), None);
        for (index, &Instruction { origin, .. }) in self.instructions.iter().enumerate() {
            if with_source && std::mem::replace(&mut before, origin) != origin && origin.is_some() {
                lines.push(Line { index, is_source: true });
            }
            lines.push(Line { index, is_source: false });
        }
        lines
    }

    fn link_jumps(&mut self) {
        for from in 0..self.instructions.len() {
            let Instruction { flow, target, .. } = &self.instructions[from];
            let target = target.as_ref().filter(|it| it.is_branch && *flow == Flow::Jump);
            let to = target.and_then(|it| it.place.and_then(|place| self.index_of(place)));
            if let Some((to, target)) = to.zip(self.instructions[from].target.as_mut()) {
                target.index = Some(to);
                self.instructions[to].jumps_here += 1;
            }
        }
    }
}
