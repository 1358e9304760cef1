//! What resolving probes gives: the sites, their plans, and the traps to set.

use std::fmt;
use std::sync::Arc;

use adit_abi::Insn;
use adit_symbols::{Address, Binary, FileOffset};
use adit_value::{Layout, Name};

/// All that is needed to trace some probes, and to read their hits.
pub struct Resolved {
    /// Every plan, back to back.
    pub plans: Vec<Insn>,
    /// The sites. A record's `site` is an index here.
    pub sites: Vec<Site>,
    /// The traps to set in each binary that has any.
    pub traps: Vec<Traps>,
}

/// The traps in one binary.
#[derive(Clone)]
pub struct Traps {
    /// The binary.
    pub binary: Arc<Binary>,
    /// Each trap, and where its plan starts.
    pub at: Vec<(FileOffset, u32)>,
}

/// One place where a probe fires.
#[derive(Debug)]
pub struct Site {
    /// The index of its probe.
    pub probe: usize,
    /// What its events are called: as its probe is, or as the function that a pattern matched.
    pub event: Name,
    /// The address that the probe means, which is the one that events report.
    pub nominal: Address,
    /// The same for people: the binary, and the function and offset.
    pub description: String,
    /// Where the trap is.
    pub placement: Placement,
    /// The key and layout of each value, in the order of the record's fields.
    pub values: Vec<(Name, Layout)>,
}

/// Where a site's trap is, and why.
#[derive(Debug)]
pub struct Placement {
    /// The trapped instruction's address.
    pub trap: Address,
    /// Its mnemonic.
    pub instruction: String,
    /// Whether the kernel emulates it. Single-stepping it instead is most of the cost of a hit.
    pub emulated: bool,
    /// Why the trap is at the nominal address. `None` if it moved.
    pub unmoved: Option<String>,
}

impl Site {
    /// The nominal address in the process whose instruction pointer was `ip` at the trap.
    pub fn loaded_address(&self, ip: u64) -> u64 {
        ip.wrapping_add(self.nominal - self.placement.trap)
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Placement { trap, instruction, emulated, unmoved } = &self.placement;
        let cost = if *emulated { "emulated" } else { "single-stepped" };
        write!(f, "{} at {}, ", self.description, self.nominal)?;
        match unmoved {
            None => write!(f, "moved to {trap} ({instruction}, {cost})"),
            Some(reason) => write!(f, "not moved: {reason} ({instruction}, {cost})"),
        }
    }
}
