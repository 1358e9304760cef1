//! perf events that take samples, and the rings that they write to.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use adit_perfdata::{
    AttrFlags as Flags, ByteOrder, Encoded, Event, Head, Header, IdPlace, Origin, Pen, Record,
    SampleType as Field, Tracepoint,
};
use adit_pt::Settings;

use super::control::Control;
use super::present::Present;
use super::rings::{self, Mapped};
use super::trace::Reader;
use super::{CallGraph, Sampling, Trace, ring_size};
use crate::error::Doing;
use crate::events::{Coverage, Opened, PerfEvent, Tasks, online_cpus};
use crate::kernel::perf::SIDE_BAND;
use crate::kernel::perf_ring::PerfRing;
use crate::merge::Merge;
use crate::ring::Queue;
use crate::{Consumer, Error, Source, Summary, Tap, Target};

/// Soon enough for a file.
const PATIENCE: Duration = Duration::from_millis(500);

/// Open events with their rings.
pub struct Sampler {
    plan: Plan,
    wakers: Vec<OwnedFd>,
    rings: Rings,
    trace: Option<Reader>,
    lost: u64,
    /// How long a record may stay in its ring.
    pub patience: Duration,
}

/// What a [`Recorder`](super::Recorder) has to know of a [`Sampler`].
#[derive(Clone)]
pub struct Plan {
    /// The events as the kernel has them. A last one may be there only for the side band.
    pub(super) opened: Arc<Header>,
    /// The others as the recording has them.
    pub(super) stored: Vec<Event>,
    pub(super) present: Present,
    pub(super) unwinds: bool,
    /// What the decoder of a hardware trace has to be told.
    pub(super) trace: Option<(Settings, Vec<IdPlace>)>,
    pub(super) control: Arc<Control>,
}

enum Rings {
    /// Each is passed on in one piece.
    Apart(Vec<PerfRing>),
    /// Unwinding needs the mappings of a sample's moment, whichever CPU they were made on.
    Merged(Merge<Timed>),
}

/// A ring whose records' times can be told.
struct Timed(PerfRing, Arc<Header>);

impl Sampler {
    /// Opens `events` on `coverage`, which is of `target`. There may be none: probes need the side
    /// band too. If the recording is to have other events, `sampling` must ask for identifiers.
    pub fn open(
        mut events: Vec<PerfEvent>,
        mut trace: Option<Trace>,
        sampling: &Sampling,
        coverage: Coverage,
        target: &Target,
    ) -> Result<Self, Error> {
        coverage.check()?;
        let (cpus, count) = (online_cpus()?, events.len());
        let (rings, ring_cpus) = match sampling.is_per_thread {
            true => (coverage.tasks.threads().len().max(1) as u64, None),
            false => (cpus.len() as u64, Some(cpus.clone())),
        };
        trace.iter_mut().for_each(|trace| trace.share_out(rings));
        let taken = trace.as_ref().map_or(0, Trace::ring_size);
        let (size, stack) = ring_size::choose(sampling, &events, rings, taken);
        let may_unwind = sampling.call_graph == Some(CallGraph::Unwound);
        for (index, event) in events.iter_mut().enumerate() {
            sampling.apply(event, index, stack)?;
            if let Some(asked) = coverage.cpus.as_ref().filter(|_| !event.is_uncore) {
                event.cpus.get_or_insert_with(|| cpus.clone()).retain(|cpu| asked.contains(cpu));
            }
            // Rings are mapped from these, which by themselves wake the reader at half full.
            if (sampling.is_per_thread || event.tracer.is_some())
                && (sampling.is_unbuffered || may_unwind)
            {
                event.attr.flags |= Flags::WATERMARK;
                event.attr.wakeup_events = ring_size::watermark(sampling, size, may_unwind);
            }
        }
        let awaits_exec = target.is_before_exec();
        let tracker = add_side_band(&mut events, sampling, &coverage, awaits_exec);
        let early = trace.as_mut().map(|it| it.arrange(&mut events, tracker, &coverage));
        let early = Vec::from_iter(
            early.transpose()?.flatten().into_iter().chain((!awaits_exec).then_some(tracker)),
        );
        early.iter().for_each(|&index| events[index].attr.flags -= Flags::ENABLE_ON_EXEC);
        let present = Present::new(&events, tracker, &coverage.tasks, target);
        let opened = Opened::all(&mut events, &Coverage { cpus: ring_cpus, ..coverage })?;

        let (mut header, mut stored) = (Header::new(ByteOrder::Native), Vec::new());
        for (index, event) in events.iter().enumerate() {
            let mut described = describe(event, opened.ids(index))?;
            header.push(described.clone());
            if sampling.call_graph_of(event) == Some(CallGraph::Unwound) {
                described.attr = sampling.unwound(described.attr);
            }
            stored.extend((index < count).then_some(described));
        }
        let header = Arc::new(header);
        let unwinds = stored.iter().zip(&events).any(|(stored, it)| stored.attr != it.attr);
        let mut mapped = rings::map(&opened, sampling, trace.as_ref(), size, unwinds)?;
        let reader = trace.map(|trace| Reader::new(trace, &mut mapped, &opened.counters));
        let trace = reader.transpose().doing("listen for signals")?;
        let Mapped { rings, places, wakers, .. } = mapped;
        let rings = match unwinds {
            true => Rings::Merged(Merge::new(
                rings.into_iter().map(|ring| Timed(ring, Arc::clone(&header))).collect(),
            )),
            false => Rings::Apart(rings),
        };
        let control = Arc::new(Control::new(opened, early, awaits_exec, sampling.delay));
        let notes = trace.as_ref().map(|trace| (trace.settings.clone(), places));
        let plan = Plan { opened: header, stored, present, unwinds, trace: notes, control };
        Ok(Self { plan, wakers, rings, trace, lost: 0, patience: PATIENCE })
    }

