//! A sequence of packets, in which a name or a stack is written once and then goes by a number.

use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use foldhash::HashMap;

use super::messages::{Defaults, Frame, Interned, Mapping, Packet, Stack, Text};
use crate::export::{Location, Object, Timeline};

pub(super) struct Sequence<'a> {
    timeline: &'a Timeline,
    id: u32,
    /// What the next packet has to introduce.
    new: Option<Box<Interned>>,
    /// Whether each of the timeline's has been. Their numbers are one more than their indices.
    names: Vec<bool>,
    stacks: Vec<bool>,
    /// The numbers of each location's frames, the outermost first.
    frames: Vec<Range<u64>>,
    mappings: HashMap<Option<&'a Arc<Object>>, u64>,
    texts: HashMap<(Table, Vec<u8>), u64>,
    frame_count: u64,
    bytes: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Table {
    Functions,
    Sources,
    PathParts,
    BuildIds,
}

impl<'a> Sequence<'a> {
    pub(super) fn begin(
        timeline: &'a Timeline,
        id: u32,
        defaults: Option<Defaults>,
        out: &mut dyn Write,
    ) -> io::Result<Self> {
        let mut sequence = Self {
            timeline,
            id,
            new: None,
            names: vec![false; timeline.names.len()],
            stacks: vec![false; timeline.stacks.len()],
            frames: vec![0..0; timeline.locations.len()],
            mappings: HashMap::default(),
            texts: HashMap::default(),
            frame_count: 0,
            bytes: Vec::new(),
        };
        let (defaults, sequence_flags) = (defaults.map(Box::new), Packet::STATE_CLEARED);
        sequence.write(Packet { defaults, sequence_flags, ..Packet::default() }, out)?;
        Ok(sequence)
    }

    pub(super) fn write(&mut self, mut packet: Packet, out: &mut dyn Write) -> io::Result<()> {
        (packet.sequence, packet.interned) = (self.id, self.new.take());
        packet.sequence_flags |= Packet::NEEDS_STATE;
        self.bytes.clear();
        prost::encoding::message::encode(Packet::TAG, &packet, &mut self.bytes);
        out.write_all(&self.bytes)
    }

    pub(super) fn name(&mut self, index: u32) -> u64 {
        let id = u64::from(index) + 1;
        if !std::mem::replace(&mut self.names[index as usize], true) {
            let bytes = self.timeline.names[index as usize].clone().into_bytes();
            self.new.get_or_insert_default().event_names.push(Text { id, bytes });
        }
        id
    }

    pub(super) fn stack(&mut self, index: u32) -> u64 {
        let id = u64::from(index) + 1;
        if !std::mem::replace(&mut self.stacks[index as usize], true) {
            let locations = self.timeline.stacks.get(index).iter().rev();
            let frames = locations.flat_map(|&location| self.frames(location as usize)).collect();
            self.new.get_or_insert_default().stacks.push(Stack { id, frames });
        }
        id
    }

    fn frames(&mut self, index: usize) -> Range<u64> {
        if self.frames[index].is_empty() {
            let (location, first) = (&self.timeline.locations[index], self.frame_count + 1);
            let mapping = self.mapping(location);
            for frame in location.frames.iter().rev() {
                let function = self.text(Table::Functions, location.name(frame).as_bytes());
                let (source, line) = frame.line.as_ref().map_or((0, 0), |(path, line)| {
                    (self.text(Table::Sources, path.as_os_str().as_bytes()), *line as u32)
                });
                self.frame_count += 1;
                let (id, address) = (self.frame_count, location.address);
                let frame = Frame { id, function, mapping, address, source, line };
                self.new.get_or_insert_default().frames.push(frame);
            }
            self.frames[index] = first..self.frame_count + 1;
        }
        self.frames[index].clone()
    }

    fn mapping(&mut self, location: &'a Location) -> u64 {
        let (object, id) = (location.object.as_ref(), self.mappings.len() as u64 + 1);
        let known = *self.mappings.entry(object).or_insert(id);
        if known == id {
            let parts = object.map_or("[unknown]", |it| &it.path).split('/');
            let parts = parts.filter(|part| !part.is_empty());
            let path = parts.map(|part| self.text(Table::PathParts, part.as_bytes())).collect();
            let build_id = object.and_then(|it| it.build_id).unwrap_or_default();
            let build_id = self.text(Table::BuildIds, build_id.as_bytes());
            self.new.get_or_insert_default().mappings.push(Mapping { id, build_id, path });
        }
        known
    }

    fn text(&mut self, table: Table, bytes: &[u8]) -> u64 {
        let id = self.texts.len() as u64 + 1;
        *self.texts.entry((table, bytes.to_vec())).or_insert_with(|| {
            let new = self.new.get_or_insert_default();
            let texts = match table {
                Table::Functions => &mut new.functions,
                Table::Sources => &mut new.sources,
                Table::PathParts => &mut new.path_parts,
                Table::BuildIds => &mut new.build_ids,
            };
            texts.push(Text { id, bytes: bytes.to_vec() });
            id
        })
    }
}
