//! Reads a recording ahead, for where its trace is and for what that cannot be decoded without.
//!
//! A trace is written when its ring fills up, so it may be any distance behind the other records of
//! its time. Only the heads of its buffers are read here.

use std::collections::BTreeMap;
use std::sync::Arc;

use adit_perfdata::{
    Comm, Entry, Error, Header, Kind, Mmap, Mode, Note, Raw, Record, Recording, RuntimeAddress,
    Sample, SampleType, Task, UNKNOWN, Value,
};
use adit_pt::Switches;
use foldhash::HashMap;

use super::history::{History, Ruler};
use super::memory::Kernel;
use super::queue::{Buffer, Owner, Queue};
use super::{Setup, TRUNCATED};
use crate::{ObjectId, Processes};

pub(super) struct Survey<'a> {
    setup: &'a Setup,
    processes: Processes,
    ruler: Ruler,
    history: History,
    kernel: Kernel,
    rings: BTreeMap<Key, Ring>,
    /// The process of each thread, and the CPU of each id of an event.
    pids: HashMap<u32, u32>,
    cpus: HashMap<u64, u32>,
    exits: HashMap<u32, u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Cpu(u32),
    Thread(u32),
}

#[derive(Default)]
struct Ring {
    tid: u32,
    /// Each with where it is in the recording.
    buffers: Vec<(u64, Buffer)>,
    /// The offsets at which the kernel had no more room.
    losses: Vec<u64>,
}

impl<'a> Survey<'a> {
    pub(super) fn new(setup: &'a Setup, processes: Processes) -> Self {
        let (history, kernel, rings, pids, cpus, exits) = Default::default();
        Self { setup, processes, ruler: setup.ruler, history, kernel, rings, pids, cpus, exits }
    }

    /// Reads up to any damage, which the replay will come to as well. Returns the whole header.
    pub(super) fn read(&mut self, recording: Recording) -> Arc<Header> {
        let mut header = Arc::clone(recording.header());
        for round in recording.map_while(Result::ok) {
            header = Arc::clone(&round.header);
            self.processes.objects.describe(&header);
            if round.entries.iter().any(|entry| self.add(entry, round.raw(entry)).is_err()) {
                break;
            }
        }
        header
    }

    /// The kernel's image, and its address.
    pub(super) fn image(&self) -> Option<(ObjectId, RuntimeAddress)> {
        self.processes.machine().image
    }

    pub(super) fn finish(self) -> (History, Vec<Queue>) {
        let queue = |(key, Ring { tid, mut buffers, mut losses })| {
            buffers.sort_by_key(|&(position, _)| position);
            losses.sort_unstable();
            let cpu = if let Key::Cpu(cpu) = key { cpu } else { UNKNOWN };
            let pid = self.pids.get(&tid).copied().unwrap_or(UNKNOWN);
            let end = self.exits.get(&tid).map_or(u64::MAX, |&exit| exit).saturating_sub(1);
            let buffers = buffers.into_iter().map(|(_, buffer): (u64, Buffer)| {
                let due = buffer.due.min(if buffer.thread.is_some() { u64::MAX } else { end });
                Buffer { due, ..buffer }
            });
            Queue::new(Owner { cpu, pid, tid, is_sampled: false }, buffers.collect(), losses)
        };
        (self.history, self.rings.into_iter().map(queue).collect())
    }

    fn add(&mut self, entry: &Entry, raw: Raw<'_>) -> Result<(), Error> {
        self.ruler.now = self.ruler.time_of(entry);
        match entry.kind {
            Kind::SAMPLE => self.add_sample(raw)?,
            Kind::AUXTRACE | Kind::ID_INDEX => self.add_note(raw)?,
            kind if kind.is_kernels() => self.add_record(&raw.record()?, raw),
            _ => {}
        }
        Ok(())
    }

    fn add_note(&mut self, raw: Raw<'_>) -> Result<(), Error> {
        match raw.note()? {
            Some(Note::Trace { offset, reference, tid, cpu, .. }) => {
                let due = if self.ruler.clock.is_some() { reference } else { u64::MAX };
                let bytes = raw.keep(raw.payload());
                self.add_buffer(
                    raw,
                    cpu,
                    tid,
                    Buffer { bytes, offset, reference, due, thread: None },
                );
            }
            Some(Note::Ids(words)) => {
                let [ids, cpus] = [0, 2].map(|at| words.iter().skip(at).step_by(4));
                self.cpus.extend(ids.zip(cpus.map(|cpu| cpu as u32)));
            }
            _ => {}
        }
        Ok(())
    }

