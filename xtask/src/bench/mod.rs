//! Measures adit beside whichever of bpftrace and perf are on `PATH`.
//!
//! Every tracer attaches to a running process, reads the same values, and streams them to a file
//! with its default buffers. The traced process times itself and counts its own calls, so no
//! figure rests on what a tracer says about its own work.

mod attach;
mod commands;
mod cost;
mod loss;
mod memory;
mod overhead;
mod probe;
mod pt;
mod record;
mod recorded;
mod report;
mod resolve;
mod stacks;
mod startup;
mod stat;
mod totals;
mod tracer;
mod workload;

use std::env;
use std::path::{self, Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use xshell::Shell;

use self::report::Report;
use self::tracer::Tracer;
use crate::{host, process, run, setup};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// What to measure [default: everything]
    #[arg(value_name = "NAME")]
    measures: Vec<Measure>,
    /// Run for a tenth of the time: enough to see that it works, too little to quote
    #[arg(long)]
    quick: bool,
    /// Measure this binary instead of building one
    #[arg(long, value_name = "FILE")]
    adit: Option<PathBuf>,
    /// A kernel image with debug information, for `resolve` to search too
    #[arg(long, value_name = "FILE")]
    vmlinux: Option<PathBuf>,
    /// A folder with fp.data, zstd.data, dwarf.data and trace.data, for `recorded` to read
    #[arg(long, value_name = "DIR")]
    recordings: Option<PathBuf>,
    /// The user has built all that is needed, so that root need not
    #[arg(long, hide = true)]
    built: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Measure {
    /// Added time per hit, over the exported functions of a library
    Library,
    /// Added time per hit, where the entry is already a push
    Push,
    /// Added time per call that is counted by a key
    Count,
    /// Added time per call that is timed, by a uretprobe and at the function's returns
    Latency,
    /// Added time per hit with -g, and hits lost when stacks are counted flat out
    Stacks,
    /// Events lost when one thread hits a probe flat out
    Loss,
    /// Time from starting the tracer to its first event
    Startup,
    /// The tracer's memory while it traces python3.11d
    Memory,
    /// Time and memory to find a probe point or its variables
    Resolve,
    /// Time to attach to a thousand sites or more, and to detach
    Attach,
    /// The start of record, its CPU time, the size of its files, and what a recorded probe adds
    Record,
    /// Time and memory of report, script and a flame graph, and how much of script equals perf's
    Recorded,
    /// Time of stat around a command that does nothing
    Stat,
    /// Speed of decoding Intel PT beside libipt and perf, and the heap that it takes
    Pt,
    /// Time of probe on a tiny program, and on gigabytes of C++ debug information
    Binaries,
    /// Time of each command that reads a recording, on up to 30,000 processes and on rustc
    Recordings,
    /// Time that stat, record, count and trace add to a command of up to 3,000 processes
    Processes,
    /// Time of list and doctor, and the CPU time of top
    Machine,
}

/// What every measure works with.
struct Bench<'a> {
    sh: &'a Shell,
    /// A temporary folder for the workload and the tracers' output.
    dir: &'a Path,
    adit: PathBuf,
    /// adit, then its peers.
    tracers: Vec<Tracer>,
    quick: bool,
}

impl Bench<'_> {
    /// How long to run something that takes `millis` in a full benchmark.
    fn duration(&self, millis: u64) -> Duration {
        Duration::from_millis(if self.quick { millis / 10 } else { millis })
    }

    /// How many runs to take the median of.
    fn runs(&self) -> usize {
        if self.quick { 1 } else { 5 }
    }

    /// perf's cache of build ids.
    fn perf_cache(&self) -> PathBuf {
        self.dir.join("build-ids")
    }

    /// Measures every tracer in turn.
    fn each<T>(&self, measure: impl FnMut(Tracer) -> Result<T>) -> Result<Vec<T>> {
        self.tracers.iter().copied().map(measure).collect()
    }
}

pub(crate) fn run(sh: &Shell, options: Options) -> Result<()> {
    ensure!(cfg!(target_arch = "x86_64"), "the benchmark is written for x86-64");
    setup::packages(sh, setup::BENCH)?;
    let adit = match &options.adit {
        Some(adit) => path::absolute(adit)?,
        None => run::build_adit(sh)?,
    };
    let vmlinux = options.vmlinux.as_ref().map(path::absolute).transpose()?;
    let recordings = options.recordings.as_ref().map(path::absolute).transpose()?;
    let measures = match options.measures.as_slice() {
        [] => Measure::value_variants(),
        chosen => chosen,
    };
    if measures.contains(&Measure::Pt) && !options.built {
        pt::build_counter(sh)?;
    }
    if !host::is_root() {
        let paths = [("--adit", Some(adit)), ("--vmlinux", vmlinux), ("--recordings", recordings)];
        return rerun_as_root(sh, paths, measures, options.quick);
    }

    let dir = sh.create_temp_dir()?;
    let _cache = sh.push_env(tracer::CACHE, dir.path().join("adit-build-ids"));
    let tracers = Tracer::available();
    let bench = Bench { sh, dir: dir.path(), adit, tracers, quick: options.quick };
    workload::build(&bench)?;
    let mut report = Report::new(&bench)?;
    for measure in measures {
        eprintln!("measuring: {}", name(*measure));
        report.add(match measure {
            Measure::Library => overhead::library(&bench)?,
            Measure::Push => overhead::push(&bench)?,
            Measure::Count => totals::count(&bench)?,
            Measure::Latency => totals::latency(&bench)?,
            Measure::Stacks => stacks::measure(&bench)?,
            Measure::Loss => loss::measure(&bench)?,
            Measure::Startup => startup::measure(&bench)?,
            Measure::Memory => memory::measure(&bench)?,
            Measure::Resolve => resolve::measure(&bench, vmlinux.as_deref())?,
            Measure::Stat => stat::measure(&bench)?,
            Measure::Pt => pt::measure(&bench)?,
            Measure::Binaries => commands::binaries(&bench)?,
            Measure::Recordings => commands::recordings(&bench)?,
            Measure::Processes => commands::processes(&bench)?,
            Measure::Machine => commands::machine(&bench)?,
            Measure::Attach => attach::measure(&bench)?,
            Measure::Record => record::measure(&bench)?,
            Measure::Recorded => recorded::measure(&bench, recordings.as_deref())?,
        });
    }
    print!("{report}");
    Ok(())
}

/// Runs the measurements under sudo, with the binary and the peers that the user has.
fn rerun_as_root(
    sh: &Shell,
    paths: [(&str, Option<PathBuf>); 3],
    measures: &[Measure],
    quick: bool,
) -> Result<()> {
    let xtask = host::as_root(sh, "env").arg(format!("PATH={}", sh.var("PATH")?));
    let bench = xtask.arg(env::current_exe()?).args(["bench", "--built"]);
    let paths = paths.into_iter().filter_map(|(flag, path)| Some([flag.into(), path?]));
    let bench = bench.args(paths.flatten());
    Ok(bench.args(quick.then_some("--quick")).args(measures.iter().copied().map(name)).run()?)
}

fn name(measure: Measure) -> String {
    measure.to_possible_value().expect("no measure is hidden").get_name().to_owned()
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}
