//! Hits and calls, as markers.
//!
//! The viewer gives each name of a marker a band, and stacks those that overlap in it. So all calls
//! have one name, and what was called is in their data.

use std::io::{self, Write};

use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use serde_json::{Map, Value, json};

use super::table::Table;
use super::{Axis, HITS};
use crate::export::Timeline;
use crate::export::timeline::{Span, Track};

const INSTANT: u8 = 0;
const INTERVAL: u8 = 1;

pub(super) struct Markers<'a> {
    timeline: &'a Timeline,
    axis: Axis,
    /// The name of all calls, among the strings.
    calls: u32,
    /// For each event, or for the calls of a hardware trace, the keys of the values so far.
    schemas: IndexMap<Option<u32>, IndexSet<String, RandomState>, RandomState>,
}

impl<'a> Markers<'a> {
    pub(super) fn new(timeline: &'a Timeline, axis: Axis, calls: u32) -> Self {
        Self { timeline, axis, calls, schemas: IndexMap::default() }
    }

    /// Writes the member `markers` of a thread. `stacks` has the node of each stack.
    pub(super) fn write(
        &mut self,
        track: &Track,
        stacks: &[Option<u32>],
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let calls = track.lanes.iter().flatten().map(|span| (span, INTERVAL));
        let mut all = Vec::from_iter(calls.chain(track.instants.iter().map(|it| (it, INSTANT))));
        all.sort_by_key(|(span, _)| span.start);
        let (axis, calls) = (self.axis, self.calls);
        Table::new("markers", &all, out)?
            .column("name", |&(span, phase)| if phase == INSTANT { span.name } else { calls })?
            .column("startTime", |(span, _)| axis.at(span.start))?
            .column("endTime", |&(span, phase)| (phase == INTERVAL).then(|| axis.at(span.end)))?
            .column("phase", |&(_, phase)| phase)?
            .column("category", |_| HITS)?
            .column("data", |(span, _)| self.data(span, stacks))?
            .end("")
    }

    /// What tells the viewer how to show those that have been written.
    pub(super) fn schemas(&self) -> Vec<Value> {
        let schema = |(index, keys): (usize, &IndexSet<String, _>)| {
            let mut label = "{marker.data.name}".to_owned();
            let mut fields =
                vec![json!({"key": "name", "label": "Name", "format": "unique-string"})];
            for (at, key) in keys.iter().enumerate() {
                label += &format!(" {}={{marker.data.v{at}}}", key.replace(['{', '}'], ""));
                fields.push(json!({"key": format!("v{at}"), "label": key, "format": "string"}));
            }
            let is_hit = self.schemas.keys()[index].is_some();
            let label = if is_hit { &label } else { "{marker.data.name}" };
            json!({
                "name": format!("adit{index}"), "fields": fields,
                "display": ["marker-chart", "marker-table"],
                "chartLabel": label, "tableLabel": label, "tooltipLabel": "{marker.data.name}",
            })
        };
        self.schemas.values().enumerate().map(schema).collect()
    }

    fn data(&mut self, span: &Span, stacks: &[Option<u32>]) -> Map<String, Value> {
        let (entry, mut data) = (self.schemas.entry(span.event), Map::new());
        data.insert("type".into(), format!("adit{}", entry.index()).into());
        data.insert("name".into(), span.name.into());
        let keys = entry.or_default();
        for (key, value) in self.timeline.values(span) {
            // As text, since the viewer's numbers have 53 bits.
            let text = if let Value::String(text) = value { text } else { value.to_string() };
            data.insert(format!("v{}", keys.insert_full(key).0), text.into());
        }
        if let Some(stack) = span.stack {
            let cause = json!({"time": self.axis.at(span.end), "stack": stacks[stack as usize]});
            data.insert("cause".into(), cause);
        }
        data
    }
}
