//! `cargo xtask pt-trace`: a PT or BTS recording of a command, made without the hardware.

use std::ffi::OsString;
use std::fs::File;
use std::io::BufWriter;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use pt_trace::Run;
use xshell::Shell;

use crate::setup;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The perf.data file to write. The true addresses go to FILE.truth
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Do not write the true addresses, which take 13 bytes or more each
    #[arg(long)]
    no_truth: bool,
    #[command(flatten)]
    tracing: pt_trace::Options,
    /// The program to follow, and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

pub(crate) fn run(sh: &Shell, options: Options) -> Result<()> {
    let Options { output, no_truth, tracing, command } = options;
    setup::packages(sh, setup::PT_TRACE)?;
    let run = Run::follow(Command::new(&command[0]).args(&command[1..]), Stdio::inherit())?;
    let trace = run.trace(&tracing);
    trace.save(&output).with_context(|| format!("cannot write {}", output.display()))?;
    if !no_truth {
        let truth = output.with_added_extension("truth");
        File::create(&truth)
            .and_then(|file| trace.write_truth(BufWriter::new(file)))
            .with_context(|| format!("cannot write {}", truth.display()))?;
    }
    eprintln!("followed {} instructions into {}", run.instructions(), output.display());
    Ok(())
}
