//! The command line of `record`.

use std::ffi::OsString;
use std::path::PathBuf;

use adit_capture::record::{Snapshots, Trigger};
use clap::value_parser;

use super::values::{Registers, clock, registers, ring_sizes, sample_size, snapshots, trigger};
use crate::quantities::size;
use crate::running::events::EventFlags;
use crate::running::objects::ObjectFlags;
use crate::running::probes::ProbeFlags;
use crate::running::sampling::BasicFlags;
use crate::running::subject::TaskFlags;

const HELP: &str = "\
With -p, -t, -a or -C, a COMMAND only says how long to record. With no target at all, -a is meant.

Examples:
  adit record -g -- ./orders && adit report
  adit record -p 812 -e 'handle req->id qty' -e sched:sched_switch -e cpu-clock -g
  adit record -a -F 99 -g -- sleep 10
  adit record -e intel_pt//u --filter 'filter main @ ./orders' -- ./orders
  adit record -e mine.bpf.o -o - -- ./orders | adit script";

const LACKING: &[&str] = &[
    "-n --no-samples",
    "-r --realtime",
    "-s --stat",
    "-u --uid",
    "--affinity",
    "--aio",
    "--control",
    "--debuginfod",
    "--kcore",
    "--latency",
    "--mmap-flush",
    "--num-thread-synthesize",
    "--off-cpu",
    "--off-cpu-thresh",
    "--overwrite",
    "--proc-map-timeout",
    "--setup-filter",
    "--switch-output-event",
    "--synth",
    "--tail-synthesize",
    "--threads",
];

#[derive(clap::Args)]
#[command(args = crate::lacking::flags(LACKING), after_help = HELP)]
pub(crate) struct Args {
    #[command(flatten)]
    pub(super) events: EventFlags,

    /// Leave out the recorder's own hits of tracepoints
    #[arg(long)]
    pub(super) exclude_perf: bool,

    /// Say nothing but errors
    #[arg(short, long)]
    pub(super) quiet: bool,

    /// Check the command line, and record nothing
    #[arg(long)]
    pub(super) dry_run: bool,

    #[command(flatten)]
    pub(super) target: TargetFlags,

    #[command(flatten)]
    pub(super) samples: SampleFlags,

    #[command(flatten)]
    pub(super) trace: TraceFlags,

    #[command(flatten)]
    pub(super) file: FileFlags,

    #[command(flatten, next_help_heading = "Probes")]
    pub(super) probes: ProbeFlags,

    #[command(flatten)]
    pub(super) objects: ObjectFlags,
}

impl Args {
    /// perf takes an optional value right after its letter, as in `-Se`, where clap wants `-S=e`.
    pub(crate) fn with_equals(words: &[OsString]) -> impl Iterator<Item = OsString> {
        let previous = [None].into_iter().chain(words.iter().map(|word| word.to_str()));
        words.iter().zip(previous).map(|(word, previous)| {
            match word.to_str().and_then(|word| word.split_at_checked(2)) {
                Some((flag @ ("-S" | "-z" | "-I"), value))
                    if !matches!(value.as_bytes(), [] | [b'=', ..])
                        && !previous.is_some_and(Self::takes_any_word) =>
                {
                    format!("{flag}={value}").into()
                }
                _ => word.clone(),
            }
        })
    }

    /// Whether what follows `word` is its value even if it looks like a flag, as in `--clang-opt -Iinc`.
    fn takes_any_word(word: &str) -> bool {
        let Some(start) = word.strip_prefix("--").filter(|it| !it.is_empty()) else { return false };
        let command = <Self as clap::Args>::augment_args(clap::Command::new("record"));
        let mut flags = command.get_arguments().filter(|it| it.is_allow_hyphen_values_set());
        flags.any(|flag| flag.get_long().is_some_and(|long| long.starts_with(start)))
    }

