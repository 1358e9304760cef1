//! Hands the program's records and cells to a consumer, and counts them.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::time::{Duration, Instant};

use adit_abi::{Bucket, Cell, Header, Slot};
use adit_perfdata::{Record, RuntimeAddress, Sample, TraceChunk};
use adit_probe::Site;
use nix::time::ClockId;

use crate::error::Doing;
use crate::held::Held;
use crate::mappings::{Change, MapWatch};
use crate::{Engine, Error, Limits, Source, Summary, stacks};

/// How often cells are taken out of the kernel, so that only the keys of that long need room there.
const HARVEST: Duration = Duration::from_millis(250);

/// Where hits go. It may block: the kernel's buffers then fill, and further hits count as lost.
pub trait Consumer {
    /// Takes the next record.
    fn record(&mut self, record: Record<'_>) -> io::Result<()>;

    /// Takes whole records of perf events, as the kernel wrote them to one of its rings.
    fn encoded(&mut self, _records: &[u8]) -> io::Result<()> {
        Ok(())
    }

    /// Takes a chunk of a hardware trace, whose bytes are those of all `parts`.
    fn trace(&mut self, _chunk: TraceChunk, _parts: &[&[u8]]) -> io::Result<()> {
        Ok(())
    }

    /// Takes some hits of `site` that the kernel has added up. `keys` are the fields that they share.
    fn cell(&mut self, _site: u32, _keys: &[u8], _bucket: Bucket, _cell: &Cell) {}

    /// How many of all the hits that it was given it had no room to add up.
    fn refused(&self) -> u64 {
        0
    }

    /// Whether the run should end, since it wants no more.
    fn is_full(&self) -> bool {
        false
    }

    /// Called when it has had all the hits of an interval, or of the run, with the clock's times and
    /// the account so far.
    fn end_window(&mut self, _times: Range<u64>, _summary: &Summary) -> io::Result<()> {
        Ok(())
    }

    /// Called when there is nothing more for now.
    fn flush(&mut self) -> io::Result<()>;
}

pub(crate) struct Delivery<'a, C> {
    engine: Option<&'a Engine>,
    sites: &'a [Site],
    limits: Limits,
    consumer: &'a mut C,
    summary: Summary,
    error: Option<io::Error>,
    window_start: u64,
    window_end: Option<Instant>,
    harvested: Instant,
    /// In a run with stacks, the changes of mappings that no hit has come after yet.
    changes: VecDeque<Change>,
    held: Held,
    registers: [u64; Slot::REGISTERS],
}

impl<'a, C: Consumer> Delivery<'a, C> {
    pub(crate) fn new(
        engine: Option<&'a Engine>,
        sites: &'a [Site],
        limits: Limits,
        consumer: &'a mut C,
    ) -> Self {
        let (summary, error, harvested) = (Summary::default(), None, Instant::now());
        let window_end = limits.interval.and_then(|interval| harvested.checked_add(interval));
        Self {
            engine,
            sites,
            limits,
            consumer,
            summary,
            error,
            window_start: now(),
            window_end,
            harvested,
            changes: VecDeque::new(),
            held: Held::default(),
            registers: [0; _],
        }
    }

    #[inline]
    pub(crate) fn deliver(&mut self, record: &[u8]) {
        self.release(record.first_chunk().copied().map_or(0, u64::from_ne_bytes));
        let Some((header, raw)) =
            record.split_at_checked(size_of::<Header>()).filter(|_| !self.has_had_enough())
        else {
            return self.summary.skipped += 1;
        };
        let Header { time, ip, pid, tid, site, cpu, comm } = bytemuck::pod_read_unaligned(header);
        let ip = RuntimeAddress(
            self.sites.get(site as usize).map_or(ip, |site| site.loaded_address(ip)),
        );
        let comm = comm.split(|&byte| byte == 0).next();
        self.apply_changes(time);
        let has_stacks = self.engine.is_some_and(|engine| engine.options.stacks);
        let split = has_stacks.then(|| stacks::split(raw, &mut self.registers));
        let (raw, stacks) = split.flatten().unwrap_or((raw, Default::default()));
        let (id, rest) = (site.into(), Sample::default());
        let sample = Sample { id, time, ip, pid, tid, cpu, comm, raw, stacks, period: 1, ..rest };
        let taken = self.consumer.record(Record::Sample(sample));
        self.error = self.error.take().or(taken.err());
        self.summary.delivered += 1;
    }

    /// Passes on the samples of other sources up to `time`.
    #[inline]
    pub(crate) fn release(&mut self, time: u64) {
        while let Some(held) = self.held.pop_until(time) {
            self.pass_on(held.sample());
        }
    }

