//! The format of Perfetto: packets of a protocol buffer.
//!
//! Calls are slices and hits are instants, on the track of their thread. Samples are as Perfetto's
//! own profiler writes them, in a sequence for each event.

mod messages;
mod sequence;

use std::io::{self, Write};

use adit_perfdata::UNKNOWN;
use foldhash::{HashMap, HashSet};
use serde_json::Value;

use self::messages::{
    Annotation, Defaults, Event, Packet, Process, Sample, SampleDefaults, Scalar, Thread, Timebase,
    Track,
};
use self::sequence::Sequence;
use super::Timeline;
use super::timeline::{Span, Tick};

struct Writer<'a> {
    timeline: &'a Timeline,
    sequence: Sequence<'a>,
    out: &'a mut dyn Write,
    tracks: u64,
}

/// Writes all of `timeline`.
pub fn write(timeline: &Timeline, out: &mut dyn Write) -> io::Result<()> {
    let sequence = Sequence::begin(timeline, 1, None, out)?;
    let (mut writer, mut pids) =
        (Writer { timeline, sequence, out, tracks: 0 }, HashSet::default());
    for (&(pid, tid), track) in &timeline.tracks {
        if pids.insert(pid) {
            let process = Process { pid: pid as i32, name: timeline.process_name(pid, track) };
            writer.track(Track { process: Some(process), ..Track::default() })?;
        }
        let thread = Thread { pid: pid as i32, tid: tid as i32, name: track.name() };
        let own = writer.track(Track { thread: Some(thread), ..Track::default() })?;
        for (index, lane) in track.lanes.iter().enumerate() {
            let further = Track { name: "more calls".into(), parent: own, ..Track::default() };
            let id = if index == 0 { own } else { writer.track(further)? };
            writer.lane(lane, id)?;
        }
        track.instants.iter().try_for_each(|hit| writer.start(hit, Event::INSTANT, own))?;
    }
    (0..timeline.measures.len() as u32).try_for_each(|event| samples(timeline, event, writer.out))
}

impl Writer<'_> {
    fn track(&mut self, track: Track) -> io::Result<u64> {
        self.tracks += 1;
        let track = Some(Box::new(Track { id: self.tracks, ..track }));
        self.sequence.write(Packet { track, ..Packet::default() }, self.out)?;
        Ok(self.tracks)
    }

    fn lane(&mut self, spans: &[Span], track: u64) -> io::Result<()> {
        let mut open = Vec::new();
        for span in spans.iter().map(Some).chain([None]) {
            let depth = span.map_or(0, |span| open.len().min(span.depth as usize));
            for end in open.drain(depth..).rev() {
                self.event(end, Event { kind: Event::END, track, ..Event::default() })?;
            }
            if let Some(span) = span {
                self.start(span, Event::BEGIN, track)?;
                open.push(span.end);
            }
        }
        Ok(())
    }

    fn start(&mut self, span: &Span, kind: i32, track: u64) -> io::Result<()> {
        let annotations = self.timeline.values(span).into_iter().map(annotation).collect();
        let stack = span.stack.map_or(0, |stack| self.sequence.stack(stack));
        let name = self.sequence.name(span.name);
        self.event(span.start, Event { annotations, kind, name, track, stack })
    }

    fn event(&mut self, time: u64, event: Event) -> io::Result<()> {
        let packet = Packet { timestamp: Some(time), event: Some(event), ..Packet::default() };
        self.sequence.write(packet, self.out)
    }
}

fn samples(timeline: &Timeline, event: u32, out: &mut dyn Write) -> io::Result<()> {
    let mut ticks = timeline.ticks.iter().filter(|tick| tick.event == event).peekable();
    if ticks.peek().is_none() {
        return Ok(());
    }
    let timebase = Timebase { name: timeline.measures[event as usize].name.clone() };
    let defaults = Defaults { samples: SampleDefaults { timebase } };
    let mut sequence = Sequence::begin(timeline, event + 2, Some(defaults), out)?;
    let mut counts = HashMap::<u32, u64>::default();
    ticks.try_for_each(|&Tick { time, period, track, cpu, stack, .. }| {
        let (pid, tid) = timeline.tracks.keys()[track as usize];
        let count = counts.entry(cpu).or_default();
        *count = count.saturating_add(period);
        let is_kernel = timeline.locations[timeline.stacks.get(stack)[0] as usize].is_kernel;
        let mode = if is_kernel { Sample::KERNEL } else { Sample::USER };
        let (cpu, stack) = (Some(cpu).filter(|&cpu| cpu != UNKNOWN), sequence.stack(stack));
        let sample = Some(Sample { cpu, pid, tid, stack, mode, count: *count });
        sequence.write(Packet { timestamp: Some(time), sample, ..Packet::default() }, out)
    })
}

fn annotation((name, value): (String, Value)) -> Annotation {
    let mut it = Annotation { name, ..Annotation::default() };
    match value {
        Value::Object(members) if !members.is_empty() => {
            it.members = members.into_iter().map(annotation).collect();
        }
        Value::Array(items) if !items.is_empty() => {
            it.items = items.into_iter().map(|item| annotation((String::new(), item))).collect();
        }
        Value::Bool(truth) => it.scalar = Some(Scalar::Truth(truth)),
        Value::Number(number) => {
            let whole =
                number.as_i64().map(Scalar::Signed).or(number.as_u64().map(Scalar::Unsigned));
            it.scalar = whole.or(number.as_f64().map(Scalar::Real));
        }
        Value::String(text) => it.scalar = Some(Scalar::Text(text)),
        empty => it.scalar = Some(Scalar::Text(empty.to_string())),
    }
    it
}
