//! The formats that have a time axis.

use std::mem::ManuallyDrop;

use adit_analysis::Detail;
use adit_analysis::calls;
use adit_analysis::export::{Timeline, firefox, perfetto};
use adit_analysis::trace::Itrace;
use adit_perfdata::{Recording, SampleType};
use anyhow::{Result, ensure};

use super::{Args, Format, Output};
use crate::messages::counted;
use crate::recorded::warn_of_gaps;

/// About as many slices as the viewers open without a long wait.
const MANY_CALLS: usize = 2_000_000;

pub(super) fn write(args: &Args, format: Format, output: Output) -> Result<()> {
    let path = args.inputs()[0];
    // The process is about to end, which frees it far sooner.
    let timeline = ManuallyDrop::new(read(args, Recording::open(path)?)?);
    if timeline.is_empty() {
        log::warn!("there are no samples to export");
    } else if timeline.calls() > MANY_CALLS {
        let calls = counted(timeline.calls() as u64, "call");
        log::warn!(
            "a viewer will be slow with {calls}\n  --min-duration and --depth leave some out"
        );
    }
    let title = path.file_name().unwrap_or_default().to_string_lossy();
    output.write(|out| match format {
        Format::Firefox => Ok(firefox::write(&timeline, &title, out)?),
        _ => Ok(perfetto::write(&timeline, out)?),
    })
}

fn read(args: &Args, mut recording: Recording) -> Result<Timeline> {
    let has_trace = recording.trace_info().is_some();
    let again = if has_trace { recording.again()? } else { None };
    // The frequency and the PSBs would bury the hits.
    let samples = Itrace { cycles: false, power: false, falls_back: false, ..Itrace::for_report() };
    let replay = args.replay(recording, samples)?;
    let (header, is_decoded) = (replay.header(), replay.has_trace());
    let (events, filter) = (args.events(header)?, args.filters.of(header)?);
    ensure!(
        events.iter().all(|&event| header.events[event].attr.has(SampleType::TIME)),
        "the samples do not say their times, which a timeline needs\n  record with -T, or export \
         to svg, folded or pprof"
    );
    ensure!(
        is_decoded || args.calls.is_empty(),
        "--min-duration and --depth are for the calls of a hardware trace, and this has none"
    );
    let detail = Detail { inlines: !args.no_inline, lines: true };
    let (mut timeline, outcome) =
        Timeline::of_recording(replay, &events, &filter, args.max_stack, detail)?;
    warn_of_gaps(&outcome);
    if let Some(again) = again.filter(|_| is_decoded) {
        let mut replay = args.files.replay(again)?;
        replay.decode(&calls::itrace())?;
        timeline.add_calls(replay, &filter, args.calls.min_duration(), args.calls.max_depth())?;
    }
    Ok(timeline)
}
