//! `-a`, `-d` and `-l`

use std::collections::BTreeSet;

use adit_capture::{ProbeEvent, ProbeEvents};
use adit_probe::inspect::NameFilter;
use anyhow::{Result, ensure};

use super::Answer;

/// The events that pass `filter`.
pub(super) fn list(filter: Option<&NameFilter>) -> Result<Vec<ProbeEvent>> {
    let mut events = ProbeEvents::find()?.list()?;
    events.retain(|known| {
        filter.is_none_or(|filter| filter.accepts_event(&known.group, &known.event))
    });
    Ok(events)
}

/// Removes the events that pass `filter`. Those removed before a failure are still in `answers`.
pub(super) fn remove(filter: &NameFilter, answers: &mut Vec<Answer<'_>>) -> Result<()> {
    let events = list(Some(filter))?.into_iter();
    let names = BTreeSet::from_iter(events.map(|e| (e.group, e.event, e.site.kind())));
    ensure!(!names.is_empty(), "no probe event has such a name\n  list them with -l");
    let tracefs = ProbeEvents::find()?;
    for (group, event, kind) in names {
        tracefs.remove(kind, &group, &event)?;
        answers.push(Answer::Removed { group, event });
    }
    Ok(())
}

/// Each event, with its place by symbol if its binary can be read.
pub(super) fn describe<'a>(events: Vec<ProbeEvent>) -> Result<Vec<Answer<'a>>> {
    let places = ProbeEvent::places(&events)?;
    Ok(events
        .into_iter()
        .zip(places)
        .map(|(event, place)| Answer::Event { event, place })
        .collect())
}
