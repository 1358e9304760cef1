//! Hardware traces, and the notes that their decoders need.

use std::io;

use super::{Pen, Writer};
use crate::section::TracePlace;
use crate::{Kind, UNKNOWN};

/// How many ids one record has room for.
const MAX_IDS: usize = (u16::MAX as usize - 16) / 32;

/// Where the event with an `id` was opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IdPlace {
    /// As its records give it.
    pub id: u64,
    /// The index of the ring that it writes to.
    pub ring: u32,
    /// [`UNKNOWN`] if it follows a thread to any.
    pub cpu: u32,
    /// [`UNKNOWN`] if it sees all threads.
    pub tid: u32,
}

/// Where some bytes of a hardware trace come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TraceChunk {
    /// How many bytes the ring had been given before them.
    pub offset: u64,
    /// The processor's time stamp counter when they were read.
    pub reference: u64,
    /// The index of the ring.
    pub ring: u32,
    /// The thread that the ring was opened for, or [`UNKNOWN`].
    pub tid: u32,
    /// The ring's CPU, or [`UNKNOWN`].
    pub cpu: u32,
}

impl Writer {
    /// Says which ring each event writes to, and so whose trace is in a sample.
    pub fn ids(&mut self, places: &[IdPlace]) -> io::Result<()> {
        let widen = |number: u32| if number == UNKNOWN { u64::MAX } else { number.into() };
        let row = |of: &IdPlace| [of.id, of.ring.into(), widen(of.cpu), widen(of.tid)];
        places.chunks(MAX_IDS).try_for_each(|some| {
            self.note(Kind::ID_INDEX, |pen| {
                pen.u64(some.len() as u64).words(some.iter().flat_map(row))
            })
        })
    }

    /// Says how the processor's time stamp counter turns into the times of records.
    pub fn clock(&mut self, shift: u64, multiplier: u64, zero: u64) -> io::Result<()> {
        self.note(Kind::TIME_CONV, |pen| {
            // The counter is never short, so it has no cycles and mask. The zero is valid.
            pen.words([shift, multiplier, zero, 0, 0]).bytes(&[1, 0])
        })
    }

    /// Says what `kind` of hardware trace follows. This must come before any of it.
    pub fn trace_info(&mut self, kind: u32, settings: &[u64]) -> io::Result<()> {
        self.traces.get_or_insert_default();
        self.note(Kind::AUXTRACE_INFO, |pen| pen.u32(kind).u32(0).words(settings.iter().copied()))
    }

    /// Adds one chunk of a trace, which is in several `parts` if its ring wrapped around.
    pub fn trace(&mut self, chunk: TraceChunk, parts: &[&[u8]]) -> io::Result<()> {
        let TraceChunk { offset, reference, ring, tid, cpu } = chunk;
        let len: usize = parts.iter().map(|part| part.len()).sum();
        let padded = len.next_multiple_of(8);
        self.flush()?;
        let start = self.size();
        self.note(Kind::AUXTRACE, |pen| {
            pen.words([padded as u64, offset, reference]).u32(ring).u32(tid).u32(cpu).u32(0)
        })?;
        let place = TracePlace { offset: start, size: self.size() - start };
        if self.events.is_some() {
            self.traces.get_or_insert_default().0.push(place);
        }
        parts.iter().try_for_each(|part| self.put(part))?;
        self.put(&[0; 8][..padded - len])
    }

    /// Adds one of a recorder's own records, with the fields that `body` adds.
    pub(super) fn note(
        &mut self,
        kind: Kind,
        body: impl FnOnce(&mut Pen) -> &mut Pen,
    ) -> io::Result<()> {
        let mut pen = Pen::new(self.header.order);
        pen.framed(kind, 0, body).map_err(io::Error::other)?;
        self.append_own(&pen.written)
    }
}
