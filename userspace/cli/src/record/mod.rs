//! `adit record`

mod args;
mod hits;
mod settings;
pub(crate) mod values;

use std::process::ExitCode;

use adit_analysis::live::{Stacks, Unwinder};
use adit_analysis::typed::{Storer, Typed};
use adit_capture::events::{Catalog, PerfEvent};
use adit_capture::record::{Account, Recorder, Sampler, Trace, Unwind};
use adit_capture::{Error, Limits, MappedFiles, Source, Summary};
use adit_perfdata::{Record, Sample, SampleType};
use adit_symbols::Arch;
use anyhow::{Result, anyhow};

pub(crate) use self::args::Args;
use self::hits::Hits;
use self::values::Registers;
use crate::messages::{counted, say};
use crate::running::instruments::{Legend, Named};
use crate::running::probes::Wanted;
use crate::running::{events, exit_code, is_unread, objects, warn_of_throttling};
use crate::stdout;

pub(crate) fn run(args: &Args) -> Result<ExitCode> {
    if [args.samples.intr_regs, args.samples.user_regs].contains(&Some(Registers::Question)) {
        say(values::register_list());
        return Ok(ExitCode::SUCCESS);
    }
    if args.quiet {
        log::set_max_level(log::LevelFilter::Error);
    }
    record(args).map_err(|error| match error.downcast_ref() {
        Some(cause @ Error::Output(_)) if !is_unread(cause) => {
            anyhow!("{cause}\n  adit's report and script read what has been written")
        }
        _ => error,
    })
}

fn record(args: &Args) -> Result<ExitCode> {
    let catalog = Catalog::running();
    let mut chosen = args.events.select_or(&catalog, |chosen| chosen.add_default(&catalog))?;
    let (probes, mut events) = (events::probes(&chosen)?, std::mem::take(&mut chosen.events));
    let (probe_flags, object_flags) = (&args.probes, &args.objects);
    let named = Named { probes: &probes, objects: &chosen.objects, probe_flags, object_flags };
    let has_hits = !(probes.is_empty() && chosen.objects.is_empty());
    if args.exclude_perf {
        events.iter_mut().for_each(PerfEvent::exclude_recorder);
    }
    let sampling = args.sampling(has_hits)?;
    if !has_hits {
        args.probes.refuse_any()?;
    }
    let trace = Trace::plan(&mut events, &sampling)?;
    if args.dry_run {
        return Ok(ExitCode::SUCCESS);
    }
    // First, so that a command's output is kept out of a recording that goes to ours.
    let storage = args.file.storage(args.quiet)?;
    let kernel = named.kernel()?;
    let (mut target, coverage) = args.target.subject().open(has_hits)?;
    let wanted = Wanted { tally: None, stacks: sampling.call_graph.is_some() };
    let (mut instruments, Legend { sites, opened, announcements }) = named
        .prepare(kernel, &mut target, wanted)
        .map_err(|error| events::with_similar(error, &catalog, &chosen))?;
    let mut sampler = Sampler::open(events, trace, &sampling, coverage, &target)?;
    let (is_launched, plan) = (!args.target.command.is_empty(), sampler.plan());
    let session = instruments.session(target, vec![&mut sampler])?;

    let stacks = session.mapped_files().map(|files| files.reusing(opened)).map(|files| {
        let open = Box::new(move |_: &_, file| files.open(file));
        Stacks::new(Arch::HOST, &sites, open, Box::new(Default::default))
    });
    let storer = Storer::new(&Vec::from_iter(sites.iter().map(Typed::of)))?;
    let mut own = storer.events().to_vec();
    own.iter_mut()
        .for_each(|event| event.attr.sample_type.set(SampleType::CALLCHAIN, stacks.is_some()));
    let mut hits =
        Hits { recorder: Recorder::start(plan, &own, storage, unwinder)?, storer, stacks };
    if !args.quiet {
        announcements
            .into_iter()
            .chain((!is_launched).then(|| "recording; Ctrl-C ends it".into()))
            .for_each(say);
    }
    let ending = session.run(&sites, Limits::default(), &mut hits);
    let mut recorder = hits.recorder;
    // Whatever else has gone wrong, the file can be made whole.
    let ending = match ending {
        Err(error @ Error::Output(_)) => return Err(error.into()),
        ending => ending,
    };
    // The hits that are lost are counted together, so the first of their events stands for all.
    let lost = ending.as_ref().map_or(0, |ending| ending.summary.lost);
    let lost_hits = lost.saturating_sub(sampler.summary()?.lost);
    if lost_hits > 0 {
        recorder.lost(0, lost_hits).map_err(Error::Output)?;
    }
    let (account, ending) = (recorder.finish(), ending?);
    let account = account?;
    let dump = |loaded| stdout::write(|mut out| objects::dump(loaded, false, &mut out));
    instruments.objects.iter_mut().try_for_each(dump)?;
    if !args.quiet {
        say_account(&account, &ending.summary, lost_hits > 0 || sampler.has_filled_a_ring());
    }
    Ok(ending.status.map_or(ExitCode::SUCCESS, exit_code))
}

/// The analysis, as a recorder asks for it.
struct Chains(Unwinder);

pub(crate) fn unwinder(files: MappedFiles) -> Box<dyn Unwind> {
    Box::new(Chains(Unwinder::new(Box::new(move |_, file| files.open(file)))))
}

impl Unwind for Chains {
    fn apply(&mut self, record: &Record<'_>) {
        self.0.apply(record);
    }

    fn chain(&mut self, sample: &Sample<'_>) -> &[u64] {
        self.0.chain(sample)
    }
}

fn say_account(account: &Account, summary: &Summary, lacked_room: bool) {
    let lost = account.lost.max(summary.lost);
    if lost > 0 && lacked_room {
        log::warn!("samples came faster than they could be written; take fewer, or raise -m");
    } else if lost > 0 {
        log::warn!("the kernel dropped samples that the rings had room for; take fewer");
    }
    warn_of_throttling(account.throttled);
    if account.trace_gaps > 0 {
        log::warn!(
            "the trace has {} where it came faster than it could be written\n  \
             raise its ring with -m ,SIZE, or trace less with --filter or -S",
            counted(account.trace_gaps, "gap")
        );
    }
    let trace = account.trace_bytes.map(|bytes| format!("{} of trace, ", counted(bytes, "byte")));
    let place = match (&account.path, account.files) {
        (None, _) => String::new(),
        (Some(path), 1) => format!(" to {}", path.display()),
        (Some(path), files) => {
            format!(" to {files} files, of which the last is {}", path.display())
        }
    };
    let passed_over = [(summary.filtered, "filtered"), (summary.skipped, "skipped")];
    let passed_over = passed_over.iter().filter(|(count, _)| *count > 0);
    say(format_args!(
        "wrote {:.3} MB{place}: {}{}, {}{lost} lost",
        account.bytes as f64 / f64::from(1 << 20),
        trace.unwrap_or_default(),
        counted(account.samples, "sample"),
        String::from_iter(passed_over.map(|(count, why)| format!("{count} {why}, "))),
    ));
}
