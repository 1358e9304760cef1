//! Probes as lines for tracefs's `uprobe_events` or `kprobe_events`, at their nominal addresses.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::{fmt, fs};

use adit_symbols::{Binary, FileOffset};

use super::event_names::{Names, default_group, event_name, field_name, identifier, marker_group};
use super::fetch::Fetcher;
use super::{Fetch, find, modules, undescribed};
use crate::code::trap_offset;
use crate::describe::explain;
use crate::module::Module;
use crate::points::Point;
use crate::source::{Scope, Surroundings};
use crate::syntax::{Argument, Expr};
use crate::{Error, Probe, Query, SyntaxError, request};

/// A probe whose name may have a group: `[[GROUP:]EVENT=]PLACE [VALUE]...`
#[derive(Clone, Debug)]
pub struct GroupedProbe {
    group: Option<String>,
    probe: Probe,
}

impl GroupedProbe {
    /// See [`Probe::set_sources`].
    pub fn set_sources(&mut self, directory: &Path) {
        self.probe.set_sources(directory);
    }
}

/// Which kind of tracefs event to define.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum EventKind {
    /// For `uprobe_events`: a place in a file.
    Uprobe,
    /// For `kprobe_events`: a place in the kernel, counted from a symbol so that KASLR does not matter.
    Kprobe,
}

impl FromStr for GroupedProbe {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        let is_name = |name: &str| identifier(name, usize::MAX) == name;
        let grouped = text.trim_start().split_once(':').filter(|(group, rest)| {
            is_name(group) && rest.split_once('=').is_some_and(|(event, _)| is_name(event))
        });
        let (group, probe) = grouped.unzip();
        Ok(Self { group: group.map(str::to_owned), probe: probe.unwrap_or(text).parse()? })
    }
}

/// One event. It displays as tracefs takes it.
#[derive(Debug)]
pub struct Definition {
    /// The one that was given, or else `probe_` and the binary's name.
    pub group: String,
    /// Its name in the group.
    pub event: String,
    /// The binary.
    pub path: PathBuf,
    /// For a kprobe, the symbol that `offset` counts from.
    pub symbol: Option<String>,
    /// Where the trap goes: in the file, or from that symbol.
    pub offset: FileOffset,
    /// For a USDT probe, where its semaphore is in the file.
    pub semaphore: Option<FileOffset>,
    /// Whether it fires when the function returns.
    pub on_return: bool,
    /// What it records.
    pub values: Vec<Fetch>,
}

impl fmt::Display for Definition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            group,
            event,
            path,
            symbol,
            offset: FileOffset(offset),
            semaphore,
            on_return,
            values,
        } = self;
        let kind = if *on_return { 'r' } else { 'p' };
        match symbol {
            None => write!(f, "{kind}:{group}/{event} {}:{offset:#x}", path.display())?,
            Some(symbol) => write!(f, "{kind}:{group}/{event} {symbol}+{offset}")?,
        }
        semaphore.iter().try_for_each(|FileOffset(offset)| write!(f, "({offset:#x})"))?;
        values.iter().try_for_each(|Fetch { name, argument }| write!(f, " {name}={argument}"))
    }
}

