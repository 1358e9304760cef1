//! The format of `go tool pprof` and of profile stores: a protocol buffer in gzip.
//!
//! Profiles merge only if their sample types agree, so those do not say how an event was sampled.
//! Addresses are those of the files, which are the same in every process and on every machine.

mod schema;

use std::cmp::Reverse;
use std::io::{self, Write};

use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use libdeflater::{CompressionLvl, Compressor};
use prost::Message;

use super::{Location, Measure, Object, Profile};

const PAGE: u64 = 4096;
/// Beyond this level, compressing takes longer than all the rest.
const COMPRESSION: i32 = 2;

/// The texts and functions so far.
#[derive(Default)]
struct Tables {
    strings: IndexSet<String, RandomState>,
    /// A name and a file each.
    functions: IndexSet<[i64; 2], RandomState>,
}

/// Writes the `measures` of `profile` that have these indices. Each gives two sample types: how many
/// samples there are, and the sum of their periods.
pub fn write(profile: &Profile, measures: &[usize], out: &mut dyn Write) -> io::Result<()> {
    let mut tables = Tables::default();
    tables.text("");
    let chosen = Vec::from_iter(measures.iter().map(|&at| &profile.measures[at]));
    let sample_types = tables.sample_types(&chosen);
    let totals = measures.iter().map(|&measure| profile.total(measure));
    let main = totals.enumerate().find(|(_, total)| total.samples > 0).unwrap_or_default();
    let period_type = sample_types.get(2 * main.0 + 1).copied();
    let (mappings, locations) = tables.code(&profile.locations);
    let samples = tables.samples(profile, measures);
    let function = |([name, file], id): ([i64; 2], u64)| schema::Function { id, name, file };
    let message = schema::Profile {
        sample_types,
        samples,
        mappings,
        locations,
        functions: tables.functions.into_iter().zip(1..).map(function).collect(),
        strings: tables.strings.into_iter().collect(),
        time_nanos: profile.start.map_or(0, signed),
        duration_nanos: profile.duration.map_or(0, signed),
        period_type,
        period: signed(main.1.period / main.1.samples.max(1)),
        default_sample_type: period_type.map_or(0, |it| it.name),
    };
    out.write_all(&gzip(&message.encode_to_vec())?)
}

impl Tables {
    fn text(&mut self, text: &str) -> i64 {
        let known = self.strings.get_index_of(text);
        known.unwrap_or_else(|| self.strings.insert_full(text.to_owned()).0) as i64
    }

    fn sample_types(&mut self, measures: &[&Measure]) -> Vec<schema::ValueType> {
        let mut types = Vec::new();
        for measure in measures {
            let alike = measures.iter().filter(|other| type_name(other) == type_name(measure));
            let name = if alike.count() == 1 { type_name(measure) } else { &measure.name };
            let samples = match measures {
                [_] if name == "samples" => "count".to_owned(),
                [_] => "samples".to_owned(),
                _ => format!("{name}_samples"),
            };
            let unit = if measure.is_time { "nanoseconds" } else { "count" };
            for (name, unit) in [(&*samples, "count"), (name, unit)] {
                types.push(schema::ValueType { name: self.text(name), unit: self.text(unit) });
            }
        }
        types
    }

    fn samples(&mut self, profile: &Profile, measures: &[usize]) -> Vec<schema::Sample> {
        // pprof finds a number only if it is stored as one, and takes 0 for no label at all.
        let mut label = |(key, text): &(String, String)| match (self.text(key), text.parse()) {
            (key, Ok(number)) if number != 0 => schema::Label { key, text: 0, number },
            (key, _) => schema::Label { key, text: self.text(text), number: 0 },
        };
        let labels = profile.owners.iter().map(|it| it.labels.iter().map(&mut label).collect());
        let labels: Vec<Vec<_>> = labels.collect();
        let mut samples = IndexMap::<_, _, RandomState>::default();
        for (column, &measure) in measures.iter().enumerate() {
            for sum in profile.sums_of(measure) {
                let stack = profile.stacks.get(sum.stack).iter().map(|&id| u64::from(id) + 1);
                let sample =
                    samples.entry((sum.owner, sum.stack)).or_insert_with(|| schema::Sample {
                        locations: stack.collect(),
                        values: vec![0; 2 * measures.len()],
                        labels: labels[sum.owner as usize].clone(),
                    });
                let values = sample.values[2 * column..].iter_mut();
                for (value, more) in values.zip([sum.weight.samples, sum.weight.period]) {
                    *value = value.saturating_add_unsigned(more);
                }
            }
        }
        samples.into_values().collect()
    }

