//! `adit annotate` in the browser.

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use adit_analysis::annotate::{Heat, Options};
use adit_analysis::replay::Replay;
use adit_analysis::report::{Layout, Metric, Profile, Query, Request};
use adit_analysis::trace::Itrace;
use anyhow::Result;

use super::words::Look;
use super::{Args, none_found};
use crate::browser::annotate::Annotate;
use crate::browser::{self, Feed, Shell, Source};
use crate::recorded::warn_of_gaps;

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let args = Arc::new(args);
    browser::run(Arc::<Args>::clone(&args), move |shell| first_view(&args, shell))
}

/// The hottest function that the flags allow, of the first event that has any.
fn first_view(args: &Args, shell: &mut Shell) -> Result<Annotate> {
    let snapshot = Arc::clone(&shell.scene.snapshot);
    let (report, objects) = (snapshot.report(), snapshot.profile().objects());
    for _ in &report.tables {
        match Annotate::hottest(shell, &report.query.filter)? {
            Some(view) => return Ok(view),
            None => shell.switch_event(1),
        }
    }
    let heat = Heat::from_iter(snapshot.places());
    Err(none_found(args.symbol(), &heat, objects, 0..report.header.events.len()))
}

impl Source for Args {
    fn name(&self) -> String {
        self.input.name()
    }

    fn path(&self) -> Option<&Path> {
        Some(self.input.path())
    }

    fn feed(&self, feed: &Feed) -> Result<()> {
        let mut replay = Replay::new(self.input.open()?, &self.files.search())?;
        self.tracing.decode(&mut replay, Itrace::for_report())?;
        let (header, metrics) = (replay.header(), vec![Metric::Overhead]);
        let request = Request { sort: Some("dso"), metrics, ..Request::default() };
        let plain = Query::new(Layout::new(&request, header)?);
        let query =
            Query { filter: self.filter(header)?, grouping: self.groups.grouping(), ..plain };
        feed.clone().watch(&mut replay);
        let profile = Profile::collect(replay, query.browsable())?;
        warn_of_gaps(&profile.outcome);
        feed.publish(profile);
        Ok(())
    }

    fn annotation(&self) -> (Options, Look) {
        (self.options(), self.look())
    }
}