/// A definition for each address of each of `probes`.
///
/// A value is left out, with a warning, where tracefs cannot fetch it. It is an error to name one
/// that it can fetch nowhere.
pub fn definitions(
    program: &[Arc<Binary>],
    probes: &[GroupedProbe],
    kind: EventKind,
) -> Result<Vec<Definition>, Error> {
    let modules = modules(program);
    let (mut definitions, mut events) = (Vec::new(), Names::default());
    for GroupedProbe { group, probe } in probes {
        let (module, mut points) = find(&modules, probe)?;
        if probe.on_return {
            keep_calls(module, &mut points, (&probe.place, kind))?;
        }
        points.dedup_by_key(|point| point.view.address);
        let path = match kind {
            EventKind::Uprobe => keep_safe(module, &mut points, &probe.place)
                .and_then(|()| path_for_tracefs(module.binary))?,
            EventKind::Kprobe => module.binary.path().to_owned(),
        };
        let text = module
            .binary
            .code()
            .map(|(start, _)| start)
            .next()
            .filter(|_| kind == EventKind::Kprobe);
        let usual_group = text.map_or_else(|| default_group(&path), |_| "probe".to_owned());

        let mut omitted = Vec::new();
        for point in &points {
            let (scope, address) = (Scope::new(module, point), point.view.address);
            let is_entry = point.is_function_entry();
            let further = trap_offset(module.binary, address, is_entry).filter(|_| text.is_none());
            let address = address + further.unwrap_or(0);
            let outside = || Error::Probe(format!("{address} is not in {}", path.display()));
            let from_text = text.map(|text| FileOffset(address - text));
            let offset = from_text.or(module.binary.file_offset(address)).ok_or_else(outside)?;
            let event = events.unique(event_name(probe, &scope));
            if !point.false_arrivals().is_empty() {
                log::warn!(
                    "{event} also fires when a loop or a statement comes back to its address"
                );
            }
            let fetcher = Fetcher {
                arch: module.binary.arch(),
                kind,
                on_return: probe.on_return,
                file_start: address.0.wrapping_sub(offset.0),
            };
            let (mut values, mut names) = (Vec::new(), Names::default());
            for (key, expr) in expand(probe, &scope)? {
                match fetch(&fetcher, &scope, probe, &key, &expr) {
                    Ok(argument) => {
                        values
                            .push(Fetch { name: names.unique(field_name(&key, &expr)), argument });
                    }
                    Err(error) => omitted.push((key, event.clone(), error)),
                }
            }
            // The kernel refuses a name that several of its functions have.
            let symbols = module.symbols();
            let is_word =
                |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c));
            let is_unique = |name| {
                kind == EventKind::Kprobe
                    && is_word(name)
                    && symbols.functions_named(name).count() == 1
            };
            let unique = symbols.function_around(address).filter(|symbol| is_unique(symbol.name));
            let (symbol, offset) = match (kind, unique) {
                (EventKind::Uprobe, _) => (None, offset),
                (_, Some(symbol)) => {
                    (Some(symbol.name.to_owned()), FileOffset(address - symbol.address))
                }
                (_, None) => (Some("_text".to_owned()), offset),
            };
            definitions.push(Definition {
                group: (group.clone().or_else(|| point.marker.map(marker_group)))
                    .unwrap_or_else(|| usual_group.clone()),
                event,
                path: path.clone(),
                symbol,
                offset,
                semaphore: point.marker.and_then(|marker| marker.semaphore(module.binary)),
                on_return: probe.on_return,
                values,
            });
        }

        let is_named = |name: &str| {
            probe.arguments.iter().any(|a| matches!(a, Argument::Value { key, .. } if key == name))
        };
        let is_nowhere =
            |name: &str| omitted.iter().filter(|(key, ..)| key == name).count() >= points.len();
        if let Some(index) = omitted.iter().position(|(key, ..)| is_named(key) && is_nowhere(key)) {
            return Err(omitted.swap_remove(index).2);
        }
        omitted.iter().for_each(|(key, event, error)| log::warn!("{event} lacks `{key}`: {error}"));
    }
    Ok(definitions)
}

/// Leaves the entries where tracefs can replace a return address, which is all that it can do.
fn keep_calls<'d>(
    module: &Module<'d>,
    points: &mut Vec<Point<'d>>,
    (place, kind): (&str, EventKind),
) -> Result<(), Error> {
    const BETTER: &str = "adit trace can follow such calls";
    let inlined = points.extract_if(.., |point| point.routine != 0).count();
    let refusal = module.binary.is_go().then_some("Go dies of a uretprobe");
    if let Some(why) = refusal.or(points.is_empty().then_some("it is always inlined")) {
        return Err(Error::Probe(format!("`{place}` has no definition: {why}\n  {BETTER}")));
    }
    if inlined > 0 {
        log::warn!("`{place}` has no definition for its inlined instances; {BETTER}");
    }
    if kind == EventKind::Uprobe {
        log::warn!(
            "once enabled, `{place}` kills any process that unwinds or switches stacks in such a call; adit trace does not"
        );
    }
    points.iter_mut().for_each(|point| *point = point.function_entry());
    Ok(())
}