    /// For the recorder that it is to be drained into.
    pub fn plan(&self) -> Plan {
        self.plan.clone()
    }

    /// Whether a larger ring might have saved a sample. The kernel counts other losses too, such as
    /// those of a processor, or of a clock that is sampled very often.
    pub fn has_filled_a_ring(&self) -> bool {
        match &self.rings {
            Rings::Apart(rings) => rings.iter().any(|ring| ring.has_filled),
            Rings::Merged(merge) => merge.queues().any(|Timed(ring, _)| ring.has_filled),
        }
    }

    fn drain_trace(&mut self, consumer: &mut dyn Consumer, is_last: bool) -> io::Result<()> {
        let control = &self.plan.control;
        self.trace.as_mut().map_or(Ok(()), |trace| trace.drain(consumer, control, is_last))
    }

    /// Records of how many samples of each event were lost. A ring tells of a loss only once
    /// it has room again, and not whose it was.
    fn losses(&mut self) -> io::Result<Vec<u8>> {
        let mut pen = Pen::new(ByteOrder::Native);
        for counter in &self.plan.control.opened.counters {
            if let lost @ 1.. = counter.read()?.lost {
                let origin = Origin { id: counter.id, ..Origin::default() };
                let attr = &self.plan.opened.events[counter.event].attr;
                pen.record(&Record::LostSamples(lost), attr, &origin).map_err(io::Error::other)?;
                self.lost += lost;
            }
        }
        Ok(pen.written)
    }
}

