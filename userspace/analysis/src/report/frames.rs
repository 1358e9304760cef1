//! What is at each distinct address: the second pass looks that up once.

use std::borrow::Cow;
use std::iter;
use std::path::PathBuf;

use adit_perfdata::RuntimeAddress;
use adit_symbols::Location;

use super::key::{Aspect, Key};
use super::{CallKey, Query, Value};
use crate::{Function, Objects, Site, cores};

const CACHE_LINE: u64 = 64;

/// A site, with as much as the query needs to know of it.
pub(super) struct Resolved<'a> {
    pub(super) site: Site,
    pub(super) is_shown: bool,
    pub(super) is_in_zoom: bool,
    object: Option<&'a [u8]>,
    pub(super) function: Option<Function<'a>>,
    /// As its object has it, if it has no function.
    address: u64,
    /// Each of these has the innermost first.
    locations: Box<[Location]>,
    inlined: Box<[String]>,
}

/// One call in progress at a site.
#[derive(Clone, Copy)]
pub(super) struct Frame<'r, 'a> {
    at: &'r Resolved<'a>,
    /// The function, if it was inlined.
    inlined: Option<&'r str>,
    line: Option<&'r (PathBuf, u64)>,
}

/// Looks up each of `sites`, which are in order, on every core. Those that are `true` are on some stack.
pub(super) fn resolve<'a>(
    sites: &[(Site, bool)],
    objects: &'a Objects,
    query: &Query,
) -> Vec<Resolved<'a>> {
    let aspects = Vec::from_iter(query.layout.keys().filter_map(|key| match key {
        Key::Of(_, aspect) => Some(*aspect),
        _ => None,
    }));
    let needs_lines = aspects.iter().any(|aspect| matches!(aspect, Aspect::Line | Aspect::File))
        || query.calls.is_some_and(|calls| calls.key != CallKey::Function);
    let needs_symbols = query.needs_chains()
        || query.hide_unresolved
        || aspects.iter().any(|&it| it != Aspect::Object);
    let look_up = |&(site, is_on_stack): &(Site, bool)| {
        let place = site.instruction(objects);
        let function = needs_symbols.then(|| objects.function(place)).flatten();
        let has_inlines = is_on_stack && query.inline && function.is_some();
        let name = if query.is_verbose { Objects::long_name } else { Objects::short_name };
        Resolved {
            site,
            is_shown: query.filter.allows_place(objects, site.place),
            is_in_zoom: query.zooms.iter().all(|zoom| zoom.has_site(objects, site)),
            object: site.place.object.map(|id| name(objects, id)),
            function,
            address: if needs_symbols && function.is_none() {
                objects.relative_address(site.place)
            } else {
                0
            },
            locations: if needs_lines { objects.locate(place).into() } else { Box::default() },
            inlined: if has_inlines { objects.inlined(place).into() } else { Box::default() },
        }
    };
    // Opening an object takes the longest, and whoever else wants it waits. So each core opens others.
    let of_objects = sites.chunk_by(|a, b| a.0.place.object == b.0.place.object);
    let firsts =
        of_objects.filter_map(|all| all.iter().max_by_key(|(_, is_on_stack)| *is_on_stack));
    cores::map(&Vec::from_iter(firsts.copied()), look_up);
    cores::map(sites, look_up)
}

impl<'a> Resolved<'a> {
    /// Whether it is in the same functions as `other`.
    pub(super) fn is_named_as(&self, other: &Self) -> bool {
        let key = |it: &Self| {
            it.function.map(|function| (it.site.place.object, it.site.mode, function.start))
        };
        key(self).is_some() && key(self) == key(other) && self.inlined == other.inlined
    }

    /// It as a sample's own place: the function that has the code, and the innermost line.
    pub(super) fn whole(&self) -> Frame<'_, 'a> {
        Frame {
            at: self,
            inlined: None,
            line: self.locations.first().and_then(|it| it.line.as_ref()),
        }
    }

    /// It as the data at `address`, which keeps the address that it had if it is in no variable.
    pub(super) fn data(
        &self,
        aspect: Aspect,
        RuntimeAddress(address): RuntimeAddress,
    ) -> Value<'a> {
        let excess = if aspect == Aspect::CacheLine { address % CACHE_LINE } else { 0 };
        let mut value =
            self.whole().value(if aspect == Aspect::Symbol { Aspect::Offset } else { aspect });
        match &mut value {
            Value::Symbol { offset: Some(offset), .. } if *offset >= excess => *offset -= excess,
            Value::Symbol { .. } | Value::Address { .. } => {
                value = Value::Address {
                    object: self.object,
                    address: address - excess,
                    mode: self.site.mode,
                };
            }
            _ => {}
        }
        value
    }

    /// It as part of a stack, the innermost first.
    pub(super) fn frames(&self) -> impl Iterator<Item = Frame<'_, 'a>> {
        let names = self.inlined.iter().map(|name| Some(&**name)).chain([None]);
        let lines = self.locations.iter().map(|it| it.line.as_ref()).chain(iter::repeat(None));
        names.zip(lines).map(|(inlined, line)| Frame { at: self, inlined, line })
    }
}

impl<'a> Frame<'_, 'a> {
    /// Whether it is all that its site is.
    pub(super) fn is_whole(self) -> bool {
        self.inlined.is_none() && self.line == self.at.whole().line
    }

    pub(super) fn value(self, aspect: Aspect) -> Value<'a> {
        let Resolved { site, object, function, .. } = self.at;
        let offset = site.place.offset.wrapping_sub(function.map_or(0, |function| function.start));
        let source = |(file, line): &(PathBuf, u64)| Value::Source {
            file: file.clone(),
            line: (aspect == Aspect::Line).then_some(*line),
        };
        match aspect {
            Aspect::Object => object.map_or(Value::Unknown, |name| Value::Text(name.into())),
            Aspect::Symbol => self.symbol(None),
            Aspect::Offset | Aspect::CacheLine => self.symbol(Some(offset)),
            Aspect::Size => function.map_or(Value::Unknown, |it| Value::Number(it.len.into())),
            Aspect::Line => self.line.map_or_else(|| self.symbol(Some(offset)), source),
            Aspect::File => self.line.map_or(Value::Unknown, source),
        }
    }

    /// Its function, or else its address.
    fn symbol(self, offset: Option<u64>) -> Value<'a> {
        let Resolved { site: Site { mode, .. }, object, function, address, .. } = *self.at;
        let Some((function, object)) = function.zip(object) else {
            return Value::Address { object, address, mode };
        };
        let inlined = self.inlined.filter(|_| offset.is_none());
        let name = inlined.map_or(function.name.into(), |name| Cow::Owned(name.to_owned()));
        let (start, is_inlined) = (Some(function.start), inlined.is_some());
        Value::Symbol { name, offset, object, start, is_inlined, mode }
    }
}
