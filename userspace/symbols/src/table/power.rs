//! What is peculiar to ppc64: its stubs lie among its functions, and under the first ABI a
//! function's symbol is that of a descriptor.

use std::ops::Range;

use gimli::Endianity;

use crate::{Address, Arch, Binary};

const MTCTR_R12: u32 = 0x7d89_03a6;
const BCTR: u32 = 0x4e80_0420;
const BNECTR: u32 = 0x4ce2_0420;
/// `std r2,24(r1)`, and under the first ABI `std r2,40(r1)`
const SAVE_TOC: [u32; 2] = [0xf841_0018, 0xf841_0028];
/// How far into `.got` r2 points.
const TOC_BIAS: u64 = 0x8000;
/// How many instructions a stub can have from its `mtctr` to its branch.
const MAX_TAIL: usize = 7;

pub(super) struct Stub {
    pub(super) code: Range<Address>,
    pub(super) slot: Address,
}

impl Binary {
    /// Where the code of a function is, if `address` is that of its descriptor.
    pub(super) fn described_code(&self, address: u64) -> Option<u64> {
        (self.arch() == Arch::Ppc64be && self.is_in_section(Address(address), ".opd"))
            .then(|| self.bytes_from(Address(address))?.first_chunk().copied())?
            .map(u64::from_be_bytes)
    }
}

/// The function that GNU ld's `0000001e.plt_call.puts@@GLIBC_2.17` or lld's `__plt_puts` leads to.
pub(super) fn labelled(label: &str) -> Option<&str> {
    let name = label.split_once(".plt_call.").map(|(_, name)| name);
    let name = name.or(label.strip_prefix("__plt_pcrel_")).or(label.strip_prefix("__plt_"))?;
    name.split('@').next()
}

/// All code that loads r12 from a slot and goes there. Other architectures have none.
pub(super) fn stubs(binary: &Binary) -> Vec<Stub> {
    let (elf, mut all) = (binary.elf(), Vec::new());
    let toc = elf.section(".got").map_or(Address(0), |got| got.addresses.start + TOC_BIAS);
    let is_power = matches!(binary.arch(), Arch::Ppc64le | Arch::Ppc64be);
    for (start, code) in binary.code().filter(|_| is_power) {
        let word =
            |index: usize| code.get(4 * index..4 * index + 4).map(|it| elf.endian.read_u32(it));
        let address = |index: usize| start + 4 * index as u64;
        let stub = |mtctr: usize| {
            let before = |count: usize| word(mtctr.checked_sub(count)?);
            let (slot, len) = load(before(2), before(1)?, toc, address(mtctr))?;
            let saves = before(len + 1).is_some_and(|word| SAVE_TOC.contains(&word));
            let end = (mtctr..mtctr + MAX_TAIL).find_map(|index| match word(index)? {
                BCTR => Some(index + 1),
                // A branch to the loader follows.
                BNECTR => Some(index + 2),
                _ => None,
            })?;
            Some(Stub { code: address(mtctr - len - usize::from(saves))..address(end), slot })
        };
        all.extend((0..code.len() / 4).filter(|&at| word(at) == Some(MTCTR_R12)).filter_map(stub));
    }
    all
}

/// The slot that the two words before `end` load r12 from, and how many of them that takes.
fn load(first: Option<u32>, second: u32, toc: Address, end: Address) -> Option<(Address, usize)> {
    let low = |word: u32| i64::from(word as i16).cast_unsigned();
    match (first.map(|word| word >> 16), second >> 16) {
        // ld r12,low(r2)
        (_, 0xe982) => Some((toc + low(second), 1)),
        // addis r12,r2,high; ld r12,low(r12), or by way of r11
        (Some(0x3d82), 0xe98c) | (Some(0x3d62), 0xe98b) => {
            Some((toc + (low(first?) << 16) + low(second), 2))
        }
        // pld r12,distance, which has 34 bits
        (Some(0x0410..=0x0413), 0xe580) => {
            let distance = (i64::from(first?) << 46 >> 30) | i64::from(second & 0xffff);
            Some((end + (distance - 8).cast_unsigned(), 2))
        }
        _ => None,
    }
}
