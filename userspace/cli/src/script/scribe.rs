//! Takes the records of a batch to a printer.

use std::sync::{Arc, Mutex, PoisonError};

use adit_analysis::replay::{Batch, Item, Worker};
use adit_analysis::{Filter, Objects, Place, Step, Thread, Walker};
use adit_perfdata::{AttrFlags, Header, Mode, Origin, Sample};
use anyhow::{Error, Result};
use foldhash::HashMap;

use super::Args;
use super::form::Form;
use super::line::{Line, Printer, Start};
use super::page::{Binder, Mark, Page};
use crate::recorded::records;

/// What all scribes share.
pub(super) struct Job<'a> {
    pub(super) args: &'a Args,
    pub(super) objects: &'a Arc<Objects>,
    pub(super) filter: Filter,
    pub(super) binder: Mutex<Binder<'a>>,
}

/// Prints the batches that fall to one core.
pub(super) struct Scribe<'a, 'job, P> {
    job: &'a Job<'job>,
    printer: P,
    /// The one that the forms were made for. That of a pipe grows.
    header: Arc<Header>,
    forms: Vec<Form>,
    walker: Walker,
    /// What the filter has said of each place.
    allowed: HashMap<Place, bool>,
    chain: Vec<Step>,
    words: Vec<u8>,
    page: Page,
}

impl<P: Printer> Worker for Scribe<'_, '_, P> {
    type Error = Error;

    fn work(&mut self, batch: &Batch) -> Result<()> {
        if !Arc::ptr_eq(&self.header, batch.header()) {
            self.header = Arc::clone(batch.header());
            self.forms = Form::all(self.job.args, &self.header);
        }
        for item in batch.iter() {
            match item.sampled_event() {
                Some(event) => self.sample(event, item.thread, &item.sample()?),
                None if self.job.args.records.shows(item.entry.kind) => self.record(item)?,
                None => {}
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        let mut binder = self.job.binder.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(binder.add(&mut self.page)?)
    }
}

impl<'a, 'job, P: Printer> Scribe<'a, 'job, P> {
    pub(super) fn new(job: &'a Job<'job>, header: &Arc<Header>, printer: P) -> Self {
        let walker =
            Walker::new(header, Arc::clone(job.objects)).with_max_stack(job.args.stacks.max_stack);
        let (forms, header) = (Form::all(job.args, header), Arc::clone(header));
        let (allowed, chain, words, page) = Default::default();
        Self { job, printer, header, forms, walker, allowed, chain, words, page }
    }

    fn sample(&mut self, event: usize, thread: &Thread, sample: &Sample<'_>) {
        if !self.allows(thread, sample) {
            return;
        }
        self.begin(Some(event));
        let form = &self.forms[event];
        self.chain.clear();
        if form.has_chain {
            self.walker.walk(&form.event, thread, sample, &mut self.chain);
        }
        self.printer.sample(Line { form, thread, sample, chain: &self.chain }, &mut self.page);
    }

    /// As in perf, only the choice of CPUs applies to these.
    fn record(&mut self, item @ Item { thread, .. }: Item<'_>) -> Result<()> {
        let (Some(raw), cpus) = (item.raw(), &self.job.filter.cpus) else { return Ok(()) };
        let (mut origin, head) = (raw.origin(), raw.head);
        let is_allowed = cpus.is_empty() || cpus.iter().any(|cpus| cpus.contains(&origin.cpu));
        if head.kind.is_kernels() && !is_allowed {
            return Ok(());
        }
        self.begin(None);
        self.words.clear();
        records::write(raw, &mut self.words)?;
        let form = raw.event.filter(|_| head.kind.is_kernels()).and_then(|it| self.forms.get(it));
        if form.is_some_and(|form| !form.event.attr.flags.contains(AttrFlags::SAMPLE_ID_ALL)) {
            origin = Origin { pid: thread.pid, tid: thread.tid, ..origin };
        }
        let mode = Mode::of(head.misc);
        let start = form.map(|form| Start { form, thread, origin, mode, head: Some(head) });
        self.printer.record(head.kind, start, &self.words, &mut self.page);
        Ok(())
    }

    fn begin(&mut self, event: Option<usize>) {
        if self.job.args.switch_on.is_some() || self.job.args.switch_off.is_some() {
            self.page.mark(Mark::Start(event));
        }
    }

    fn allows(&mut self, thread: &Thread, sample: &Sample<'_>) -> bool {
        let Job { filter, objects, .. } = self.job;
        let mut allows_place = || {
            let place = thread.find(sample.mode, sample.ip).place;
            *self.allowed.entry(place).or_insert_with(|| filter.allows_place(objects, place))
        };
        filter.allows_moment(sample)
            && filter.allows_thread(thread)
            && (filter.objects.is_empty() && filter.symbols.is_empty() || allows_place())
    }
}
