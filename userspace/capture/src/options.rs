//! What must be known before the eBPF program is loaded.

use adit_abi::MAX_STACK;

use crate::overhead::Meter;
use crate::room::Room;
use crate::{Error, MaxOverhead, Target};

/// More than any record takes, apart from a user stack.
const MAX_RECORD: usize = 8 << 10;

/// How to set an [`Engine`](crate::Engine) up.
#[derive(Clone, Copy, Debug)]
pub struct EngineOptions {
    /// How many bytes of records may wait to be read, in all. Rounded up to a power of two.
    pub buffer: u64,
    /// Whether the program logs each hit, at the `debug` level.
    pub log: bool,
    /// Whether hits come with their stacks.
    pub stacks: bool,
    /// Of the hits that pass the filter, only one in this many counts.
    pub sample: Option<u32>,
    /// Of those, only this many in each second.
    pub rate: Option<u32>,
    /// What the plans are expected to need. The program loads while probes are still being
    /// resolved, and loads again in the rare run that needs more.
    pub(crate) room: Room,
    /// Whether any probe is expected outside the kernel. Its program is then loaded ahead.
    pub(crate) uprobes: bool,
    pub(crate) cgroup: Option<u64>,
    pub(crate) system_wide: bool,
    /// The limit, and how many probes share it.
    pub(crate) overhead: Option<(MaxOverhead, usize)>,
}

impl EngineOptions {
    /// A quarter of a million small records: a tenth of a second of one thread's fastest.
    const DEFAULT_BUFFER: u64 = 16 << 20;
    /// The same with stacks, which take a few kilobytes each.
    pub const STACKS_BUFFER: u64 = 64 << 20;
    /// The most that `buffer` may be.
    pub const MAX_BUFFER: u64 = 1 << 30;

    /// How many words the keys of cells take. Cells replace records, unless each hit has to be unwound.
    pub(crate) fn key_words(&self) -> Option<u32> {
        self.room.key_words.filter(|_| !self.stacks)
    }

    pub(crate) fn longest_record(&self) -> usize {
        MAX_RECORD + if self.stacks { MAX_STACK } else { 0 }
    }

    /// The defaults for tracing `target`.
    pub fn new(target: &Target) -> Self {
        Self {
            buffer: Self::DEFAULT_BUFFER,
            log: false,
            uprobes: true,
            cgroup: target.cgroup(),
            system_wide: target.is_system_wide(),
            stacks: false,
            sample: None,
            rate: None,
            room: Room::expected(false, false),
            overhead: None,
        }
    }

    /// Has the run detach those of its `probes` that keep it past `limit`.
    pub fn limit_overhead(&mut self, limit: MaxOverhead, probes: usize) -> Result<(), Error> {
        if probes > Meter::MAX_PROBES {
            return Err(Error::Target(format!(
                "the overhead of more than {} probes cannot be watched\n  name them with a glob, or give --max-overhead off",
                Meter::MAX_PROBES
            )));
        }
        self.overhead = Some((limit, probes));
        Ok(())
    }
}