    fn add_sample(&mut self, raw: Raw<'_>) -> Result<(), Error> {
        let Some(event) = raw.event.map(|index| &raw.header.events[index]) else { return Ok(()) };
        let is_switch = self.setup.settings.switches == Switches::Tracepoint
            && event.name == "sched:sched_switch";
        if !is_switch && !event.attr.has(SampleType::AUX) {
            return Ok(());
        }
        let Sample { id, time, pid, tid, cpu, aux, raw: fields, .. } = raw.sample(event)?;
        if !aux.is_empty() {
            let (bytes, reference) = (raw.keep(aux), self.setup.settings.clock.ticks(time));
            let (due, thread) = (self.ruler.now.saturating_sub(1), Some((pid, tid)));
            let buffer = Buffer { bytes, offset: 0, reference, due, thread };
            self.add_buffer(raw, self.cpu_of(id, cpu), tid, buffer);
        }
        let format = event.tracepoint.as_ref().filter(|_| is_switch);
        let next = format.and_then(|it| it.reader_of(it.format.field("next_pid")?).read(fields));
        if let Some(Value::Number(next)) = next {
            let next = next as u32;
            let pid = self.pids.get(&next).copied().unwrap_or(if next == 0 { 0 } else { UNKNOWN });
            self.history.switch(cpu, (pid, next), self.ruler.now, false);
        }
        Ok(())
    }

    fn add_buffer(&mut self, raw: Raw<'_>, cpu: u32, tid: u32, buffer: Buffer) {
        let ring = self.ring(cpu, tid);
        ring.tid = if ring.buffers.is_empty() { tid } else { ring.tid };
        ring.buffers.push((raw.position().offset, buffer));
    }

    fn add_record(&mut self, record: &Record<'_>, raw: Raw<'_>) {
        let (origin, now, settings) = (raw.origin(), self.ruler.now, &self.setup.settings);
        let cpu = self.cpu_of(origin.id, origin.cpu);
        self.processes.apply(record);
        match *record {
            Record::Mmap(Mmap { mode: Mode::Kernel, .. }) => {
                self.kernel.machine = Some(Arc::clone(self.processes.machine()));
                self.history.kernels.set(now, self.kernel.clone());
            }
            Record::TextPoke { address, new, .. } if self.setup.traces_kernel => {
                self.kernel.poke(&self.processes.objects, address.0, new);
                self.history.kernels.set(now, self.kernel.clone());
            }
            Record::Fork(Task { pid, tid, .. })
            | Record::Comm(Comm { pid, tid, .. })
            | Record::Mmap(Mmap { pid, tid, is_data: false, .. }) => {
                self.pids.insert(tid, pid);
                let timeline = self.history.spaces.entry(pid).or_default();
                timeline.set(now, self.processes.space(pid));
            }
            Record::Exit(Task { tid, .. }) => drop(self.exits.insert(tid, now)),
            Record::Aux { offset, len, flags } if flags & TRUNCATED != 0 => {
                self.ring(cpu, origin.tid).losses.push(offset.saturating_add(len));
            }
            Record::TraceStart { pid, tid } => {
                self.pids.insert(tid, pid);
                self.history.switch(cpu, (pid, tid), now, true);
            }
            Record::Switch { is_out: false, .. } => {
                self.history.switch(cpu, (origin.pid, origin.tid), now, true);
            }
            Record::Switch { other: Some(next), .. } if settings.switches == Switches::CpuWide => {
                self.history.switch(cpu, next, now, false);
            }
            _ => {}
        }
    }

    /// The CPU whose ring has a record that names this `id` and `cpu`, if CPUs have rings.
    fn cpu_of(&self, id: u64, cpu: u32) -> u32 {
        match (self.setup.settings.is_per_cpu, cpu) {
            (false, _) => UNKNOWN,
            (true, UNKNOWN) => self.cpus.get(&id).copied().unwrap_or(UNKNOWN),
            (true, cpu) => cpu,
        }
    }

    fn ring(&mut self, cpu: u32, tid: u32) -> &mut Ring {
        self.rings.entry(if cpu == UNKNOWN { Key::Thread(tid) } else { Key::Cpu(cpu) }).or_default()
    }
}
