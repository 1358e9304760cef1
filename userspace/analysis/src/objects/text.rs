//! The instructions of objects, as they ran.

use adit_symbols::{Address, Arch, Binary};

use super::{Contents, Kind, ObjectId, Objects, Place, Source};

impl Objects {
    /// The code from `place` on, if the very file or a copy of the kernel's memory is at hand.
    pub fn bytes(&self, place: Place) -> Option<&[u8]> {
        let copied = self.kernel_address(place).and_then(|address| {
            let (start, bytes) = self.kernel_memory(address)?;
            Some((bytes, (address - start) as usize))
        });
        copied.or_else(|| self.text(place)).map(|(bytes, at)| &bytes[at..])
    }

    /// The instruction set of those bytes.
    pub(crate) fn arch(&self, place: Place) -> Option<Arch> {
        let core = || match &self.source {
            Source::Recorded(origin) => origin.core(),
            Source::Live(_) => None,
        };
        self.code(place).map(|(image, _)| image.binary()).or_else(core).map(Binary::arch)
    }

    /// Whether it is the kernel's image, and not a module or a program.
    pub(crate) fn is_kernel(&self, id: ObjectId) -> bool {
        self.get(id).is_some_and(|object| matches!(object.kind, Kind::Kernel(..)))
    }

    /// The segment of a file that has `place`, and where in it that is. A module's file does not
    /// count, since it does not say where its calls go.
    pub(crate) fn text(&self, place: Place) -> Option<(&[u8], usize)> {
        self.get(place.object?).filter(|object| !matches!(object.kind, Kind::Module(..)))?;
        let (image, address) = self.code(place)?;
        let (start, bytes) = segment(image.binary(), address)?;
        Some((bytes, (address - start) as usize))
    }

    /// The part of the recording's copy of the kernel's memory that has `address`, and its start.
    pub(crate) fn kernel_memory(&self, address: u64) -> Option<(u64, &[u8])> {
        let Source::Recorded(origin) = &self.source else { return None };
        segment(origin.core()?, Address(address)).map(|(start, bytes)| (start.0, bytes))
    }

    /// Where the kernel's `image` had a function that a context switch is known by.
    pub(crate) fn landmark(&self, image: ObjectId, name: &str) -> Option<u64> {
        let (address, shift) = match self.contents(image)? {
            Contents::Kernel { image, shift } => (image.binary().label(name.as_bytes())?.0, shift),
            Contents::Kallsyms { table, shift, .. } => (table.mark(name.as_bytes())?, shift),
            _ => return None,
        };
        Some(address.wrapping_sub(*shift))
    }

    fn kernel_address(&self, Place { object, offset }: Place) -> Option<u64> {
        match (&self.get(object?)?.kind, self.contents(object?)) {
            (Kind::Kernel(..), _) => Some(offset),
            (_, Some(Contents::Kallsyms { shift, .. })) => Some(offset.wrapping_add(*shift)),
            _ => None,
        }
    }
}

fn segment(binary: &Binary, address: Address) -> Option<(Address, &[u8])> {
    binary.code().find(|(start, bytes)| address.0.wrapping_sub(start.0) < bytes.len() as u64)
}