/// Gives the side band to the first event if that sees all of the target all of the time, or else
/// to one of its own. Returns its index.
fn add_side_band(
    events: &mut Vec<PerfEvent>,
    sampling: &Sampling,
    coverage: &Coverage,
    awaits_exec: bool,
) -> usize {
    let sees_all = |first: &PerfEvent| {
        first.cpus.is_none() && first.attr.flags.contains(Flags::INHERIT) != sampling.no_inherit
    };
    // Copies of stacks would fill the rings while a running target is being described.
    let has_stacks = |event: &PerfEvent| event.attr.has(Field::STACK_USER);
    let is_shared = events.first().is_some_and(sees_all)
        && coverage.tasks != Tasks::All
        // A tracer is stopped for snapshots and when its ring is full, and its group with it.
        && events.iter().all(|event| event.tracer.is_none())
        && sampling.delay.is_zero()
        && (awaits_exec || !events.iter().any(has_stacks));
    let tracker = if is_shared { 0 } else { events.len() };
    if !is_shared {
        let mut dummy = PerfEvent { name: "dummy:u".into(), ..PerfEvent::dummy() };
        sampling.set_basics(&mut dummy.attr);
        dummy.attr.sample_period = 1;
        dummy.attr.flags |= Flags::EXCLUDE_KERNEL | Flags::EXCLUDE_HV;
        events.push(dummy);
    }
    // perf's unwinders find a file's tables through its mappings of data.
    let is_dwarf = |it| matches!(sampling.call_graph_of(it), Some(CallGraph::Dwarf(_)));
    let needs_data = events.iter().any(is_dwarf).then_some(Flags::MMAP_DATA);
    events[tracker].attr.flags |= SIDE_BAND | sampling.side_band | needs_data.unwrap_or_default();

    let are_several = events.len() > 1;
    for (index, PerfEvent { attr, .. }) in events.iter_mut().enumerate() {
        let is_prompt = index == tracker || sampling.delay.is_zero();
        attr.flags.set(Flags::ENABLE_ON_EXEC, awaits_exec && is_prompt);
        attr.sample_type.extend(are_several.then_some(Field::IDENTIFIER));
    }
    tracker
}

fn describe(event: &PerfEvent, ids: Vec<u64>) -> Result<Event, Error> {
    let PerfEvent { name, attr, group, tracepoint, .. } = event.clone();
    let tracepoint = tracepoint.map(|text| Tracepoint::local(&text.system, &text.format));
    let tracepoint = tracepoint.transpose().map_err(io::Error::other);
    let tracepoint = tracepoint.doing(format!("read the format of {name}"))?.map(Arc::new);
    Ok(Event { attr, ids, name, group, tracepoint, ..Event::default() })
}

impl Source for Sampler {
    fn tap(&self) -> Arc<dyn Tap> {
        self.plan.control.clone()
    }

    fn wakers(&self) -> Vec<BorrowedFd<'_>> {
        let signals = self.trace.as_ref().and_then(Reader::waker);
        self.wakers.iter().map(AsFd::as_fd).chain(signals).collect()
    }

    fn patience(&self) -> Duration {
        self.patience
    }

    fn drain(&mut self, consumer: &mut dyn Consumer) -> io::Result<()> {
        self.drain_trace(consumer, false)?;
        match &mut self.rings {
            Rings::Apart(rings) => rings.iter_mut().try_for_each(|ring| {
                let unread = ring.unread();
                consumer.encoded(ring.bytes(unread.clone())).map(|()| ring.release(unread.end))
            }),
            Rings::Merged(merge) => {
                let mut taken = Ok(());
                // The second round passes on what the first has seen.
                for _ in 0..2 {
                    merge
                        .round(|record| _ = consumer.encoded(record).map_err(|it| taken = Err(it)));
                }
                taken
            }
        }
    }

    fn finish(&mut self, consumer: &mut dyn Consumer) -> io::Result<()> {
        self.drain_trace(consumer, true)?;
        self.drain(consumer)?;
        consumer.encoded(&self.losses()?)
    }

    fn summary(&self) -> io::Result<Summary> {
        Ok(Summary { lost: self.lost, ..Summary::default() })
    }
}

impl Queue for Timed {
    fn end(&self) -> u64 {
        self.0.unread().end
    }

    fn get(&mut self, position: u64) -> Option<(&[u8], u64)> {
        let head = self.0.bytes(position..position + Head::SIZE as u64);
        let next = position + u64::from(u16::from_ne_bytes(*head.last_chunk()?));
        Some((self.0.bytes(position..next), next))
    }

    fn time(&mut self, position: u64) -> Option<(u64, u64)> {
        let header = Arc::clone(&self.1);
        let (bytes, next) = self.get(position)?;
        let origin = |record: Encoded<'_>| record.origin(record.event(&header)?.1).ok();
        Some((Encoded::all(bytes).find_map(origin).map_or(0, |origin| origin.time), next))
    }

    fn release(&mut self, position: u64) {
        self.0.release(position);
    }
}
