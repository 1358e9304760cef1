//! The events that act on a trace, which the kernel wants in a group that the tracer leads.

use adit_perfdata::{AttrFlags as Flags, Group, SampleType as Field};

use super::usage;
use crate::events::{BadEvent, PerfEvent, TraceAction};

/// A record has at most 64 KiB, and this leaves some for the rest of a sample.
const MAX_SAMPLE_SIZE: u32 = 60 << 10;

/// The term of `event`, if any, that makes it act on another event's trace.
pub(super) fn term_for_tracer(event: &PerfEvent) -> Option<&'static str> {
    let is_switch = event.terms.trace_action.is_some_and(|it| it != TraceAction::StartPaused);
    let terms = [
        (event.terms.trace_size.is_some_and(|size| size > 0), "aux-sample-size"),
        (event.attr.flags.contains(Flags::AUX_OUTPUT), "aux-output"),
        (is_switch || event.terms.trace_action.is_some() && event.tracer.is_none(), "aux-action"),
    ];
    terms.into_iter().find_map(|(is_given, term)| is_given.then_some(term))
}

/// Groups them with the event at `tracer`, whose other members get `usual_size` bytes of the trace
/// in each sample. Returns how many bytes each event gets, of those that get any.
pub(super) fn join(
    events: &mut [PerfEvent],
    tracer: usize,
    usual_size: Option<u32>,
) -> Result<Vec<u64>, BadEvent> {
    let own = events[tracer].group.clone();
    let mut group = own.unwrap_or(Group { name: None, members: tracer..tracer + 1 });
    for (index, event) in events.iter().enumerate() {
        let Some(term) = term_for_tracer(event) else { continue };
        let mut between = events.get(group.members.end..=index).into_iter().flatten();
        if index <= tracer || group.members.start != tracer || between.any(|it| it.group.is_some())
        {
            return usage(format!(
                "{term} of {} needs the tracer to lead its group\n  \
                 write them as -e '{{intel_pt//,EVENT}}'",
                event.name
            ));
        } else if event.terms.trace_action == Some(TraceAction::StartPaused) {
            return usage("aux-action=start-paused is for the tracer itself");
        }
        group.members.end = group.members.end.max(index + 1);
    }

    let (mut sizes, is_led) = (Vec::new(), group.members.start == tracer);
    for index in group.members.clone() {
        let PerfEvent { attr, terms, group: own, .. } = &mut events[index];
        *own = Some(group.clone()).filter(|group| group.members.len() > 1);
        attr.aux_action = terms.trace_action.map_or(0, |action| action as u32);
        // The kernel lets an event do only one thing to a trace.
        let is_idle = attr.aux_action == 0 && !attr.flags.contains(Flags::AUX_OUTPUT);
        let usual = usual_size.filter(|_| is_led && index != tracer && is_idle);
        match terms.trace_size.or(usual).unwrap_or(0) {
            0 => {}
            size @ ..=MAX_SAMPLE_SIZE => {
                (attr.aux_sample_size, attr.sample_type) = (size, attr.sample_type | Field::AUX);
                sizes.push(size.into());
            }
            size => {
                return usage(format!(
                    "a sample can have {MAX_SAMPLE_SIZE} bytes of a trace, and not {size}"
                ));
            }
        }
    }
    if usual_size.is_some() && sizes.is_empty() {
        return usage(
            "--aux-sample needs events to sample, in a group that the tracer leads\n  \
             write them as -e '{intel_pt//u,branch-misses:u}'",
        );
    }
    Ok(sizes)
}
