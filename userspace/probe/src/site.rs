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
    /// How it gets run.
    pub cost: Cost,
    /// Why the trap is at the nominal address. `None` if it moved.
    pub unmoved: Option<String>,
}

/// How a trapped instruction gets run, which is most of the cost of a hit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cost {
    /// By the kernel, at once.
    Emulated,
    /// Not at all: it is a no-op of this many bytes, and the plan steps over it.
    SteppedOver {
        /// Its length.
        len: u8,
    },
    /// Out of line, with a second trap to follow it.
    SingleStepped,
}

impl Site {
    /// The nominal address in the process whose instruction pointer was `ip` at the trap.
    pub fn loaded_address(&self, ip: u64) -> u64 {
        // As in plans, the mask hides that another probe may have stepped the thread on.
        let bias = ip.wrapping_sub(self.placement.trap.0) & !0xfff;
        bias.wrapping_add(self.nominal.0)
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Placement { trap, instruction, cost, unmoved } = &self.placement;
        let cost = match cost {
            Cost::Emulated => "emulated",
            Cost::SteppedOver { .. } => "stepped over",
            Cost::SingleStepped => "single-stepped",
        };
        write!(f, "{} at {}, ", self.description, self.nominal)?;
        match unmoved {
            None => write!(f, "moved to {trap} ({instruction}, {cost})"),
            Some(reason) => write!(f, "not moved: {reason} ({instruction}, {cost})"),
        }
    }
}