/// Drops the points where a trap would be refused, or could corrupt the program.
fn keep_safe<'d>(
    module: &Module<'d>,
    points: &mut Vec<Point<'d>>,
    place: &str,
) -> Result<(), Error> {
    const WHY: &str =
        "the kernel cannot safely trap the instruction there; adit trace moves off it";
    let is_unsafe = |point: &mut Point<'d>| {
        trap_offset(module.binary, point.view.address, point.is_function_entry()).is_none()
    };
    let dropped = Vec::from_iter(points.extract_if(.., is_unsafe).map(|point| point.view.address));
    if points.is_empty() {
        return Err(Error::Probe(format!("`{place}` has no definition: {WHY}")));
    }
    dropped
        .iter()
        .for_each(|address| log::warn!("`{place}` has no definition at {address}: {WHY}"));
    Ok(())
}

/// tracefs opens a binary by its path, which must lead to the very file and be one word.
fn path_for_tracefs(binary: &Binary) -> Result<PathBuf, Error> {
    let path = binary.path();
    let identity = |metadata: fs::Metadata| (metadata.dev(), metadata.ino());
    let is_plain =
        |text: &str| !text.contains(|c: char| c.is_whitespace() || c.is_control() || c == '#');
    let why = if !path.to_str().is_some_and(is_plain) {
        "its path has a character that a definition cannot hold"
    } else if fs::metadata(path).map(identity).ok() != binary.file().metadata().map(identity).ok() {
        "it has been replaced or deleted, or is in another mount namespace"
    } else {
        return Ok(path.to_owned());
    };
    Err(Error::Probe(format!(
        "tracefs cannot open {}: {why}\n  adit trace can probe it",
        path.display()
    )))
}

/// The probe's values by their keys, with `$params` and `$vars` spelt out.
fn expand(probe: &Probe, scope: &Scope<'_, '_>) -> Result<Vec<(String, Expr)>, Error> {
    let variable = |name: &str| (name.to_owned(), Expr::Name(name.to_owned()));
    let mut values = Vec::new();
    // As in perf, a USDT probe comes with its arguments.
    let implied =
        scope.point.marker.filter(|_| probe.arguments.is_empty()).map(|_| Argument::Parameters);
    let parameters = scope.parameter_names();
    for argument in probe.arguments.iter().chain(&implied) {
        match argument {
            Argument::Value { key, expr, .. } => values.push((key.clone(), expr.clone())),
            Argument::Result => {}
            _ if parameters.is_none() => return Err(undescribed(scope.module, &probe.place)),
            Argument::Parameters => {
                values.extend(parameters.iter().flatten().copied().map(variable));
            }
            Argument::Variables => values.extend(scope.variable_names().into_iter().map(variable)),
        }
    }
    let mut seen = HashSet::new();
    values.retain(|(key, _)| seen.insert(key.clone()));
    Ok(values)
}

fn fetch(
    fetcher: &Fetcher,
    scope: &Scope<'_, '_>,
    probe: &Probe,
    key: &str,
    expr: &Expr,
) -> Result<String, Error> {
    // Alone in a probe, a value has all of the record's fields.
    let arguments =
        vec![Argument::Value { key: key.to_owned(), expr: expr.clone(), is_named: true }];
    let draft = request::draft(scope, &Probe { arguments, ..probe.clone() }, &Query::default());
    if let Some(error) = draft.errors.into_iter().flatten().next() {
        return Err(explain(&probe.place, error, Some(scope)));
    }
    // A return's first field is its duration.
    let fields = draft.request.fields.get(usize::from(probe.on_return)..).unwrap_or_default();
    let layouts = draft.values.iter().map(|(_, layout)| fetcher.argument(layout, fields));
    layouts.collect::<Result<_, _>>().map_err(|why| {
        Error::Probe(format!("tracefs cannot fetch `{key}` at {}: {why}", probe.place))
    })
}
