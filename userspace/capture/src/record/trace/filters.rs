//! From the functions that address filters name to where those are.

use std::fs;
use std::ops::Range;

use adit_pt::{Action, BadFilter, Filter, Occurrence, Symbol};
use adit_symbols::{Binary, KernelSymbols, Root};

use crate::events::{BadEvent, PerfEvent, TracerPmu};

/// A function that has the name that is looked for.
struct Candidate {
    range: Range<u64>,
    is_global: bool,
}

/// Rewrites the filters of `tracer` as the kernel takes them, and returns them.
pub(super) fn resolve(tracer: &mut PerfEvent, pmu: &TracerPmu) -> Result<Vec<Filter>, BadEvent> {
    let Some(text) = tracer.filter.take() else { return Ok(Vec::new()) };
    let filters = Filter::parse_all(&text, find).and_then(|all| checked(all, pmu));
    let filters = filters.map_err(|why| {
        BadEvent::Usage(format!(
            "cannot follow the filter `{text}`: {why}\n  \
             each is `filter|tracestop START [/ END or SIZE] [@ FILE]`, as in `filter main @ ./shop`"
        ))
    })?;
    let texts = Vec::from_iter(filters.iter().map(Filter::to_string));
    tracer.filter = Some(texts.join(",")).filter(|text| !text.is_empty());
    tracer.filter.iter().for_each(|filter| log::info!("address filter: {filter}"));
    Ok(filters)
}

fn checked(mut filters: Vec<Filter>, pmu: &TracerPmu) -> Result<Vec<Filter>, BadFilter> {
    if filters.len() > pmu.max_filters {
        let (name, most, count) = (pmu.settings.tracer.name(), pmu.max_filters, filters.len());
        return Err(BadFilter(format!("{name} takes {most} filters here, and not {count}")));
    }
    for Filter { action, file, .. } in &mut filters {
        if matches!(action, Action::Start | Action::Stop) {
            return Err(BadFilter("Intel PT has only ranges, and no start or stop".into()));
        }
        if let Some(file) = file {
            // A reader knows the file by the name in its mappings.
            let real = fs::canonicalize(&*file).map_err(|cause| unreadable(file, cause))?;
            let real = real.to_str().filter(|path| !path.contains([' ', ',', '\n']));
            let unfit = || BadFilter(format!("the kernel cannot take the full path of {file}"));
            *file = real.ok_or_else(unfit)?.to_owned();
        }
    }
    Ok(filters)
}

fn find(Symbol { name, occurrence, file }: Symbol<'_>) -> Result<Range<u64>, BadFilter> {
    let mut found = file.map_or_else(|| in_kernel(name), |file| in_file(name, file))?;
    found.dedup_by_key(|candidate| candidate.range.start);
    let chosen = match occurrence {
        Occurrence::Only if found.len() > 1 => {
            let numbered = found.iter().zip(1..).map(|(Candidate { range, is_global }, number)| {
                let mark = if *is_global { " (also #g)" } else { "" };
                format!("\n  {name} #{number} is at {:#x}{mark}", range.start)
            });
            let list = String::from_iter(numbered);
            return Err(BadFilter(format!("several functions are called `{name}`{list}")));
        }
        Occurrence::Only => found.first(),
        Occurrence::Global => found.iter().find(|candidate| candidate.is_global),
        Occurrence::Nth(number) => found.get(number.wrapping_sub(1)),
    };
    chosen.map(|chosen| chosen.range.clone()).ok_or_else(|| {
        let place = file.unwrap_or("the kernel");
        BadFilter(match found.len() {
            0 => format!("no function `{name}` in {place}"),
            count => format!("that is none of the {count} called `{name}` in {place}"),
        })
    })
}

/// By offsets in the file.
fn in_file(name: &str, file: &str) -> Result<Vec<Candidate>, BadFilter> {
    if name == "*" {
        let len = fs::metadata(file).map_err(|cause| unreadable(file, cause))?.len();
        return Ok(vec![Candidate { range: 0..len, is_global: true }]);
    }
    let root = Root::host().map_err(|cause| unreadable(file, cause))?;
    let path = fs::canonicalize(file).map_err(|cause| unreadable(file, cause))?;
    let binary = Binary::open(&path, root).map_err(|error| BadFilter(error.to_string()))?;
    let symbols = binary.symbols();
    let is_meant = |own: &str| own == name || is_demangled(own, name);
    let candidate = |symbol: &adit_symbols::Symbol<'_>| {
        let start = binary.file_offset(symbol.address)?.0;
        Some(Candidate {
            range: start..start.checked_add(symbol.size)?,
            is_global: symbol.is_global,
        })
    };
    Ok(symbols.functions().filter(|it| is_meant(it.name)).filter_map(candidate).collect())
}

/// Overloads have one name, since a filter has no room for their parameters.
fn is_demangled(linked: &str, name: &str) -> bool {
    adit_symbols::demangle(linked).is_some_and(|own| own.split('(').next() == Some(name))
}

/// Its table has no sizes, so a function ends where the next starts.
fn in_kernel(name: &str) -> Result<Vec<Candidate>, BadFilter> {
    let symbols = KernelSymbols::read();
    let all = Vec::from_iter(symbols.functions());
    let Some((first, last)) = all.first().zip(all.last()) else {
        let hint = "name a file with @, or lower kernel.kptr_restrict";
        return Err(BadFilter(format!("the kernel hides where `{name}` is: {hint}")));
    };
    let end = last.address.saturating_add(2 * procfs::page_size()) & !(procfs::page_size() - 1);
    if name == "*" {
        return Ok(vec![Candidate { range: first.address..end, is_global: true }]);
    }
    let named = all.iter().filter(|symbol| symbol.name == name).map(|symbol| {
        let next = all.get(all.partition_point(|other| other.address <= symbol.address));
        let range = symbol.address..next.map_or(end, |next| next.address);
        Candidate { range, is_global: symbol.is_global }
    });
    Ok(named.collect())
}

fn unreadable(file: &str, cause: std::io::Error) -> BadFilter {
    BadFilter(format!("cannot read {file}: {cause}"))
}
