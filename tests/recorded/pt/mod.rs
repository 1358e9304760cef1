//! Intel PT and BTS, on simulated recordings of real programs.
//!
//! Each program is followed once, and a test has that run traced with the flags of
//! `cargo xtask pt-trace`:
//!
//! ```text
//! require!("valgrind");
//! let file = traced(&SORT, "--cpus 2 --timing cyc");
//! assert_eq!(file.adit("script --itrace=b"), file.perf("script --itrace=b"));
//! ```

mod calls;
mod flow;
mod made;
mod merge;
mod peers;
mod printing;
mod truth;

use std::collections::BTreeMap;
use std::ops::Deref;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use pt_trace::{Options, Run};

use crate::Recorded;
use crate::support::{Program, command, tests_dir};

pub(crate) static SORT: LazyLock<Run> = LazyLock::new(|| follow(with_text("sort", &[])));
pub(crate) static GZIP: LazyLock<Run> = LazyLock::new(|| follow(with_text("gzip", &["-c"])));
pub(crate) static PYTHON: LazyLock<Run> =
    LazyLock::new(|| follow(command("/usr/bin/python3", &["-IS", "-c", "print(sorted('adit'))"])));
/// Throws a C++ exception through a function.
pub(crate) static THROWER: LazyLock<Run> = LazyLock::new(|| {
    // To link with the shared libstdc++ takes a million instructions.
    let flags = ["-O2", "-static-libstdc++", "-static-libgcc"];
    let program = Program::from_source("thrower.cpp", "g++").flags(&flags);
    follow(command(program.build(), &[]))
});
/// Three threads, and a child that executes a program. It takes a signal and jumps out of a fault.
pub(crate) static FAMILY: LazyLock<Run> =
    LazyLock::new(|| follow(command(Program::new("household").build(), &[])));

fn with_text(program: &str, args: &[&str]) -> Command {
    let mut command = command(program, args);
    command.arg(tests_dir().join("programs/household.c"));
    command
}

/// Cargo's library path and the user's locale would only make the run longer.
pub(crate) fn follow(mut command: Command) -> Run {
    command.env_remove("LD_LIBRARY_PATH").env("LC_ALL", "C");
    Run::follow(&command, Stdio::null()).expect("valgrind can follow it")
}

/// A recording, with what a decoder should find in it.
pub(crate) struct Traced {
    file: Recorded,
    /// Of each thread's instructions.
    pub(crate) addresses: BTreeMap<u32, Vec<u64>>,
}

pub(crate) fn traced(run: &Run, flags: &str) -> Traced {
    let (options, file) = (options(flags), Recorded::new());
    let trace = run.trace(&options);
    trace.save(&file.path).expect("there is room for it");
    let addresses = trace.threads().map(|tid| (tid, trace.addresses(tid).collect())).collect();
    Traced { file, addresses }
}

fn options(flags: &str) -> Options {
    Options::parse(flags).unwrap_or_else(|error| panic!("{error}"))
}

impl Deref for Traced {
    type Target = Recorded;

    fn deref(&self) -> &Recorded {
        &self.file
    }
}
