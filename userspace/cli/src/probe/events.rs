//! `-a`, `-d` and `-l`

use std::collections::{BTreeSet, HashMap};

use adit_capture::{UprobeEvent, UprobeEvents};
use adit_probe::inspect::{self, NameFilter};
use adit_symbols::{Binary, Root};
use anyhow::{Result, ensure};

use super::Answer;

/// The events that pass `filter`.
pub(super) fn list(filter: Option<&NameFilter>) -> Result<Vec<UprobeEvent>> {
    let mut events = UprobeEvents::find()?.list()?;
    events.retain(|known| {
        filter.is_none_or(|filter| filter.accepts_event(&known.group, &known.event))
    });
    Ok(events)
}

/// Removes the events that pass `filter`. Those removed before a failure are still in `answers`.
pub(super) fn remove(filter: &NameFilter, answers: &mut Vec<Answer<'_>>) -> Result<()> {
    let names = BTreeSet::from_iter(list(Some(filter))?.into_iter().map(|e| (e.group, e.event)));
    ensure!(!names.is_empty(), "no uprobe event has such a name\n  list them with -l");
    let tracefs = UprobeEvents::find()?;
    for (group, event) in names {
        tracefs.remove(&group, &event)?;
        answers.push(Answer::Removed { group, event });
    }
    Ok(())
}

/// Each event, with its place by symbol if its binary can be read.
pub(super) fn describe<'a>(events: Vec<UprobeEvent>) -> Result<Vec<Answer<'a>>> {
    let root = Root::host()?;
    let paths = BTreeSet::from_iter(events.iter().map(|event| event.path.clone()));
    let binaries =
        Vec::from_iter(paths.iter().filter_map(|path| Binary::open(path, root.clone()).ok()));
    let known: HashMap<_, _> =
        binaries.iter().map(|binary| (binary.path(), (binary, binary.symbols()))).collect();
    let describe = |event: UprobeEvent| {
        let found = known.get(event.path.as_path());
        let place =
            found.and_then(|(binary, symbols)| inspect::place_at(binary, symbols, event.offset));
        Answer::Event { place: place.unwrap_or_else(|| format!("{:#x}", event.offset.0)), event }
    };
    Ok(events.into_iter().map(describe).collect())
}
