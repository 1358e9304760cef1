//! MiniDebugInfo: the function symbols of a stripped binary, as an xz-compressed ELF file inside it.

use std::error::Error;
use std::io::Read;

use lzma_rust2::XzReader;
use memmap2::MmapMut;

use crate::elf::{Elf, MAX_EXPANSION};

const SECTION: &str = ".gnu_debugdata";

pub(super) fn unpack(binary: &Elf) -> Option<Elf> {
    binary.section(SECTION)?;
    let path = binary.path.display();
    expand(binary).inspect_err(|cause| log::warn!("ignoring {SECTION} of {path}: {cause}")).ok()
}

fn expand(binary: &Elf) -> Result<Elf, Box<dyn Error>> {
    let (packed, mut bytes) = (binary.data(SECTION)?, Vec::new());
    let limit = MAX_EXPANSION.saturating_mul(packed.len() as u64);
    XzReader::new(packed, false).take(limit).read_to_end(&mut bytes)?;
    let mut memory = MmapMut::map_anon(bytes.len())?;
    memory.copy_from_slice(&bytes);
    Ok(Elf::parse(memory.make_read_only()?, SECTION.into())?)
}
