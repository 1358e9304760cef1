//! `adit trace`

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{ExitCode, ExitStatus};
use std::thread;

use adit_capture::{
    Ending, Engine, EngineOptions, Error, Kernel, Limits, Session, Summary, Target,
};
use adit_probe::{Options, Resolved};
use anyhow::{Context, Result};

use crate::args::Trace;
use crate::messages::say;
use crate::print::Printer;

pub(crate) fn run(args: Trace) -> Result<ExitCode> {
    let kernel = Kernel::check()?;
    let mut target = Target::open(args.target.into())?;
    if let Some(directory) = &args.symfs {
        target.set_symfs(directory)?;
    }

    let mut options = EngineOptions::new(&target);
    options.buffer = args.buffer.unwrap_or(options.buffer);
    options.log = log::log_enabled!(log::Level::Debug);
    let engine = thread::Builder::new().spawn(move || Engine::load(kernel, options))?;

    let programs = match &args.files[..] {
        [] => target.programs()?,
        files => files.iter().map(|file| Ok(vec![target.binary(file)?])).collect::<Result<_>>()?,
    };
    let placement = Options { exact: args.exact };
    let resolved = adit_probe::resolve(&programs, &args.probes, args.filter.as_ref(), placement)?;
    let announcement = announcement(&resolved, target.is_system_wide());
    let Resolved { plans, sites, traps } = resolved;
    drop(programs);
    sites.iter().for_each(|site| log::info!("{}: {site}", args.probes[site.probe].name()));

    let engine = engine.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
    let session = Session::start(engine, target, &plans, traps)?;
    let mut printer = Printer::new(&sites, args.json, output(args.output.as_deref())?);
    say(announcement);

    let limits = Limits { duration: args.duration, count: args.count };
    let ending = session.run(&sites, limits, &mut printer).and_then(|ending| {
        warn_of_gaps(&ending.summary);
        if args.json {
            printer.summary(&ending.summary).map_err(Error::Output)?;
        } else {
            summarize(&ending.summary);
        }
        Ok(ending)
    });
    match ending {
        Err(Error::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => {
            Ok(ExitCode::SUCCESS)
        }
        ending => {
            Ok(ending.map(|Ending { status, .. }| status.map_or(ExitCode::SUCCESS, exit_code))?)
        }
    }
}

/// The file is private, since it holds what the target had in memory.
fn output(path: Option<&Path>) -> Result<File> {
    match path.filter(|path| *path != Path::new("-")) {
        None => Ok(io::stdout().as_fd().try_clone_to_owned()?.into()),
        Some(path) => {
            let file =
                File::options().write(true).create(true).truncate(true).mode(0o600).open(path);
            file.with_context(|| format!("cannot create {}", path.display()))
        }
    }
}

fn announcement(resolved: &Resolved, system_wide: bool) -> String {
    let files = Vec::from_iter(
        resolved.traps.iter().map(|traps| traps.binary.path().display().to_string()),
    );
    let files = if files.len() > 3 { format!("{} files", files.len()) } else { files.join(", ") };
    let cost = if system_wide { "; every process that runs this code is slowed" } else { "" };
    format!("tracing {} in {files}{cost}", counted(resolved.sites.len() as u64, "site"))
}

fn warn_of_gaps(&Summary { undecided, lost, .. }: &Summary) {
    if undecided > 0 {
        log::warn!(
            "the filter could not be evaluated at {}, counted as filtered",
            counted(undecided, "hit")
        );
    }
    if lost > 0 {
        log::warn!(
            "hits came faster than they could be written; narrow them with --if, or raise --buffer"
        );
    }
}

fn summarize(summary: &Summary) {
    let Summary { filtered, skipped, delivered, lost, .. } = summary;
    say(format_args!(
        "{} hits: {filtered} filtered, {skipped} skipped, {delivered} delivered, {lost} lost",
        summary.hits()
    ));
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// As a shell reports it.
fn exit_code(status: ExitStatus) -> ExitCode {
    ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}
