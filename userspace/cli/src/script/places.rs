//! The text for a place in the code. It is put together once, and then copied.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use adit_analysis::{Detail, Function, Objects, Place, Site, Step};
use adit_symbols::Location;
use adit_value::{columns, write_integer};
use foldhash::HashMap;

use super::args::{Args, Stacks};
use super::fields::Fields;

/// What a line has where its address goes. Only the address differs from process to process.
const BLANK: &[u8; 16] = b"                ";
const OBJECT_WIDTH: usize = 50;
const MAX_LABELS: usize = 1 << 18;

pub(super) struct Places<'a> {
    names: Names<'a>,
    calls: HashMap<(Site, Fields), Call>,
    labels: HashMap<(Place, Fields), Box<[u8]>>,
}

#[derive(Clone, Copy)]
struct Names<'a> {
    objects: &'a Objects,
    options: &'a Stacks,
    /// Whether the names of objects are all made as wide as one another.
    aligns: bool,
}

/// The lines of a chain for one place: one for each function that was inlined there, and its own.
struct Call {
    text: Box<[u8]>,
    /// Where those after the first start.
    starts: Box<[usize]>,
    /// Whether `--stop-bt` names one of them.
    is_last: bool,
}

impl<'a> Places<'a> {
    pub(super) fn new(objects: &'a Objects, args: &'a Args) -> Self {
        let (options, aligns) = (&args.stacks, args.wishes.flags.call_trace);
        let (calls, labels) = Default::default();
        Self { names: Names { objects, options, aligns }, calls, labels }
    }

    pub(super) fn chain(&mut self, steps: &[Step], fields: Fields, out: &mut Vec<u8>) {
        for step in steps {
            let site = Site { place: known(step.place), ..step.site() };
            let call = self.calls.entry((site, fields));
            let call = call.or_insert_with(|| self.names.call(site, fields));
            let (first, address) = (out.len() + 1, columns::wide_hex(step.address.0));
            out.extend_from_slice(&call.text);
            out[first..][..BLANK.len()].copy_from_slice(&address);
            for start in &call.starts {
                out[first + start..][..BLANK.len()].copy_from_slice(&address);
            }
            if call.is_last {
                break;
            }
        }
    }

    /// ` main+0x8 (/bin/shop)`, and the source on a line of its own: those of them in `fields`.
    #[inline]
    pub(super) fn label(&mut self, place: Place, fields: Fields) -> &[u8] {
        // The addresses of data are without number.
        if self.labels.len() == MAX_LABELS {
            self.labels.clear();
        }
        let place = known(place);
        self.labels.entry((place, fields)).or_insert_with(|| self.names.label(place, fields))
    }
}

/// The places that are in no object read alike.
#[inline]
fn known(place: Place) -> Place {
    if place.object.is_some() { place } else { Place::default() }
}

impl Names<'_> {
    /// Its numbers are those that were recorded, and its names those of the call.
    fn call(self, site: Site, fields: Fields) -> Call {
        let (place, instruction) = (site.place, site.instruction(self.objects));
        let function = self.objects.function(instruction);
        let locations = self.locate(instruction, fields, !self.options.no_inline);
        let (mut text, mut starts, mut is_last) = (Vec::new(), Vec::new(), false);
        for Location { function: inlined, line, is_inlined } in &locations {
            let name = inlined.as_deref().filter(|_| *is_inlined);
            let function = function.map(|own| Function { name: name.unwrap_or(own.name), ..own });
            starts.extend((!text.is_empty()).then_some(text.len()));
            text.push(b'\t');
            text.extend_from_slice(BLANK);
            symbol(function, place, fields, &mut text);
            if !is_inlined {
                self.object(place, fields, &mut text);
            }
            self.source(place, line.as_ref(), fields, &mut text);
            text.extend_from_slice(if *is_inlined { b" (inlined)\n" } else { b"\n" });
            is_last = function.is_some_and(|it| self.options.stop_bt.iter().any(|s| s == it.name));
            if is_last {
                break;
            }
        }
        Call { text: text.into(), starts: starts.into(), is_last }
    }

    fn label(self, place: Place, fields: Fields) -> Box<[u8]> {
        let mut text = Vec::new();
        let function = fields.contains(Fields::SYM).then(|| self.objects.function(place));
        symbol(function.flatten(), place, fields, &mut text);
        self.object(place, fields, &mut text);
        let locations = self.locate(place, fields, false);
        self.source(place, locations[0].line.as_ref(), fields, &mut text);
        text.into()
    }

    /// Never empty. Unless it `has_inlines`, there is one, with the innermost line.
    fn locate(self, place: Place, fields: Fields, has_inlines: bool) -> Vec<Location> {
        let lines = fields.contains(Fields::SRCLINE);
        if !lines && !has_inlines {
            return vec![Location::default()];
        }
        let mut locations = self.objects.frames(place, Detail { inlines: true, lines });
        if !has_inlines {
            locations.truncate(1);
            locations[0].is_inlined = false;
        }
        locations
    }

    fn object(self, place: Place, fields: Fields, out: &mut Vec<u8>) {
        if !fields.contains(Fields::DSO) {
            return;
        }
        let name = place.object.map_or(&b"[unknown]"[..], |id| self.objects.long_name(id));
        out.extend_from_slice(b" (");
        if self.aligns {
            let kept = &name[..name.len().min(OBJECT_WIDTH - 1)];
            columns::left_by(OBJECT_WIDTH, out, |out| columns::printable(kept, out));
        } else {
            columns::printable(name, out);
        }
        if fields.contains(Fields::DSOFF) && name.starts_with(b"/") {
            out.extend_from_slice(b"+0x");
            columns::hex(place.offset, 0, out);
        }
        out.push(b')');
    }

    /// `orders.c:27`, or else `libz.so.1[3f41]`
    fn source(
        self,
        place: Place,
        line: Option<&(PathBuf, u64)>,
        fields: Fields,
        out: &mut Vec<u8>,
    ) {
        let Some(id) = place.object.filter(|_| fields.contains(Fields::SRCLINE)) else { return };
        out.extend_from_slice(b"\n  ");
        if let Some((path, line)) = line {
            let name = path.file_name().filter(|_| !self.options.full_source_path);
            columns::printable(name.unwrap_or(path.as_os_str()).as_bytes(), out);
            out.push(b':');
            write_integer(*line, out);
        } else {
            columns::printable(self.objects.short_name(id), out);
            out.push(b'[');
            columns::hex(place.offset, 0, out);
            out.push(b']');
        }
    }
}

fn symbol(function: Option<Function<'_>>, place: Place, fields: Fields, out: &mut Vec<u8>) {
    if !fields.contains(Fields::SYM) {
        return;
    }
    out.push(b' ');
    columns::printable(function.map_or("[unknown]", |function| function.name).as_bytes(), out);
    if let Some(function) = function.filter(|_| fields.contains(Fields::SYMOFF)) {
        out.extend_from_slice(b"+0x");
        columns::hex(place.offset.wrapping_sub(function.start), 0, out);
    }
}
