//! Writes a trace as `perf record` would.

use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use adit_perfdata::{
    Attr, AttrFlags as Flag, ByteOrder, Comm, Event, Feature, Format, Group, Header, IdPlace, Mmap,
    Mode, Origin, Record, RuntimeAddress, Sample, SampleType as Field, Task, TraceChunk, UNKNOWN,
    Writer, section,
};

use crate::clock::{CTC_RATIO, MTC_PERIOD, MULTIPLIER, NOMINAL_RATIO, SHIFT, ZERO};
use crate::sideband::{FIRST_TID, Note, What};
use crate::{Timing, Trace};

/// The type of the tracing event, which a kernel chooses as it boots.
const PMU: u32 = 8;

// The bits of its `config`.
const PT: u64 = 1;
const CYC: u64 = 1 << 1;
const MTC: u64 = 1 << 9;
const TSC: u64 = 1 << 10;
const NORETCOMP: u64 = 1 << 11;
const BRANCH: u64 = 1 << 13;
const MTC_PERIOD_SHIFT: u32 = 14;
const PSB_PERIOD_SHIFT: u32 = 24;

// The indices of the events.
const TRACER: usize = 0;

impl Trace<'_> {
    /// Writes it as a perf.data file.
    pub fn save(&self, path: &Path) -> io::Result<()> {
        let mut out = Writer::new(File::create(path)?, self.header(), Format::default())?;
        let places = (0..out.header.events.len()).flat_map(|event| {
            (0..self.rings.len()).map(move |ring| {
                let (tid, cpu) = self.owner(ring);
                IdPlace { id: self.id(event, ring), ring: ring as u32, cpu, tid }
            })
        });
        out.ids(&Vec::from_iter(places))?;
        out.clock(SHIFT, MULTIPLIER, ZERO)?;
        let (kind, settings) = self.settings();
        out.trace_info(kind, &settings)?;
        let comm = Comm { pid: FIRST_TID, tid: FIRST_TID, name: b"perf-exec", is_exec: false };
        out.record(TRACER, &Record::Comm(comm), &Origin::default())?;
        self.notes.iter().try_for_each(|note| self.write(note, &mut out))?;
        out.finish()
    }

    fn write(&self, note: &Note<'_>, out: &mut Writer) -> io::Result<()> {
        let ((pid, tid), time) = (self.ids(note.thread), note.time.nanoseconds());
        let (tracker, bytes) = (out.header.events.len() - 1, self.rings[note.ring].tracer.bytes());
        let origin = |event| {
            let id = self.id(event, note.ring);
            Origin { pid, tid, time, id, stream_id: id, cpu: note.ring as u32 }
        };
        let task = Task { pid, tid, parent_pid: pid, parent_tid: tid, time, is_synthetic: false };
        let (event, record) = match note.what {
            What::Exec(name) => (tracker, Record::Comm(Comm { pid, tid, name, is_exec: true })),
            What::Map(mapping) => {
                let (start, path) = (mapping.addresses.start, mapping.path.as_os_str().as_bytes());
                let (len, offset) = (mapping.addresses.end - start, mapping.offset);
                let (start, mode, rights) = (RuntimeAddress(start), Mode::User, Some((5, 2)));
                let mmap =
                    Mmap { pid, tid, start, len, offset, path, mode, rights, ..Mmap::default() };
                (tracker, Record::Mmap(mmap))
            }
            What::Start(child) => {
                let (pid, tid) = self.ids(child);
                (tracker, Record::Fork(Task { pid, tid, ..task }))
            }
            What::Exit => (tracker, Record::Exit(task)),
            What::SwitchIn => return self.switch(false, false, origin(tracker), out),
            What::SwitchOut { is_preempted } => {
                return self.switch(true, is_preempted, origin(tracker), out);
            }
            What::TraceStart => (TRACER, Record::TraceStart { pid, tid }),
            What::Written(ref new) => {
                (TRACER, Record::Aux { offset: new.start as u64, len: new.len() as u64, flags: 0 })
            }
            What::Copied(ref new) if new.is_empty() => return Ok(()),
            What::Copied(ref new) => {
                let ((tid, cpu), ring) = (self.owner(note.ring), note.ring as u32);
                let (offset, reference) = (new.start as u64, note.time.tsc());
                out.trace(
                    TraceChunk { offset, reference, ring, tid, cpu },
                    &[&bytes[new.clone()]],
                )?;
                return out.end_round();
            }
            What::Sample { ip, bytes: ref kept } => {
                let (Origin { id, cpu, .. }, aux) = (origin(TRACER + 1), &bytes[kept.clone()]);
                let (ip, mode) = (RuntimeAddress(ip), Mode::User);
                let sample = Sample { id, time, ip, mode, pid, tid, cpu, aux, ..Sample::default() };
                (TRACER + 1, Record::Sample(sample))
            }
        };
        out.record(event, &record, &origin(event))
    }

    fn switch(
        &self,
        is_out: bool,
        is_preempted: bool,
        origin: Origin,
        out: &mut Writer,
    ) -> io::Result<()> {
        let tracker = out.header.events.len() - 1;
        if !self.options.cpu_wide {
            let record = Record::Switch { is_out, is_preempted, other: None };
            return self.options.cpus.map_or(Ok(()), |_| out.record(tracker, &record, &origin));
        }
        // The CPU is idle between threads, and each side of a switch has a record.
        let idle = Origin { pid: 0, tid: 0, ..origin };
        let (from, to) = if is_out { (origin, idle) } else { (idle, origin) };
        let leaves = Record::Switch { is_out: true, is_preempted, other: Some((to.pid, to.tid)) };
        let other = Some((from.pid, from.tid));
        out.record(tracker, &leaves, &from)?;
        out.record(tracker, &Record::Switch { is_out: false, is_preempted: false, other }, &to)
    }

    /// The tracer, the event that samples it if there is one, and the event that tracks the threads.
    fn header(&self) -> Header {
        let options = self.options;
        let mut sample_type = Field::IP | Field::TID | Field::IDENTIFIER;
        sample_type.set(Field::TIME, !options.timeless && !options.bts);
        sample_type.set(Field::CPU, options.cpus.is_some());
        let mut flags = Flag::SAMPLE_ID_ALL | Flag::EXCLUDE_KERNEL | Flag::EXCLUDE_HV;
        flags.set(Flag::INHERIT, options.cpus.is_some());
        let base = Attr { sample_period: 1, sample_type, flags, ..Attr::default() };

        let name = if options.bts { "intel_bts//u" } else { "intel_pt//u" };
        let mut events = vec![(name, Attr { kind: PMU, config: self.config(), ..base })];
        if let Some(sample_period) = options.aux_samples {
            let (sample_type, aux_sample_size) = (sample_type | Field::AUX, options.window.into());
            events.push(("cycles:u", Attr { sample_period, sample_type, aux_sample_size, ..base }));
        }
        let group = (events.len() > 1).then_some(Group { name: None, members: 0..events.len() });
        flags |= Flag::MMAP | Flag::MMAP2 | Flag::COMM | Flag::COMM_EXEC | Flag::TASK;
        flags.set(Flag::CONTEXT_SWITCH, options.cpus.is_some());
        events.push(("dummy:u", Attr { kind: 1, config: 9, flags, ..base }));

        let mut header = Header::new(ByteOrder::Native);
        for (event, (name, attr)) in events.into_iter().enumerate() {
            let ids = Vec::from_iter((0..self.rings.len()).map(|ring| self.id(event, ring)));
            let group = group.clone().filter(|group| group.members.contains(&event));
            header.push(Event { attr, ids, name: name.into(), group, ..Event::default() });
        }
        let cpus = options.cpus.unwrap_or(1);
        header.features.set_string(Feature::HOSTNAME, "pt-trace");
        header.features.set_string(Feature::ARCH, "x86_64");
        header.features.set_string(Feature::CPUID, "GenuineIntel,6,143,8");
        header.features.set(&section::Cpus { available: cpus, online: cpus });
        header
    }

    fn config(&self) -> u64 {
        let options = self.options;
        let terms = [
            (true, PT | BRANCH | u64::from(options.psb_period) << PSB_PERIOD_SHIFT),
            (options.noretcomp, NORETCOMP),
            (options.timing >= Timing::Tsc, TSC),
            (options.timing >= Timing::Mtc, MTC | u64::from(MTC_PERIOD) << MTC_PERIOD_SHIFT),
            (options.timing >= Timing::Cyc, CYC),
        ];
        terms.iter().filter(|(is_set, _)| *is_set && !options.bts).map(|(_, bits)| bits).sum()
    }

    /// The kind and the words of the AUXTRACE_INFO record.
    fn settings(&self) -> (u32, Vec<u64>) {
        let options = self.options;
        let common = [PMU.into(), SHIFT, MULTIPLIER, ZERO, true.into()];
        let is_snapshot = options.snapshots.is_some().into();
        if options.bts {
            return (2, [&common[..], &[is_snapshot]].concat());
        }
        let switches = options.cpus.map_or(0, |_| if options.cpu_wide { 3 } else { 2 });
        let modes = [TSC, NORETCOMP, switches, is_snapshot, options.cpus.is_some().into()];
        let timing = [MTC, 0xf << MTC_PERIOD_SHIFT, CTC_RATIO.0, CTC_RATIO.1, CYC];
        let (filter_len, has_event_trace) = (0, 0);
        (
            1,
            [&common[..], &modes, &timing, &[NOMINAL_RATIO.into(), filter_len, has_event_trace]]
                .concat(),
        )
    }

    /// The thread and the CPU that a ring is for.
    fn owner(&self, ring: usize) -> (u32, u32) {
        match self.options.cpus {
            Some(_) if self.options.cpu_wide => (UNKNOWN, ring as u32),
            Some(_) => (FIRST_TID, ring as u32),
            None => (self.ids(ring).1, UNKNOWN),
        }
    }

    /// The process id and thread id of a thread.
    fn ids(&self, thread: usize) -> (u32, u32) {
        (FIRST_TID + self.leader(thread) as u32, FIRST_TID + thread as u32)
    }

    fn id(&self, event: usize, ring: usize) -> u64 {
        (1 + event * self.rings.len() + ring) as u64
    }
}
