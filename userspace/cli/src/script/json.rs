//! A sample as a line of JSON.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use adit_analysis::live::Frame;
use adit_analysis::trace::TraceError;
use adit_analysis::{Detail, Objects, Site, Step, disassemble};
use adit_perfdata::{Branch, DataSource, Kind, Registers};
use adit_pt::Flags;
use adit_value::members::{integer, list, number, pointer, string};
use adit_value::{Format, Json, columns, write_integer};
use foldhash::HashMap;
use serde_json::json;

use super::args::Stacks;
use super::fields::Fields;
use super::line::{Line, Printer, Start};
use super::page::Page;
use super::traced;
use crate::{frames, words};

pub(super) struct JsonPrinter<'a> {
    objects: &'a Objects,
    options: &'a Stacks,
    /// The frames of each site, each after a comma, and whether `--stop-bt` names the last.
    frames: HashMap<Site, (Box<[u8]>, bool)>,
    sources: HashMap<u64, String>,
}

impl Printer for JsonPrinter<'_> {
    fn sample(&mut self, line: Line<'_>, page: &mut Page) {
        let (Line { form, sample, .. }, out) = (line, &mut page.text);
        start(&line.start(), out);
        out.extend_from_slice(br#","event":"#);
        out.extend_from_slice(&form.label);
        number(r#","period":"#, sample.period, out);
        if form.fields.contains(Fields::IP) {
            pointer(r#","ip":"#, sample.ip.0, out);
        }
        out.push(b',');
        form.values.write_json(sample.raw, line.payload, out);
        self.access(line, out);
        machine_state(line, out);
        self.flow(line, out);
        if form.has_chain {
            self.stack(r#","stack":["#, line.chain, out);
        } else if form.fields.contains(Fields::SYM) {
            self.stack(r#","stack":["#, &[line.step()], out);
        }
        if form.is_branch {
            self.stack(r#","target":["#, &[line.thread.find_anywhere(sample.access.address)], out);
        }
        out.extend_from_slice(b"}\n");
    }

    fn record(&mut self, kind: Kind, first: Option<Start<'_>>, text: &[u8], page: &mut Page) {
        let out = &mut page.text;
        first.as_ref().inspect(|first| start(first, out));
        out.push(if first.is_some() { b',' } else { b'{' });
        string(r#""record":"#, kind.name().unwrap_or_default().as_bytes(), out);
        string(r#","text":"#, text.trim_ascii_end(), out);
        out.extend_from_slice(b"}\n");
    }

    fn trace_error(&mut self, error: &TraceError, page: &mut Page) {
        let out = &mut page.text;
        number(r#"{"time_ns":"#, error.time, out);
        words::id(r#","pid":"#, error.pid, out);
        words::id(r#","tid":"#, error.tid, out);
        words::id(r#","cpu":"#, error.cpu, out);
        pointer(r#","record":"AUXTRACE_ERROR","ip":"#, error.ip, out);
        number(r#","code":"#, error.code.into(), out);
        string(r#","text":"#, error.text.as_bytes(), out);
        out.extend_from_slice(b"}\n");
    }
}

impl<'a> JsonPrinter<'a> {
    pub(super) fn new(objects: &'a Objects, options: &'a Stacks) -> Self {
        Self { objects, options, frames: HashMap::default(), sources: HashMap::default() }
    }

    fn access(&mut self, Line { form, thread, sample, .. }: Line<'_>, out: &mut Vec<u8>) {
        let (access, has) = (&sample.access, |field| form.fields.contains(field));
        if has(Fields::ADDR) {
            pointer(r#","addr":"#, access.address.0, out);
        }
        if has(Fields::PHYS_ADDR) {
            pointer(r#","phys_addr":"#, access.physical, out);
        }
        if has(Fields::DATA_SRC) {
            let source = self.sources.entry(access.source);
            let source = source.or_insert_with_key(|&source| data_source(DataSource(source)));
            out.extend_from_slice(source.as_bytes());
        }
        for (field, key, value) in [
            (Fields::WEIGHT, r#","weight":"#, sample.weights[0]),
            (Fields::INS_LAT, r#","ins_lat":"#, sample.weights[1]),
            (Fields::RETIRE_LAT, r#","retire_lat":"#, sample.weights[2]),
            (Fields::DATA_PAGE_SIZE, r#","data_page_size":"#, access.page_size),
            (Fields::CODE_PAGE_SIZE, r#","code_page_size":"#, sample.code_page_size),
            (Fields::CGROUP, r#","cgroup_id":"#, sample.cgroup),
        ] {
            if has(field) {
                number(key, value, out);
            }
        }
        if let Some(path) = has(Fields::CGROUP).then(|| thread.cgroup(sample.cgroup)).flatten() {
            string(r#","cgroup":"#, path, out);
        }
    }

    /// What a hardware trace tells.
    fn flow(&self, line: Line<'_>, out: &mut Vec<u8>) {
        let (flags, fields) = (line.flags(), line.form.fields);
        let [edge, kind] = traced::kind_of_branch(flags);
        if !kind.is_empty() {
            string(r#","branch":"#, kind.as_bytes(), out);
        }
        if !edge.is_empty() {
            let edge: &[u8] = if flags.contains(Flags::TRACE_BEGIN) { b"begin" } else { b"end" };
            string(r#","trace":"#, edge, out);
        }
        if flags.contains(Flags::IN_TX) {
            out.extend_from_slice(br#","in_transaction":true"#);
        }
        if fields.contains(Fields::CALLINDENT) && line.traced.is_some() {
            number(r#","depth":"#, line.depth() as u64, out);
        }
        if let Some([instructions, cycles]) = line.ipc() {
            number(r#","instructions":"#, instructions, out);
            number(r#","cycles":"#, cycles, out);
        }
        let bytes = if fields.intersects(Fields::CODE) { line.code(self.objects) } else { &[] };
        if !bytes.is_empty() {
            out.extend_from_slice(br#","insn":""#);
            columns::hex_bytes(bytes, b"", out);
            out.push(b'"');
            let text = fields
                .contains(Fields::DISASM)
                .then(|| disassemble(self.objects, line.thread, line.step(), bytes));
            text.flatten().inspect(|text| string(r#","disasm":"#, text.as_bytes(), out));
        }
    }

    fn stack(&mut self, open: &str, steps: &[Step], out: &mut Vec<u8>) {
        let Self { objects, options, .. } = *self;
        out.extend_from_slice(open.as_bytes());
        for (index, step) in steps.iter().enumerate() {
            let site @ Site { place, .. } = step.site();
            let skipped = usize::from(index == 0);
            // A walk that has lost its way finds any number of these, so they are not kept.
            if place.object.is_none() {
                pointer(&r#",{"function":"[unknown]","address":"#[skipped..], place.offset, out);
                out.push(b'}');
                continue;
            }
            let (text, is_last) =
                self.frames.entry(site).or_insert_with(|| frames_at(site, objects, options));
            out.extend_from_slice(&text[skipped..]);
            if *is_last {
                break;
            }
        }
        out.push(b']');
    }
}

fn frames_at(site: Site, objects: &Objects, options: &Stacks) -> (Box<[u8]>, bool) {
    let (place, detail) = (site.place, Detail { inlines: !options.no_inline, lines: true });
    let locations = objects.frames(site.instruction(objects), detail);
    let binary = place.object.map(|id| Path::new(OsStr::from_bytes(objects.long_name(id))).into());
    let mut frame = Frame { binary, address: Some(objects.address(place)), ..Frame::default() };
    let mut text = Vec::new();
    let is_last = locations.into_iter().any(|location| {
        frame.location = location;
        text.push(b',');
        frames::json(&frame, &mut text);
        frame.location.function.as_ref().is_some_and(|name| options.stop_bt.contains(name))
    });
    (text.into(), is_last)
}

fn start(&Start { form, thread, origin, .. }: &Start<'_>, out: &mut Vec<u8>) {
    out.push(b'{');
    for (field, key, value) in [
        (Fields::TIME, r#""time_ns":"#, i128::from(origin.time)),
        (Fields::PID, r#""pid":"#, origin.pid.cast_signed().into()),
        (Fields::TID, r#""tid":"#, origin.tid.cast_signed().into()),
        (Fields::CPU, r#""cpu":"#, origin.cpu.cast_signed().into()),
    ] {
        if form.fields.contains(field) {
            out.extend_from_slice(key.as_bytes());
            integer(value, out);
            out.push(b',');
        }
    }
    string(r#""comm":"#, &thread.name, out);
}

fn machine_state<'a>(line: Line<'a>, out: &mut Vec<u8>) {
    let sample = line.sample;
    let mut registers = |key, registers: Option<&'a Registers<'a>>| {
        list(key, line.named(registers?), b'}', out, |(name, value), out| {
            Json::string(name, out);
            pointer(":", value, out);
        });
        Some(())
    };
    registers(r#","iregs":{"#, sample.registers.as_ref());
    registers(r#","uregs":{"#, sample.stacks.registers.as_ref());
    if !sample.branches.is_empty() {
        list(r#","branches":["#, sample.branches.iter(), b']', out, branch);
    }
    if line.form.fields.contains(Fields::BPF_OUTPUT) {
        list(r#","raw":["#, sample.raw.iter().copied(), b']', out, write_integer);
    }
}

fn branch(Branch { from, to, flags }: Branch, out: &mut Vec<u8>) {
    pointer(r#"{"from":"#, from.0, out);
    pointer(r#","to":"#, to.0, out);
    number(r#","cycles":"#, flags.cycles().into(), out);
    for (key, truth) in [
        (r#","mispredicted":"#, flags.is_mispredicted()),
        (r#","in_transaction":"#, flags.is_in_transaction().then_some(true)),
        (r#","abort":"#, flags.is_abort().then_some(true)),
    ] {
        if let Some(truth) = truth {
            out.extend_from_slice(key.as_bytes());
            out.extend_from_slice(if truth { b"true" } else { b"false" });
        }
    }
    let names =
        [(r#","type":"#, flags.kind_name()), (r#","speculation":"#, flags.speculation_name())];
    for (key, name) in names.into_iter().filter(|(_, name)| !name.is_empty()) {
        string(key, name.as_bytes(), out);
    }
    out.push(b'}');
}

fn data_source(source: DataSource) -> String {
    let words = json!({
        "operation": source.operation(), "level": source.level(), "snoop": source.snoop(),
        "tlb": source.tlb(), "lock": source.lock(), "block": source.block(),
    });
    format!(r#","data_src":{words}"#)
}