    fn code(&mut self, all: &[Location]) -> (Vec<schema::Mapping>, Vec<schema::Location>) {
        let mut objects = IndexMap::<&Object, Vec<&Location>, RandomState>::default();
        for (object, location) in all.iter().filter_map(|it| Some((it.object.as_ref()?, it))) {
            objects.entry(object).or_default().push(location);
        }
        // The first is taken for the program.
        objects.sort_by_cached_key(|object, locations| {
            (object.name.starts_with('[') || object.name.contains(".so"), Reverse(locations.len()))
        });
        let mappings = objects.iter().zip(1..).map(|((it, own), id)| self.mapping(id, it, own));
        let mappings = Vec::from_iter(mappings);
        let location = |(location, id): (&Location, u64)| {
            let object = location.object.as_ref().and_then(|it| objects.get_index_of(&**it));
            let (mapping, lines) = (object.map(|at| &mappings[at]), self.lines(location));
            let is_offset = mapping.is_some_and(|mapping| !mapping.has_functions);
            let address = if is_offset { location.offset } else { location.address };
            schema::Location { id, mapping: mapping.map_or(0, |it| it.id), address, lines }
        };
        let locations = all.iter().zip(1..).map(location).collect();
        (mappings, locations)
    }

    /// A mapping of all addresses tells pprof that they are the file's own. Where the file was not
    /// at hand, only offsets are known, and pprof can look those up once it has the file.
    fn mapping(&mut self, id: u64, object: &Object, locations: &[&Location]) -> schema::Mapping {
        let mut frames = locations.iter().flat_map(|location| &location.frames);
        let has_functions = frames.clone().any(|frame| frame.function.is_some());
        let has_lines = frames.any(|frame| frame.line.is_some());
        let pages = locations.iter().map(|location| location.offset / PAGE * PAGE);
        let (start, limit) = match pages.clone().min().zip(pages.max()) {
            Some((first, last)) if !has_functions => (first, last.saturating_add(PAGE)),
            _ => (0, u64::MAX),
        };
        schema::Mapping {
            id,
            start,
            limit,
            file_offset: start,
            path: self.text(&object.path),
            build_id: self.text(&object.build_id.map(|id| id.to_string()).unwrap_or_default()),
            has_functions,
            has_files: has_lines,
            has_lines,
            has_inlines: has_lines,
        }
    }

    fn lines(&mut self, location: &Location) -> Vec<schema::Line> {
        let named = location.frames.iter().filter_map(|it| Some((it.function.as_ref()?, &it.line)));
        let lines = named.map(|(name, line)| {
            let file = line.as_ref().map_or(0, |(file, _)| self.text(&file.to_string_lossy()));
            let name = self.text(name);
            let function = self.functions.insert_full([name, file]).0 as u64 + 1;
            schema::Line { function, line: line.as_ref().map_or(0, |&(_, line)| signed(line)) }
        });
        lines.collect()
    }
}

/// `cpu` for a clock, as in Go's profiles, and otherwise the event without its modifiers.
fn type_name(measure: &Measure) -> &str {
    let is_modifier = |letter| "ukhpPGHSDIWebR".contains(letter);
    match measure.name.rsplit_once(':') {
        _ if measure.is_clock => "cpu",
        Some((name, letters)) if letters.chars().all(is_modifier) => name,
        _ => &measure.name,
    }
}

fn signed(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

/// `bytes` as a file of gzip.
pub(crate) fn gzip(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut compressor = Compressor::new(CompressionLvl::new(COMPRESSION).unwrap_or_default());
    let mut packed = vec![0; compressor.gzip_compress_bound(bytes.len())];
    let len = compressor.gzip_compress(bytes, &mut packed).map_err(io::Error::other)?;
    packed.truncate(len);
    Ok(packed)
}
