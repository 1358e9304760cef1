//! `adit probe`

mod args;
mod events;
mod json;
mod text;

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use adit_capture::{ProbeEvent, ProbeEvents, Target, check_running_kernel};
use adit_probe::inspect::{self, Definition, EventKind, Listing, Variables};
use adit_symbols::{Binary, DebugSearch, Root};
use anyhow::{Context, Result};

pub(crate) use self::args::Args;
pub(crate) use self::text::explanation;
use crate::long_list;

/// As in perf, `-F` alone leaves out the names that are reserved for the implementation.
const DEFAULT_FUNCTIONS: &str = "!_*";

/// One part of the output.
enum Answer<'a> {
    Function { binary: &'a Path, name: std::borrow::Cow<'a, str> },
    Listing(Listing),
    Variables { place: &'a str, sites: Vec<Variables>, with_ranges: bool },
    Definition(Definition),
    Event { event: ProbeEvent, place: String },
    Removed { group: String, event: String },
}

pub(crate) fn run(mut args: Args) -> Result<ExitCode> {
    if let Some(directory) = &args.source {
        args.vars.iter_mut().for_each(|probe| probe.set_sources(directory));
        args.definition
            .iter_mut()
            .chain(&mut args.add)
            .for_each(|probe| probe.set_sources(directory));
    }
    let file = args.file.as_deref().or(args.vmlinux.as_deref());
    let program = program(args.pid, file, args.symfs.as_deref())?;
    let mut answers = Vec::new();
    // Events that were removed before a failure are still reported.
    let outcome = answer(&args, &program, &mut answers);

    let write = if args.json { json::write } else { text::write };
    long_list::write(answers, |answer, out| write(answer, out))?;
    outcome.map(|()| ExitCode::SUCCESS)
}

fn answer<'a>(
    args: &'a Args,
    program: &'a [Arc<Binary>],
    answers: &mut Vec<Answer<'a>>,
) -> Result<()> {
    if let Some(pattern) = &args.funcs {
        let default = DEFAULT_FUNCTIONS.parse()?;
        let first = pattern.as_ref().or(args.filter.as_ref()).unwrap_or(&default);
        for binary in program {
            let mut names = inspect::functions(binary, first);
            names.retain(|name| args.filter.as_ref().is_none_or(|filter| filter.accepts(name)));
            answers.extend(
                names.into_iter().map(|name| Answer::Function { binary: binary.path(), name }),
            );
        }
        if answers.is_empty() {
            log::warn!("no function has a symbol that passes the filter");
        }
    }
    if let Some(span) = &args.line {
        let listings = inspect::lines(program, span, args.source.as_deref())?;
        answers.extend(listings.into_iter().map(Answer::Listing));
    }
    for point in &args.vars {
        let sites = inspect::variables(program, point, args.filter.as_ref(), args.externs)?;
        answers.push(Answer::Variables { place: point.name(), sites, with_ranges: args.range });
    }
    let kind = if args.vmlinux.is_some() { EventKind::Kprobe } else { EventKind::Uprobe };
    answers.extend(
        inspect::definitions(program, &args.definition, kind)?.into_iter().map(Answer::Definition),
    );
    if !args.add.is_empty() {
        if kind == EventKind::Kprobe {
            program.iter().try_for_each(|image| check_running_kernel(image))?;
        }
        let definitions = inspect::definitions(program, &args.add, kind)?;
        crate::intact::check()?;
        answers.extend(events::describe(ProbeEvents::find()?.add(kind, &definitions)?)?);
    }
    if let Some(filter) = &args.list {
        answers.extend(events::describe(events::list(filter.as_ref())?)?);
    }
    args.del.iter().try_for_each(|filter| events::remove(filter, answers))
}

/// The binaries to look in, in order.
pub(crate) fn program(
    pid: Option<u32>,
    file: Option<&Path>,
    symfs: Option<&Path>,
) -> Result<Vec<Arc<Binary>>> {
    let mut process = pid.map(Target::inspect).transpose()?;
    process.as_mut().zip(symfs).map(|(process, symfs)| process.set_symfs(symfs)).transpose()?;
    Ok(match (process, file) {
        (Some(process), Some(file)) => vec![process.binary(file)?],
        (Some(process), None) => process.programs()?.concat(),
        (None, Some(file)) => {
            let path =
                file.canonicalize().with_context(|| format!("cannot open {}", file.display()))?;
            let open = |path: &Path| {
                Root::at(path).with_context(|| format!("cannot open {}", path.display()))
            };
            let search =
                DebugSearch { symfs: symfs.map(open).transpose()?, ..DebugSearch::default() };
            vec![Arc::new(Binary::open(&path, Root::host()?)?.with_search(search))]
        }
        (None, None) => Vec::new(),
    })
}
