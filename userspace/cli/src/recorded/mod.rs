//! What the commands that read a recording have in common.

mod calls;
mod filters;
pub(crate) mod records;
mod tracing;

use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use adit_analysis::Search;
use adit_analysis::replay::{Gaps, Outcome, Replay};
use adit_analysis::report::Grouping;
use adit_perfdata::Recording;
use anyhow::Result;
use nix::sys::stat::{SFlag, fstat};

pub(crate) use self::calls::Thinning;
pub(crate) use self::filters::Filters;
pub(crate) use self::tracing::Tracing;
use crate::messages::counted;
use crate::screen::Progress;

/// Which recording to read.
#[derive(clap::Args)]
pub(crate) struct Input {
    /// The recording: a file, a directory, or - for standard input [default: perf.data, or a pipe]
    #[arg(short, long, value_name = "FILE")]
    input: Option<PathBuf>,

    /// Accepted as in perf: adit reads a recording whoever owns it
    #[arg(short, long)]
    force: bool,
}

/// Which of its events are shown together.
#[derive(clap::Args, Default)]
pub(crate) struct Groups {
    /// Show all events side by side, unless they were recorded in groups
    #[arg(long, overrides_with = "no_group")]
    group: bool,

    /// Show each event of a group apart
    #[arg(long)]
    no_group: bool,
}

impl Groups {
    pub(crate) fn grouping(&self) -> Grouping {
        match (self.group, self.no_group) {
            (true, _) => Grouping::Forced,
            (_, true) => Grouping::Apart,
            _ => Grouping::Recorded,
        }
    }
}

/// Where its files are.
#[derive(clap::Args, Default)]
#[command(next_help_heading = "Symbols")]
pub(crate) struct Files {
    /// Look for binaries and debug files under DIR, as if it were the recorded machine's root
    #[arg(long, value_name = "DIR")]
    symfs: Option<PathBuf>,

    /// The kernel that was sampled, with its symbols
    #[arg(short = 'k', long, value_name = "FILE")]
    vmlinux: Option<PathBuf>,

    /// A copy of the sampled machine's /proc/kallsyms
    #[arg(long, value_name = "FILE")]
    kallsyms: Option<PathBuf>,

    /// Print names as the linker has them
    #[arg(long, overrides_with = "demangle")]
    no_demangle: bool,

    /// Print C++ and Rust names as the source has them [default]
    #[arg(long)]
    demangle: bool,
}

impl Input {
    pub(crate) fn path(&self) -> &Path {
        self.input.as_deref().unwrap_or_else(|| Self::default_path())
    }

    pub(crate) fn default_path() -> &'static Path {
        let is_pipe = || {
            let mode = fstat(io::stdin().as_fd()).map_or(0, |stat| stat.st_mode);
            SFlag::from_bits_truncate(mode) & SFlag::S_IFMT == SFlag::S_IFIFO
        };
        Path::new(if is_pipe() { "-" } else { "perf.data" })
    }

    /// What the browser calls it.
    pub(crate) fn name(&self) -> String {
        let path = self.path();
        match path.file_name().unwrap_or(path.as_os_str()).to_string_lossy() {
            name if name == "-" => "standard input".to_owned(),
            name => name.into_owned(),
        }
    }

    pub(crate) fn open(&self) -> Result<Recording> {
        Ok(Recording::open(self.path())?)
    }
}

impl Files {
    pub(crate) fn search(&self) -> Search {
        let [symfs, vmlinux, kallsyms] =
            [&self.symfs, &self.vmlinux, &self.kallsyms].map(Clone::clone);
        Search { symfs, vmlinux, kallsyms, keeps_mangling: self.no_demangle }
    }

    /// It shows its progress on a terminal.
    pub(crate) fn replay(&self, recording: Recording) -> Result<Replay> {
        let progress = Progress::new(recording.total());
        let mut replay = Replay::new(recording, &self.search())?;
        replay.progress = Box::new(move |done| progress.advance(done));
        Ok(replay)
    }
}

/// Says what the results lack.
pub(crate) fn warn_of_gaps(Outcome { shortfall, gaps, .. }: &Outcome) {
    let Gaps { unknown_records, unknown_samples, trace_errors, .. } = *gaps;
    if let Some(shortfall) = shortfall {
        log::warn!("{shortfall}");
    }
    if let lost @ 1.. = gaps.lost() {
        log::warn!("the recorder lost {}", counted(lost, "record"));
    }
    if trace_errors > 0 {
        log::warn!(
            "the trace could not be followed in {}\n  `adit script --itrace=e` says where and why",
            counted(trace_errors, "place")
        );
    }
    if let count @ 1.. = gaps.partial_traces {
        log::warn!(
            "the trace has gaps in {}\n  some processors do not trace while KVM is in use",
            counted(count, "place")
        );
    }
    if let count @ 1.. = gaps.partial_processes {
        log::warn!(
            "perf gave up on {} of mappings, so some code has no names\n  \
             record with a longer --proc-map-timeout",
            counted(count, "list")
        );
    }
    if unknown_records > 0 {
        log::warn!(
            "skipped {} of kinds that adit does not know",
            counted(unknown_records, "record")
        );
    }
    if unknown_samples > 0 {
        log::warn!("skipped {} of no event in the header", counted(unknown_samples, "sample"));
    }
}