    fn pass_on(&mut self, sample: Sample<'_>) {
        if self.has_had_enough() {
            return self.summary.skipped += 1;
        }
        self.apply_changes(sample.time);
        self.summary.delivered += 1;
        self.write(|consumer| consumer.record(Record::Sample(sample)));
    }

    /// Takes the changes so far, before a round of records.
    pub(crate) fn follow(&mut self, watch: Option<&MapWatch>) {
        watch.into_iter().for_each(|watch| watch.take(&mut self.changes));
    }

    /// Passes on the changes up to `time`.
    #[inline]
    pub(crate) fn apply_changes(&mut self, time: u64) {
        while let Some(change) = self.changes.pop_front_if(|change| change.time() <= time) {
            self.write(|consumer| consumer.record(change.record()));
        }
    }

    /// Does what is due, after a round of records.
    pub(crate) fn keep_up(&mut self, sources: &[&mut dyn Source]) -> io::Result<()> {
        if self.until_due().is_zero() {
            self.close_window(sources)?;
            // Windows that a blocked output has missed are not made up for.
            let mut ends = std::iter::successors(self.window_end, |end| {
                end.checked_add(self.limits.interval?)
            });
            self.window_end = ends.find(|&end| end > Instant::now());
        } else if self.harvested.elapsed() >= HARVEST {
            self.harvest()?;
        }
        self.write(C::flush);
        Ok(())
    }

    /// How long the window still lasts.
    pub(crate) fn until_due(&self) -> Duration {
        self.window_end.map_or(Duration::MAX, |end| end.saturating_duration_since(Instant::now()))
    }

    pub(crate) fn has_had_enough(&self) -> bool {
        self.error.is_some()
            || self.consumer.is_full()
            || self.limits.count == Some(self.summary.delivered)
    }

    /// Ends the last window, once the traps are gone.
    pub(crate) fn finish(mut self, sources: &[&mut dyn Source]) -> Result<Summary, Error> {
        self.release(u64::MAX);
        let summary = self.close_window(sources).doing("read the counters")?;
        self.write(C::flush);
        self.error.map_or(Ok(summary), |error| Err(Error::Output(error)))
    }

    fn close_window(&mut self, sources: &[&mut dyn Source]) -> io::Result<Summary> {
        let end = now();
        self.harvest()?;
        let overflowed = self.consumer.refused();
        let own =
            Summary { delivered: self.summary.delivered - overflowed, overflowed, ..self.summary };
        let own = self.engine.map_or(Ok(own), |engine| own.with_counters(engine))?;
        let summary = sources.iter().try_fold(own, |sum, it| it.summary().map(|it| sum.and(it)))?;
        let start = std::mem::replace(&mut self.window_start, end);
        self.write(|consumer| consumer.end_window(start..end, &summary));
        Ok(summary)
    }

    fn harvest(&mut self) -> io::Result<()> {
        self.harvested = Instant::now();
        let Some(engine) = self.engine else { return Ok(()) };
        engine.harvest(|key, fields, cell| {
            self.consumer.cell(key.site, fields, key.bucket, cell);
            self.summary.delivered += cell.count;
        })
    }

    fn write(&mut self, write: impl FnOnce(&mut C) -> io::Result<()>) {
        if self.error.is_none() {
            self.error = write(self.consumer).err();
        }
    }
}

/// What other sources drain into. It never fails: the first error ends the run, and is its result.
impl<C: Consumer> Consumer for Delivery<'_, C> {
    fn record(&mut self, record: Record<'_>) -> io::Result<()> {
        match record {
            Record::Sample(sample) if self.engine.is_some() => self.held.push(&sample),
            Record::Sample(sample) => self.pass_on(sample),
            other => self.write(|consumer| consumer.record(other)),
        }
        Ok(())
    }

    fn cell(&mut self, site: u32, keys: &[u8], bucket: Bucket, cell: &Cell) {
        self.consumer.cell(site, keys, bucket, cell);
        self.summary.delivered += cell.count;
    }

    fn encoded(&mut self, records: &[u8]) -> io::Result<()> {
        self.write(|consumer| consumer.encoded(records));
        Ok(())
    }

    fn trace(&mut self, chunk: TraceChunk, parts: &[&[u8]]) -> io::Result<()> {
        self.write(|consumer| consumer.trace(chunk, parts));
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The time on the clock of the samples.
pub(crate) fn now() -> u64 {
    ClockId::CLOCK_MONOTONIC.now().map_or(0, |time| Duration::from(time).as_nanos() as u64)
}
