//! The processed format of the Firefox Profiler, which is JSON.
//!
//! A thread has samples of one kind only, so it is there once for each event that sampled it.

mod markers;
mod shared;
mod table;

use std::collections::BTreeMap;
use std::io::{self, Write};

use adit_value::Json;
use serde_json::{Value, json};

use self::markers::Markers;
use self::shared::Shared;
use self::table::Table;
use super::Timeline;
use super::timeline::{Tick, Track};

/// The first in which threads share their tables. The viewer upgrades it to its own.
const VERSION: u32 = 60;
const CATEGORIES: [(&str, &str); 4] =
    [("Other", "grey"), ("User", "yellow"), ("Kernel", "orange"), ("Events", "blue")];
const USER: u8 = 1;
const KERNEL: u8 = 2;
const HITS: u8 = 3;

/// Turns times into the milliseconds since this one.
#[derive(Clone, Copy)]
struct Axis(u64);

impl Axis {
    fn at(self, time: u64) -> f64 {
        (time - self.0) as f64 / 1e6
    }
}

/// Writes all of `timeline`, which is of what `title` says.
pub fn write(timeline: &Timeline, title: &str, out: &mut dyn Write) -> io::Result<()> {
    let [start, end] = timeline.extent();
    let (mut shared, axis) = (Shared::new(timeline), Axis(start));
    let mut markers = Markers::new(timeline, axis, shared.string("Calls".into()));
    let main = timeline.ticks.iter().map(|tick| tick.event).min().unwrap_or(0);
    let tracks = 0..timeline.tracks.len() as u32;
    let mut threads = BTreeMap::from_iter(tracks.map(|track| ((track, main), Vec::new())));
    timeline.ticks.iter().for_each(|it| threads.entry((it.track, it.event)).or_default().push(it));

    out.write_all(br#"{"threads":["#)?;
    for (index, ((track, event), mut ticks)) in threads.into_iter().enumerate() {
        let (track, other) = (track as usize, (event != main).then_some(event as usize));
        out.write_all(if index == 0 { b"" } else { b"," })?;
        begin(&thread(timeline, track, other), out)?;
        let is_clock = timeline.measures.get(event as usize).is_none_or(|it| it.is_clock);
        ticks.sort_by_key(|tick| tick.time);
        let table = Table::new("samples", &ticks, out)?
            .column("time", |tick| axis.at(tick.time))?
            .column("stack", |tick| shared.stacks[tick.stack as usize])?;
        match is_clock {
            true => table.end(r#","weight":null,"weightType":"samples""#)?,
            false => table.column("weight", |it| it.period)?.end(r#","weightType":"samples""#)?,
        }
        let none = Track::default();
        let marked = if other.is_none() { &timeline.tracks[track] } else { &none };
        markers.write(marked, &shared.stacks, out)?;
        out.write_all(b"}")?;
    }
    out.write_all(br#"],"meta":"#)?;
    Json::write(
        &meta(title, axis.at(end), interval(timeline, main), markers.schemas()),
        &mut *out,
    )?;
    shared.write(out)?;
    out.write_all(b"}\n")
}

/// Writes all of an `object` but its end.
fn begin(object: &Value, out: &mut dyn Write) -> io::Result<()> {
    let mut text = Vec::new();
    Json::write(object, &mut text)?;
    out.write_all(&text[..text.len() - 1])
}

/// The thread of a `track`, or its double for the samples of an `other` event.
fn thread(timeline: &Timeline, track: usize, other: Option<usize>) -> Value {
    let ((pid, tid), own) = (timeline.tracks.keys()[track], &timeline.tracks[track]);
    let event = other.map(|event| &timeline.measures[event].name);
    json!({
        "name": event.map_or(own.name(), |event| format!("{} ({event})", own.name())),
        "tid": other.map_or(json!(tid as i32), |event| json!(format!("{tid}.{event}"))),
        "pid": (pid as i32).to_string(), "processName": timeline.process_name(pid, own),
        "isMainThread": pid == tid && other.is_none(), "processType": "default",
        "showMarkersInTimeline": true, "pausedRanges": [],
        "processStartupTime": 0, "processShutdownTime": null,
        "registerTime": 0, "unregisterTime": null,
    })
}

/// The milliseconds between two samples of `event`, if it is a clock.
fn interval(timeline: &Timeline, event: u32) -> Option<f64> {
    timeline.measures.get(event as usize).filter(|measure| measure.is_clock)?;
    let Tick { period, .. } = timeline.ticks.iter().rfind(|tick| tick.event == event)?;
    (*period > 0).then(|| *period as f64 / 1e6)
}

/// Without an `end`, the viewer would hide the markers before the first sample and after the last.
fn meta(title: &str, end: f64, interval: Option<f64>, schemas: Vec<Value>) -> Value {
    let category =
        |(name, colour)| json!({"name": name, "color": colour, "subcategories": ["Other"]});
    json!({
        "preprocessedProfileVersion": VERSION, "version": 33, "product": title, "importedFrom": "adit",
        "interval": interval.unwrap_or(1.0), "startTime": 0, "processType": 0, "stackwalk": 1,
        "profilingStartTime": 0, "profilingEndTime": end + interval.unwrap_or(1e-6),
        "symbolicated": true, "usesOnlyOneStackType": true, "sourceCodeIsNotOnSearchfox": true,
        "categories": CATEGORIES.map(category), "markerSchema": schemas,
    })
}
