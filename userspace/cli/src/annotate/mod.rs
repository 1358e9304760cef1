//! `adit annotate`: the instructions and source of functions, each with its share of the samples.

mod args;
mod browse;
mod json;
mod text;
pub(crate) mod words;

use std::collections::HashSet;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::process::ExitCode;
use std::sync::Arc;

use adit_analysis::annotate::{Annotator, Heat, Listing, Sampled, Shares};
use adit_analysis::report::groups;
use adit_analysis::trace::Itrace;
use adit_analysis::{Filter, Objects};
use adit_perfdata::Event;
use anyhow::{Result, anyhow};

pub(crate) use self::args::{Args, Code};
use self::text::Text;
use self::words::{Look, caveat};
use crate::recorded::warn_of_gaps;
use crate::stdout;

/// How many functions are offered in place of one that has no samples.
const MAX_SUGGESTIONS: usize = 5;

/// One function, for one event or group.
#[derive(Clone, Copy)]
struct Sheet<'a> {
    listing: &'a Listing,
    shares: &'a Shares,
    events: &'a [Event],
    look: Look,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    if args.quiet {
        log::set_max_level(log::LevelFilter::Error);
    }
    if args.wants_browser()? {
        return browse::run(args);
    }
    let mut replay = args.files.replay(args.input.open()?)?;
    args.tracing.decode(&mut replay, Itrace::for_report())?;
    let filter = args.filter(replay.header())?;
    // The process is about to end, which frees its files far sooner.
    let annotator = ManuallyDrop::new(Annotator::new(Arc::clone(replay.objects()), args.options()));
    let (heat, outcome) = Heat::collect(replay, &filter)?;
    warn_of_gaps(&outcome);

    let (header, objects) = (&outcome.header, annotator.objects());
    let functions =
        Vec::from_iter(groups(header, args.groups.grouping()).into_iter().flat_map(|events| {
            let all = heat.functions(objects, &events, &filter).into_iter();
            all.map(move |function| (events.clone(), function))
        }));
    if functions.is_empty() {
        return Err(none_found(args.symbol(), &heat, objects, 0..header.events.len()));
    }
    let is_heavy = |(events, function): &(Range<usize>, Sampled<'_>)| {
        100.0 * function.weight.period as f64
            >= args.percent_limit * heat.total(events.start).period as f64
    };

    let (look, is_coloured) = (args.look(), stdout::is_coloured(args.stdio_color));
    let (mut failure, mut has_listed, mut warned) = (None, false, HashSet::new());
    stdout::page(|out| {
        for (events, function) in functions.into_iter().filter(is_heavy) {
            let listing = match annotator.listing(function.place) {
                Ok(listing) => listing,
                // What ails one function ails its whole object, so only the first is named.
                Err(error) if !args.skip_missing && warned.insert(Err(function.place.object)) => {
                    failure.replace(error).inspect(|earlier| log::warn!("{earlier}"));
                    continue;
                }
                Err(_) => continue,
            };
            if let Some(caveat) = caveat(&listing).filter(|_| !look.hides_source)
                && warned.insert(Ok(function.place.object))
            {
                log::warn!("{caveat}");
            }
            let shares = &Shares::new(&listing, &heat, &events);
            let sheet = Sheet { listing: &listing, shares, events: &header.events[events], look };
            let text = Text { sheet, is_coloured, names_lines: args.print_line };
            has_listed = true;
            match args {
                Args { json: true, .. } => json::write(sheet, out)?,
                Args { stdio2: true, .. } => text.short(out)?,
                _ => text.full(out)?,
            }
        }
        Ok(())
    })?;
    match failure {
        Some(error) if !has_listed => return Err(error.into()),
        Some(error) => log::warn!("{error}"),
        None => {}
    }
    Ok(ExitCode::SUCCESS)
}

/// The error for when no function passes the filters.
fn none_found(
    symbol: Option<&str>,
    heat: &Heat,
    objects: &Objects,
    events: Range<usize>,
) -> anyhow::Error {
    let Some(symbol) = symbol else {
        return anyhow!("there are no samples in known functions to annotate");
    };
    let all = heat.functions(objects, &events, &Filter::default());
    let is_like = |name: &&str| name.contains(symbol) || strsim::levenshtein(name, symbol) <= 2;
    let alike = Vec::from_iter(all.iter().map(|it| it.name).filter(is_like).take(MAX_SUGGESTIONS));
    let advice = match alike.contains(&symbol) {
        true => "the filters leave out those that it has".to_owned(),
        false if alike.is_empty() => {
            "`adit report -s symbol` lists those that have some".to_owned()
        }
        false => format!("these have some: {}", alike.join(", ")),
    };
    anyhow!("no samples in a function called `{symbol}`\n  {advice}")
}
