//! From the places of stacks to their functions and lines.

use std::borrow::Cow;
use std::sync::Arc;

use adit_perfdata::{BuildId, Mode};
use foldhash::HashMap;
use rayon::slice::ParallelSliceMut;

use crate::{Detail, ObjectId, Objects, Site, cores};

/// One call in progress, which may have been inlined.
pub(crate) type Frame = adit_symbols::Location;

/// A program, a library, the kernel or one of its modules.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Object {
    /// Its path, or a name such as `[kernel.kallsyms]`.
    pub(crate) path: String,
    /// What `report` calls it.
    pub(crate) name: String,
    /// Which build it is.
    pub(crate) build_id: Option<BuildId>,
}

/// An instruction, and the calls that are in progress there.
#[derive(Clone, Debug, Default)]
pub(crate) struct Location {
    /// What it is in.
    pub(crate) object: Option<Arc<Object>>,
    /// As objdump shows it.
    pub(crate) address: u64,
    /// As a [`Place`](crate::Place) has it.
    pub(crate) offset: u64,
    /// Whether it is the kernel's.
    pub(crate) is_kernel: bool,
    /// The innermost first. There is at least one, even if nothing is known of it.
    pub(crate) frames: Vec<Frame>,
}

/// Looks up each of `sites`, on every core.
pub(crate) fn resolve(sites: &[Site], objects: &Objects, detail: Detail) -> Vec<Location> {
    let one_each = sites.iter().filter_map(|site| Some((site.place.object?, *site)));
    let one_each = Vec::from_iter(HashMap::from_iter(one_each));
    // Opening an object takes the longest, and whoever else wants it waits. So each core opens others.
    let opened = HashMap::from_iter(cores::map(&one_each, |&(id, site)| {
        objects.frames(site.place, detail);
        (id, Arc::new(Object::new(id, objects)))
    }));
    // In order, a site is near the one before in every table.
    let mut order = Vec::from_iter(sites.iter().zip(0usize..));
    order.par_sort_unstable();
    let mut found = cores::map(&order, |&(site, index)| {
        let place = site.instruction(objects);
        let location = Location {
            object: place.object.and_then(|id| opened.get(&id)).cloned(),
            address: objects.address(place),
            offset: place.offset,
            is_kernel: matches!(site.mode, Mode::Kernel | Mode::GuestKernel),
            frames: objects.frames(place, detail),
        };
        (index, location)
    });
    found.par_sort_unstable_by_key(|&(index, _)| index);
    found.into_iter().map(|(_, location)| location).collect()
}

impl Object {
    fn new(id: ObjectId, objects: &Objects) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let of_file = objects.image(id).and_then(|image| image.binary().build_id());
        let recorded = || <[_; 1]>::try_from(objects.builds(id)).ok().map(|[only]| only);
        Self {
            path: text(objects.long_name(id)),
            name: text(objects.short_name(id)),
            build_id: of_file.map(BuildId::new).or_else(recorded),
        }
    }
}

impl Location {
    /// What one of its frames goes by: its function, or else `[OBJECT]`, or else `[unknown]`.
    pub(crate) fn name<'a>(&'a self, frame: &'a Frame) -> Cow<'a, str> {
        let object = || unnamed(self.object.as_ref().map(|object| &*object.name));
        frame.function.as_ref().map_or_else(object, Cow::from)
    }
}

/// What code without a symbol goes by, in the object of this name.
pub(super) fn unnamed(object: Option<&str>) -> Cow<'_, str> {
    match object {
        Some(name) if name.starts_with('[') => name.into(),
        Some(name) => format!("[{name}]").into(),
        None => "[unknown]".into(),
    }
}
