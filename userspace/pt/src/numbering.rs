//! A map from the addresses of blocks, in which neighbours stay neighbours.
//!
//! Code that is reached for the first time is nearly always beside code that has just been. A hash
//! of the whole address would make each of those a miss of the cache.

use std::hash::Hash;

use foldhash::HashMap;

const PAGE: u64 = 4096;
/// How many bytes share a chain. Few blocks start in so few.
const LINE: u64 = 16;
const END: u32 = u32::MAX;

/// Numbers the addresses that it is given, from 0. The same address in another space is another.
pub(crate) struct Numbering<Space> {
    /// For each line of each page, the first entry of its chain.
    pages: HashMap<(Space, u64), Box<[u32; (PAGE / LINE) as usize]>>,
    /// Where in its line each is, and the next of its chain.
    entries: Vec<(u8, u32)>,
}

impl<Space> Default for Numbering<Space> {
    fn default() -> Self {
        Self { pages: HashMap::default(), entries: Vec::new() }
    }
}

impl<Space: Hash + Eq> Numbering<Space> {
    /// That of `address`. One that is new gets the count of those before it.
    #[inline]
    pub(crate) fn number(&mut self, space: Space, address: u64) -> usize {
        let page = self.pages.entry((space, address / PAGE)).or_insert_with(|| Box::new([END; _]));
        let (first, place) = (&mut page[(address % PAGE / LINE) as usize], (address % LINE) as u8);
        let mut at = *first;
        while let Some(&(its_place, next)) = self.entries.get(at as usize) {
            if its_place == place {
                return at as usize;
            }
            at = next;
        }
        self.entries.push((place, *first));
        *first = self.entries.len() as u32 - 1;
        self.entries.len() - 1
    }

    /// How many bytes it has.
    pub(crate) fn size(&self) -> usize {
        self.pages.len() * (PAGE / LINE) as usize * size_of::<u32>() + size_of_val(&*self.entries)
    }
}
