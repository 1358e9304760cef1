//! What each thread did, in order of time.
//!
//! ```text
//! samples of counters ──────────────────────> Ticks
//! hits of probes and tracepoints ─┬─────────> a thread's instants
//!                     with a duration ─ nest ─┐
//! calls in a hardware trace ──────────────────┴─> its lanes of Spans
//! ```

mod collect;
mod nest;

use std::ops::Range;
use std::sync::Arc;

use adit_perfdata::Mode;
use adit_value::to_printable;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use serde_json::{Map, Value};

use super::{Location, Measure, resolve};
use crate::calls::{self, Call, Edge, Ending};
use crate::replay::{Outcome, Replay};
use crate::slices::Slices;
use crate::{Detail, Filter, Place, Site};

/// What every format with a time axis is written from. Times are the recording's nanoseconds.
#[derive(Default)]
pub struct Timeline {
    /// One for each event.
    pub(super) measures: Vec<Measure>,
    pub(super) ticks: Vec<Tick>,
    /// By process and thread.
    pub(super) tracks: IndexMap<(u32, u32), Track, RandomState>,
    pub(super) locations: Vec<Location>,
    /// Locations, the innermost first.
    pub(super) stacks: Slices<u32>,
    /// Those of events and functions.
    pub(super) names: IndexSet<String, RandomState>,
    /// The values of all spans. Each's begin with an object of JSON.
    json: Vec<u8>,
}

/// A sample of a counter.
#[derive(Clone, Copy)]
pub(super) struct Tick {
    pub(super) time: u64,
    pub(super) period: u64,
    pub(super) event: u32,
    pub(super) track: u32,
    pub(super) cpu: u32,
    pub(super) stack: u32,
}

/// One thread.
#[derive(Default)]
pub(super) struct Track {
    /// The last that it had.
    name: Arc<[u8]>,
    pub(super) instants: Vec<Span>,
    /// In each, two spans are apart or one is within the other, and then it comes after that.
    pub(super) lanes: Vec<Vec<Span>>,
}

/// A call, or a hit that took no time.
#[derive(Clone)]
pub(super) struct Span {
    pub(super) name: u32,
    /// That of a hit.
    pub(super) event: Option<u32>,
    pub(super) start: u64,
    pub(super) end: u64,
    /// How many of its lane's are around it.
    pub(super) depth: u32,
    pub(super) stack: Option<u32>,
    values: Range<usize>,
}

impl Timeline {
    /// Reads the samples of these `events`.
    pub fn of_recording(
        replay: Replay,
        events: &[usize],
        filter: &Filter,
        max_stack: Option<usize>,
        detail: Detail,
    ) -> Result<(Self, Outcome), adit_perfdata::Error> {
        let objects = Arc::clone(replay.objects());
        let (mut timeline, sites, outcome) = collect::all(replay, events, filter, max_stack)?;
        timeline.measures = outcome.header.events.iter().map(Measure::of).collect();
        timeline.locations = resolve(&sites, &objects, detail);
        for track in timeline.tracks.values_mut() {
            track.lanes = nest::lanes(track.lanes.pop().unwrap_or_default());
        }
        Ok((timeline, outcome))
    }

    /// Adds the calls in the trace of `replay` that last long enough and are not too deep.
    pub fn add_calls(
        &mut self,
        replay: Replay,
        filter: &Filter,
        min_duration: u64,
        max_depth: u32,
    ) -> Result<(), calls::Error> {
        let objects = Arc::clone(replay.objects());
        let notes = [r#"{"cut":true}"#, r#"{"unwound":true}"#].map(|it| self.keep(it.as_bytes()));
        let mut functions = IndexSet::<Place, RandomState>::default();
        // For each track, and each CPU of the idle one, its calls and which of those are open.
        let mut found = IndexMap::<_, (Vec<Span>, Vec<usize>), RandomState>::default();
        let sink = &mut |owner: &calls::Owner, edge, call: &Call| {
            let track = self.track(owner.pid, owner.tid, &owner.name);
            let (spans, open) = found.entry((track, owner.cpu)).or_default();
            let values = match (call.duration(), call.ending) {
                (None, _) => notes[0].clone(),
                (_, Ending::Unwound) => notes[1].clone(),
                _ => 0..0,
            };
            let (name, ended) = (functions.insert_full(call.function).0 as u32, edge == Edge::End);
            let place = if ended { open.pop() } else { None };
            let (start, end, depth) = (call.start, call.end.max(call.start), open.len() as u32);
            let span = Span { name, event: None, start, end, depth, stack: None, values };
            open.extend((edge == Edge::Begin).then_some(spans.len()));
            match place {
                Some(place) => spans[place] = span,
                None => spans.push(span),
            }
            Ok(())
        };
        calls::follow(replay, filter, Some(calls::Timeline { min_duration, max_depth, sink }))?;

        let site = |place| Site { place, mode: Mode::User, is_return: false };
        let sites = Vec::from_iter(functions.into_iter().map(site));
        let starts = resolve(&sites, &objects, Detail { inlines: false, lines: false });
        let names = Vec::from_iter(starts.iter().map(|start| match &start.frames[0].function {
            Some(name) => self.name(name),
            None => self.name(&format!("{:#x} {}", start.address, start.name(&start.frames[0]))),
        }));
        for ((track, _), (mut spans, _)) in found {
            spans.iter_mut().for_each(|span| span.name = names[span.name as usize]);
            self.tracks[track as usize].lanes.insert(0, spans);
        }
        Ok(())
    }

    /// How many calls it has.
    pub fn calls(&self) -> usize {
        self.tracks.values().flat_map(|track| &track.lanes).map(Vec::len).sum()
    }

    /// Whether it has nothing to show.
    pub fn is_empty(&self) -> bool {
        self.tracks.is_empty()
    }

    /// The times of the first and of the last thing in it.
    pub(super) fn extent(&self) -> [u64; 2] {
        let lists = self.tracks.values().flat_map(|it| it.lanes.iter().chain([&it.instants]));
        let spans = lists.flatten().map(|span| [span.start, span.end]);
        let all = spans.chain(self.ticks.iter().map(|tick| [tick.time; 2]));
        all.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]).unwrap_or_default()
    }

    /// That of its first thread if that is here, or else of `track`.
    pub(super) fn process_name(&self, pid: u32, track: &Track) -> String {
        self.tracks.get(&(pid, pid)).unwrap_or(track).name()
    }

    pub(super) fn values(&self, span: &Span) -> Map<String, Value> {
        let objects = serde_json::Deserializer::from_slice(&self.json[span.values.clone()]);
        objects.into_iter().next().and_then(Result::ok).unwrap_or_default()
    }

    fn track(&mut self, pid: u32, tid: u32, name: &Arc<[u8]>) -> u32 {
        let entry = self.tracks.entry((pid, tid));
        let (index, track) = (entry.index(), entry.or_default());
        if !Arc::ptr_eq(&track.name, name) {
            track.name = Arc::clone(name);
        }
        index as u32
    }

    fn name(&mut self, name: &str) -> u32 {
        let known = self.names.get_index_of(name);
        known.unwrap_or_else(|| self.names.insert_full(name.to_owned()).0) as u32
    }

    fn keep(&mut self, json: &[u8]) -> Range<usize> {
        self.json.extend_from_slice(json);
        self.json.len() - json.len()..self.json.len()
    }
}

impl Track {
    pub(super) fn name(&self) -> String {
        to_printable(&self.name)
    }
}