    /// Undoes that for the command, which is the end of the `words` that were typed.
    pub(crate) fn restore_command(&mut self, words: &[OsString]) {
        let command = &mut self.target.command;
        *command = words[words.len() - command.len()..].to_vec();
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Target")]
pub(super) struct TargetFlags {
    #[command(flatten)]
    pub(super) tasks: TaskFlags,

    /// Give each thread a ring, and not each CPU. This leaves out new threads and children
    #[arg(long, conflicts_with_all = ["all_cpus", "cpu"])]
    pub(super) per_thread: bool,

    /// A command to launch, with its threads and children
    #[arg(trailing_var_arg = true)]
    pub(super) command: Vec<OsString>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Samples")]
pub(super) struct SampleFlags {
    #[command(flatten)]
    pub(super) basic: BasicFlags,

    /// Fail if the kernel does not allow the frequency of -F
    #[arg(long)]
    pub(super) strict_freq: bool,

    /// Begin this many milliseconds after the start
    #[arg(short = 'D', long, value_name = "MS", default_value = "0", hide_default_value = true)]
    pub(super) delay: u32,

    /// Keep only the kernel's part of call chains
    #[arg(long, conflicts_with = "user_callchains")]
    pub(super) kernel_callchains: bool,

    /// Keep only the part of call chains that is in user space
    #[arg(long)]
    pub(super) user_callchains: bool,

    /// Sample only in the kernel
    #[arg(long, conflicts_with = "all_user")]
    pub(super) all_kernel: bool,

    /// Sample only in user space
    #[arg(long)]
    pub(super) all_user: bool,

    /// Add the registers at the interrupt: all, or those listed; `?` names them
    #[arg(short = 'I', long, value_name = "LIST", value_parser = registers)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "")]
    pub(super) intr_regs: Option<Registers>,

    /// Add the registers of user space: all, or those listed
    #[arg(long, value_name = "LIST", value_parser = registers)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "")]
    pub(super) user_regs: Option<Registers>,

    /// Add the address of the data, and where it came from
    #[arg(short, long)]
    pub(super) data: bool,

    /// Add where the data came from, without its address
    #[arg(long)]
    pub(super) sample_mem_info: bool,

    /// Add the physical address of the data
    #[arg(long)]
    pub(super) phys_data: bool,

    /// Add the size of the data's page
    #[arg(long)]
    pub(super) data_page_size: bool,

    /// Add the size of the code's page
    #[arg(long)]
    pub(super) code_page_size: bool,

    /// Add each event's raw data
    #[arg(short = 'R', long)]
    pub(super) raw_samples: bool,

    /// Add the cost that the processor reports
    #[arg(short = 'W', long)]
    pub(super) weight: bool,

    /// Add why a transaction was aborted
    #[arg(long)]
    pub(super) transaction: bool,

    /// Add the period
    #[arg(short = 'P', long)]
    pub(super) period: bool,

    /// Add the CPU
    #[arg(long)]
    pub(super) sample_cpu: bool,

    /// Add the event's id
    #[arg(long)]
    pub(super) sample_identifier: bool,

    /// Add how long the counters of a :S event were enabled, and ran
    #[arg(long)]
    pub(super) running_time: bool,

    /// Accepted as in perf: samples have their times anyway
    #[arg(short = 'T', long)]
    timestamp: bool,

    /// The clock of the samples' times: monotonic, monotonic_raw, realtime, boottime or tai
    #[arg(short = 'k', long, value_name = "CLOCK", value_parser = clock)]
    pub(super) clockid: Option<i32>,

    /// How many pages each CPU's ring has, or a size such as 16M, and then the same for a
    /// hardware trace [default: by the events]
    #[arg(short, long, value_name = "PAGES[,PAGES]", value_parser = ring_sizes)]
    pub(super) mmap_pages: Option<[Option<u64>; 2]>,

    /// Take each record from its ring at once
    #[arg(long)]
    pub(super) no_buffering: bool,

    /// Record context switches too
    #[arg(long, help_heading = "Other records")]
    pub(super) switch_events: bool,

    /// Record the namespaces of threads
    #[arg(long, help_heading = "Other records")]
    pub(super) namespaces: bool,

    /// Record the names of cgroups, and that of each sample
    #[arg(long, help_heading = "Other records")]
    pub(super) all_cgroups: bool,

    /// Record the mappings of data, as -d does
    #[arg(long, help_heading = "Other records")]
    pub(super) data_mmap: bool,

    /// Leave out the BPF programs that are loaded
    #[arg(long, help_heading = "Other records")]
    pub(super) no_bpf_event: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Intel PT and BTS")]
pub(super) struct TraceFlags {
    /// Keep only the latest SIZE bytes of the trace at each SIGUSR2; with e, at the end too
    #[arg(short = 'S', long, value_name = "[e][SIZE]", value_parser = snapshots)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "")]
    pub(super) snapshot: Option<Snapshots>,

    /// Put the latest SIZE bytes in each sample of the group that intel_pt leads [default: 4K]
    #[arg(long, value_name = "SIZE", value_parser = sample_size)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "")]
    pub(super) aux_sample: Option<u32>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The file")]
pub(super) struct FileFlags {
    /// The file to write, or - for standard output. One that exists becomes FILE.old
    #[arg(short, long, value_name = "FILE", default_value = "perf.data")]
    pub(super) output: PathBuf,

    /// Compress the file with zstd [default level: 1]
    #[arg(short = 'z', long, value_name = "LEVEL", value_parser = value_parser!(i32).range(0..=22))]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "1")]
    pub(super) compression_level: Option<i32>,

    /// Go on in a new file at SIGUSR2 (`signal`, the default), or past a size or time such as 100M or 30s
    #[arg(long, value_name = "WHEN", value_parser = trigger)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "signal")]
    pub(super) switch_output: Option<Trigger>,

    /// Keep only the last N files of --switch-output
    #[arg(long, value_name = "N", requires = "switch_output", value_parser = crate::quantities::count::<u32>)]
    pub(super) switch_max_files: Option<u32>,

    /// End the file's name in the time, as --switch-output does
    #[arg(long)]
    pub(super) timestamp_filename: bool,

    /// Stop once this much has been written, such as 2G
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub(super) max_size: Option<u64>,

    /// Leave out build ids, so that a reader cannot tell whether a binary has changed
    #[arg(short = 'B', long, conflicts_with_all = ["buildid_all", "buildid_mmap"])]
    pub(super) no_buildid: bool,

    /// Do not copy the sampled programs to perf's cache in ~/.debug
    #[arg(short = 'N', long)]
    pub(super) no_buildid_cache: bool,

    /// List and copy the programs of processes without samples too
    #[arg(long)]
    pub(super) buildid_all: bool,

    /// Accepted as in perf: mappings have their build ids anyway
    #[arg(long)]
    buildid_mmap: bool,

    /// Accepted as in perf: the header has the first and last sample's times anyway
    #[arg(long)]
    timestamp_boundary: bool,
}
