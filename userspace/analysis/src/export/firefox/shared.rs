//! The tables that a profile's threads share: from stacks down to libraries.

use std::borrow::Cow;
use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use adit_value::Json;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use serde_json::{Value, json};

use super::table::Table;
use super::{KERNEL, USER};
use crate::export::{Object, Timeline};

/// The kind of resource that a program or a library is.
const LIBRARY: u8 = 1;

type Set<T> = IndexSet<T, RandomState>;

#[derive(Default)]
pub(super) struct Shared<'a> {
    /// The timeline's names come first, and so keep their numbers.
    strings: Set<Cow<'a, str>>,
    objects: Set<&'a Arc<Object>>,
    /// Their paths, among the strings.
    sources: Set<u32>,
    functions: Set<Function>,
    frames: Vec<Frame>,
    /// A tree of frames. Each node has its caller's node, and its own frame.
    nodes: Set<(Option<u32>, u32)>,
    /// The node of each of the timeline's stacks.
    pub(super) stacks: Vec<Option<u32>>,
}

#[derive(PartialEq, Eq, Hash)]
struct Function {
    name: u32,
    object: Option<u32>,
    source: Option<u32>,
}

struct Frame {
    function: u32,
    /// The viewer has 32 bits for it.
    address: Option<i32>,
    line: Option<u64>,
    inline_depth: u8,
    is_kernel: bool,
}

impl<'a> Shared<'a> {
    pub(super) fn new(timeline: &'a Timeline) -> Self {
        let strings = timeline.names.iter().map(Cow::from).collect();
        let mut shared = Self { strings, ..Self::default() };
        let frames =
            Vec::from_iter((0..timeline.locations.len()).map(|at| shared.add(timeline, at)));
        // A stack mostly begins as the one before did, and the nodes of that part need no search.
        let mut path = Vec::<(u32, Option<u32>)>::new();
        for stack in timeline.stacks.iter() {
            let same = path.iter().zip(stack.iter().rev()).take_while(|(a, b)| a.0 == **b).count();
            path.truncate(same);
            for &location in stack.iter().rev().skip(same) {
                let call = |caller, frame| Some(shared.nodes.insert_full((caller, frame)).0 as u32);
                let caller = path.last().and_then(|&(_, node)| node);
                path.push((location, frames[location as usize].clone().fold(caller, call)));
            }
            shared.stacks.push(path.last().and_then(|&(_, node)| node));
        }
        shared
    }

    /// Adds the frames of a location, the outermost first.
    fn add(&mut self, timeline: &'a Timeline, location: usize) -> Range<u32> {
        let (location, first) = (&timeline.locations[location], self.frames.len() as u32);
        let object = location.object.as_ref().map(|it| self.objects.insert_full(it).0 as u32);
        for (depth, frame) in location.frames.iter().rev().enumerate() {
            let name = self.string(location.name(frame));
            let source = frame.line.as_ref().map(|(path, _)| self.string(path.to_string_lossy()));
            let source = source.map(|path| self.sources.insert_full(path).0 as u32);
            self.frames.push(Frame {
                function: self.functions.insert_full(Function { name, object, source }).0 as u32,
                address: object.and(location.address.try_into().ok()),
                line: frame.line.as_ref().map(|&(_, line)| line),
                inline_depth: depth.try_into().unwrap_or(u8::MAX),
                is_kernel: location.is_kernel,
            });
        }
        first..self.frames.len() as u32
    }

    pub(super) fn string(&mut self, text: Cow<'a, str>) -> u32 {
        self.strings.insert_full(text).0 as u32
    }

    /// Writes the members `libs` and `shared`, each after a comma.
    pub(super) fn write(mut self, out: &mut dyn Write) -> io::Result<()> {
        let objects = Vec::from_iter(self.objects.iter().copied().zip(0u32..));
        let names = Vec::from_iter(objects.iter().map(|(it, _)| self.string((&it.name).into())));
        out.write_all(br#","libs":"#)?;
        Json::write(&Vec::from_iter(objects.iter().map(|(object, _)| library(object))), &mut *out)?;
        out.write_all(br#","shared":{"stringArray":"#)?;
        Json::write(&Vec::from_iter(self.strings), &mut *out)?;

        Table::new("stackTable", &Vec::from_iter(self.nodes), out)?
            .column("prefix", |&(caller, _)| caller)?
            .column("frame", |&(_, frame)| frame)?
            .end("")?;
        Table::new("frameTable", &self.frames, out)?
            .column("func", |frame| frame.function)?
            .column("address", |frame| frame.address.unwrap_or(-1))?
            .column("line", |frame| frame.line)?
            .column("inlineDepth", |frame| frame.inline_depth)?
            .column("category", |frame| if frame.is_kernel { KERNEL } else { USER })?
            .column("subcategory", |_| 0)?
            .nulls(&["nativeSymbol", "innerWindowID", "column"])?
            .end("")?;
        Table::new("funcTable", &Vec::from_iter(self.functions), out)?
            .column("name", |function| function.name)?
            .column("resource", |function| function.object.map_or(-1, i64::from))?
            .column("source", |function| function.source)?
            .column("isJS", |_| false)?
            .column("relevantForJS", |_| false)?
            .nulls(&["lineNumber", "columnNumber"])?
            .end("")?;
        Table::new("resourceTable", &objects, out)?
            .column("lib", |&(_, index)| index)?
            .column("name", |&(_, index)| names[index as usize])?
            .column("type", |_| LIBRARY)?
            .nulls(&["host"])?
            .end("")?;
        Table::new("sources", &Vec::from_iter(self.sources), out)?
            .column("filename", |&path| path)?
            .nulls(&["id"])?
            .end("")?;
        Table::<()>::new("nativeSymbols", &[], out)?
            .nulls(&["libIndex", "address", "name", "functionSize"])?
            .end("}")
    }
}

fn library(Object { path, name, build_id }: &Object) -> Value {
    // Symbol servers know a file by a GUID of the start of its build id, and an age of 0.
    let mut guid = [0; 16];
    guid.iter_mut().zip(build_id.unwrap_or_default().as_bytes()).for_each(|(to, from)| *to = *from);
    [0..4, 4..6, 6..8].into_iter().for_each(|field| guid[field].reverse());
    json!({
        "name": name, "path": path, "debugName": name, "debugPath": path, "arch": null,
        "breakpadId": format!("{:032X}0", u128::from_be_bytes(guid)),
        "codeId": build_id.map(|id| id.to_string()),
    })
}
