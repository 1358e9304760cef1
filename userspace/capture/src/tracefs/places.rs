//! Where the events that tools have defined are, in the words of a probe.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap};

use adit_probe::inspect;
use adit_symbols::{Binary, KernelSymbols, Root};

use super::{EventSite, ProbeEvent};
use crate::Error;
use crate::error::Doing;

impl ProbeEvent {
    /// The place of each of `events`, by symbol if its binary can be read.
    pub fn places(events: &[Self]) -> Result<Vec<String>, Error> {
        let root = Root::host().doing("open /")?;
        let paths = BTreeSet::from_iter(events.iter().filter_map(|event| match &event.site {
            EventSite::File(path, _) => Some(path),
            EventSite::Kernel(_) => None,
        }));
        let binaries =
            Vec::from_iter(paths.iter().filter_map(|path| Binary::open(path, root.clone()).ok()));
        let known: HashMap<_, _> =
            binaries.iter().map(|binary| (binary.path(), (binary, binary.symbols()))).collect();
        let kernel = LazyCell::new(KernelSymbols::read);
        let place = |event: &Self| {
            match &event.site {
                EventSite::File(path, offset) => known
                    .get(path.as_path())
                    .and_then(|(binary, symbols)| inspect::place_at(binary, symbols, *offset))
                    .unwrap_or_else(|| format!("{:#x}", offset.0)),
                // perf counts all of its kprobes from `_text`, and adit those with ambiguous names.
                EventSite::Kernel(place) => {
                    let offset =
                        place.strip_prefix("_text+").and_then(|offset| offset.parse().ok());
                    match offset.and_then(|offset| kernel.around_text(offset)) {
                        Some((symbol, 0)) => symbol.to_owned(),
                        Some((symbol, bytes)) => format!("{symbol}+{bytes}"),
                        None => place.clone(),
                    }
                }
            }
        };
        Ok(events.iter().map(place).collect())
    }
}
