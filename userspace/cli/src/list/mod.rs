//! `adit list`

mod events;
mod pattern;

use std::path::PathBuf;
use std::process::ExitCode;
use std::str::FromStr;

use adit_capture::RunningKernel;
use adit_value::members::{list, string};
use adit_value::{columns, to_printable};
use anyhow::Result;

use self::events::{Event, Kind};
use self::pattern::Pattern;
use crate::long_list;
use crate::usage::ensure_usage;

const HELP: &str = "\
Examples:
  adit list 'sched:*'
  adit list -v 'kernel:vfs_*'
  adit list hw cache pmu
  adit list -x /usr/bin/python3";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub(crate) struct Args {
    /// A glob, a part of a name, or a kind: hw, sw, tool, cache, pmu, tracepoint, kernel or sdt
    #[arg(value_name = "PATTERN", value_parser = Pattern::from_str)]
    patterns: Vec<Pattern>,

    /// List the USDT probes of this executable or library instead of the kernel's events
    #[arg(short = 'x', long = "exec", value_name = "FILE")]
    file: Option<PathBuf>,

    /// List the USDT probes of this process's executable and libraries
    #[arg(short, long)]
    pid: Option<u32>,

    /// Write one JSON object a line
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(Args { patterns, file, pid, json }: Args, verbose: bool) -> Result<ExitCode> {
    let may_want = |kind| patterns.is_empty() || patterns.iter().any(|own| own.may_accept(kind));
    let wanted = |kind, name: &str| {
        patterns.is_empty() || patterns.iter().any(|own| own.accepts(kind, name))
    };
    let (kernel, mut sources) = (RunningKernel::default(), Vec::new());
    let mut counted = Vec::new();
    if file.is_some() || pid.is_some() {
        let program = crate::probe::program(pid, file.as_deref(), None)?;
        sources.extend(program.iter().map(|binary| events::markers(binary, wanted)));
    } else {
        let with_values = json || verbose;
        let functions = || events::functions(&kernel, wanted, with_values);
        let others = || {
            if Kind::COUNTED.into_iter().any(may_want) {
                counted = events::counted(wanted);
            }
            may_want(Kind::Tracepoint).then(|| events::tracepoints(&kernel, wanted, with_values))
        };
        let (functions, tracepoints) =
            rayon::join(|| may_want(Kind::Function).then(functions), others);
        sources.extend(tracepoints.into_iter().chain(functions));
        ensure_usage!(
            !sources.is_empty() || Kind::COUNTED.into_iter().any(may_want),
            "USDT probes are in programs\n  name one with -x or -p"
        );
    }

    // What can be listed is, unless that is nothing at all.
    let is_nothing = counted.is_empty() && sources.iter().all(Result::is_err);
    let last_failure = is_nothing.then(|| sources.pop()).flatten();
    let events = sources.into_iter().filter_map(|source| {
        source.inspect_err(|error| log::warn!("the list is incomplete: {error:#}")).ok()
    });
    let events = Vec::from_iter(counted.into_iter().chain(events.flatten()));
    last_failure.transpose()?;
    if events.is_empty() && (file.is_some() || pid.is_some()) {
        log::warn!("there is no such USDT probe\n  `adit probe -F` lists a program's functions");
    } else if events.is_empty() {
        log::warn!("there is no such event");
    }
    long_list::write(events, |event, out| {
        match json {
            true => write_json(event, out),
            false => write_text(event, verbose, out),
        }
        Ok(())
    })?;
    Ok(ExitCode::SUCCESS)
}

/// In perf's columns.
fn write_text(event: &Event, verbose: bool, out: &mut Vec<u8>) {
    let kind = match event.kind {
        Kind::Hardware => "Hardware event",
        Kind::Software => "Software event",
        Kind::Tool => "Tool event",
        Kind::Cache => "Hardware cache event",
        Kind::Pmu => "Kernel PMU event",
        Kind::Tracepoint => "Tracepoint event",
        Kind::Function => "Kernel function",
        Kind::Marker => "SDT event",
    };
    out.extend_from_slice(b"  ");
    columns::left_by(50, out, |out| {
        columns::printable(event.name.as_bytes(), out);
        event.synonyms.iter().for_each(|synonym| out.extend(" OR ".bytes().chain(synonym.bytes())));
    });
    out.extend([" [", kind, "]\n"].into_iter().flat_map(str::bytes));
    if verbose {
        let values = event.values.iter().flatten().map(|(name, about)| format!("{name}: {about}"));
        let home = event.home.iter().map(|home| format!("in {home}"));
        for line in home.chain(event.terms.clone()).chain(values) {
            out.extend(format!("       {}\n", to_printable(&line)).bytes());
        }
    }
}

fn write_json(event: &Event, out: &mut Vec<u8>) {
    let Event { name, synonyms, terms, kind, home, values } = event;
    let about = if *kind == Kind::Marker { r#","operand":"# } else { r#","type":"# };
    string(r#"{"event":"#, name.as_bytes(), out);
    string(r#","kind":"#, kind.words()[0].as_bytes(), out);
    match home {
        Some(home) => string(r#","in":"#, home.as_bytes(), out),
        None => out.extend_from_slice(br#","in":null"#),
    }
    match values {
        Some(values) => list(r#","values":["#, values, b']', out, |(name, text), out| {
            string(r#"{"name":"#, name.as_bytes(), out);
            string(about, text.as_bytes(), out);
            out.push(b'}');
        }),
        None => out.extend_from_slice(br#","values":null"#),
    }
    if !synonyms.is_empty() {
        list(r#","synonyms":["#, *synonyms, b']', out, |it, out| string("", it.as_bytes(), out));
    }
    terms.iter().for_each(|terms| string(r#","terms":"#, terms.as_bytes(), out));
    out.extend_from_slice(b"}\n");
}
