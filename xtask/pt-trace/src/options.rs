//! How a run is traced.

use clap::{Parser, ValueEnum, value_parser};

/// The defaults are those of `perf record -e intel_pt//u`, but with a trace for each thread.
///
/// Each period is a number of instructions, and is the mean of random ones.
#[derive(Clone, Debug, Parser)]
#[command(about = None, long_about = None)]
#[group(skip)]
pub struct Options {
    /// Seed of all that is random: times, interrupts, CPUs
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
    /// Keep a trace for each of N CPUs, with context switches, instead of for each thread
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1024))]
    pub cpus: Option<u32>,
    /// Record switches as root's perf does, with the other thread in each
    #[arg(long, requires = "cpus")]
    pub cpu_wide: bool,
    /// The finest timing packets
    #[arg(long, value_enum, default_value_t = Timing::Mtc)]
    pub timing: Timing,
    /// Leave the time out of the sideband, as `perf record --per-thread` does
    #[arg(long, conflicts_with = "cpus")]
    pub timeless: bool,
    /// Give every return a TIP packet
    #[arg(long)]
    pub noretcomp: bool,
    /// Put a PSB after every 2^(N+11) bytes
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u8).range(..16))]
    pub psb_period: u8,
    /// Hold TIP packets back until the TNT packet before them is full
    #[arg(long)]
    pub deferred_tips: bool,
    /// Use TNT packets of up to 47 branches
    #[arg(long)]
    pub long_tnts: bool,
    /// Interrupt the program this often
    #[arg(long, value_name = "PERIOD")]
    pub interrupts: Option<u64>,
    /// Take the program off its CPU this often, to go on at any other
    #[arg(long, value_name = "PERIOD", default_value_t = 2_000_000)]
    pub preemptions: u64,
    /// Lose packets this often
    #[arg(long, value_name = "PERIOD")]
    pub overflows: Option<u64>,
    /// Keep only snapshots, taken this often and at the end. Every fourth lacks a PSB
    #[arg(long, value_name = "PERIOD")]
    pub snapshots: Option<u64>,
    /// Keep only what is in samples of `cycles`, taken this often
    #[arg(long, value_name = "PERIOD")]
    pub aux_samples: Option<u64>,
    /// The size of a snapshot or sample
    #[arg(long, value_name = "BYTES", default_value_t = 32768)]
    #[arg(value_parser = value_parser!(u16).range(8..=61440))]
    pub window: u16,
    /// Write BTS records instead of PT packets
    #[arg(long, conflicts_with_all = ["cpus", "overflows", "snapshots", "aux_samples"])]
    pub bts: bool,
    /// Replay the run N times, as new processes
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub repeat: usize,
}

/// Each has the packets of the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Timing {
    /// Only CBR
    None,
    /// TSC
    Tsc,
    /// TMA and MTC
    Mtc,
    /// CYC
    Cyc,
}

impl Options {
    /// From flags that are separated by spaces.
    pub fn parse(flags: &str) -> Result<Self, clap::Error> {
        Self::try_parse_from(["pt-trace"].into_iter().chain(flags.split_whitespace()))
    }

    /// Whether all of each ring is kept.
    pub(crate) fn is_full(&self) -> bool {
        self.snapshots.is_none() && self.aux_samples.is_none()
    }
}
