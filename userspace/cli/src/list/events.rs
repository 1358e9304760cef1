//! The events of each source, in one form.

use adit_capture::RunningKernel;
use adit_capture::events::{Catalog, is_supported};
use adit_perfdata::{Attr, EventField, Shape};
use adit_probe::{KernelFunction, KernelSource, inspect};
use adit_symbols::Binary;
use anyhow::{Result, ensure};
use rayon::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Hardware,
    Software,
    Tool,
    Cache,
    Pmu,
    Tracepoint,
    Function,
    Marker,
}

impl Kind {
    pub(super) const COUNTED: [Self; 5] =
        [Self::Hardware, Self::Software, Self::Tool, Self::Cache, Self::Pmu];
    pub(super) const PROBED: [Self; 3] = [Self::Tracepoint, Self::Function, Self::Marker];

    /// What a pattern can call it. JSON has the first.
    pub(super) fn words(self) -> &'static [&'static str] {
        match self {
            Self::Hardware => &["hardware", "hw"],
            Self::Software => &["software", "sw"],
            Self::Tool => &["tool"],
            Self::Cache => &["cache", "hwcache"],
            Self::Pmu => &["pmu"],
            Self::Tracepoint => &["tracepoint"],
            Self::Function => &["kernel"],
            Self::Marker => &["sdt"],
        }
    }
}

pub(super) struct Event {
    /// An event or a probe, as it stands.
    pub(super) name: String,
    pub(super) synonyms: &'static [&'static str],
    /// The terms that a PMU's event stands for.
    pub(super) terms: Option<String>,
    pub(super) kind: Kind,
    /// Its module or binary.
    pub(super) home: Option<String>,
    /// What a probe can name there, each with its type or operand, if that is known.
    pub(super) values: Option<Vec<(String, String)>>,
}

impl Event {
    fn new(name: String, kind: Kind) -> Self {
        Self { name, kind, synonyms: &[], terms: None, home: None, values: None }
    }
}

/// Those that this machine has counters for, or measures otherwise.
pub(super) fn counted(wanted: impl Fn(Kind, &str) -> bool) -> Vec<Event> {
    let is_wanted = |event: &Event| {
        event.synonyms.iter().chain([&&*event.name]).any(|name| wanted(event.kind, name))
    };
    let generic = |attr: Attr| {
        let kind = match attr.kind {
            Attr::HARDWARE => Kind::Hardware,
            Attr::SOFTWARE => Kind::Software,
            _ => Kind::Cache,
        };
        let event = Event { synonyms: attr.synonyms(), ..Event::new(attr.name(), kind) };
        Some(event).filter(|event| is_wanted(event) && is_supported(attr))
    };
    let tools = Catalog::tool_events().map(|name| Event::new(name.into(), Kind::Tool));
    let of_pmu = |(name, terms)| Event { terms: Some(terms), ..Event::new(name, Kind::Pmu) };
    let others = tools.into_iter().chain(Catalog::running().pmu_events().into_iter().map(of_pmu));
    let mut events =
        Vec::from_iter(Attr::generic().filter_map(generic).chain(others.filter(is_wanted)));
    events.sort_by(|a, b| (a.kind, &a.name).cmp(&(b.kind, &b.name)));
    events
}

/// Each has a file for its fields, so those are read only `with_values`.
pub(super) fn tracepoints(
    kernel: &RunningKernel,
    wanted: impl Fn(Kind, &str) -> bool + Sync,
    with_values: bool,
) -> Result<Vec<Event>> {
    let (tracefs, kind) = (kernel.tracefs()?, Kind::Tracepoint);
    let value = |EventField { name, ty, shape, .. }| match shape {
        Shape::Plain => (name, ty),
        Shape::Array(Some(len)) => (name, format!("{ty}[{len}]")),
        _ => (name, format!("{ty}[]")),
    };
    let event = |name: String| {
        let format = if with_values { tracefs.format(&name)? } else { None };
        let values = format.map(|format| format.fields.into_iter().map(value).collect());
        Ok(Event { values, ..Event::new(name, kind) })
    };
    tracefs.tracepoints()?.into_par_iter().filter(|name| wanted(kind, name)).map(event).collect()
}

pub(super) fn functions(
    kernel: &RunningKernel,
    wanted: impl Fn(Kind, &str) -> bool,
    with_values: bool,
) -> Result<Vec<Event>> {
    ensure!(
        kernel.symbols().functions().next().is_some(),
        "the kernel hides its functions' addresses in /proc/kallsyms\n  run adit with sudo"
    );
    let (kind, probe) = (Kind::Function, |name: &str| ["kernel:", name].concat());
    let event = |KernelFunction { name, module, mut parameters, result }| {
        let result = result.filter(|ty| ty != "void").map(|ty| ("$retval".to_owned(), ty));
        parameters.iter_mut().for_each(|values| values.extend(result.clone()));
        Event { home: module, values: parameters, ..Event::new(probe(&name), kind) }
    };
    let functions =
        adit_probe::kernel_functions(kernel, |name| wanted(kind, &probe(name)), with_values);
    Ok(functions.into_par_iter().map(event).collect())
}

/// One for each name, with the operands of its first site.
pub(super) fn markers(binary: &Binary, wanted: impl Fn(Kind, &str) -> bool) -> Result<Vec<Event>> {
    let (kind, home) = (Kind::Marker, Some(binary.path().display().to_string()));
    let mut markers = inspect::markers(binary)?;
    markers.retain(|marker| wanted(kind, &marker.event));
    markers.dedup_by(|a, b| a.event == b.event);
    let event = |inspect::MarkerSite { event, arguments }| Event {
        home: home.clone(),
        values: Some(arguments),
        ..Event::new(event, kind)
    };
    Ok(markers.into_iter().map(event).collect())
}
