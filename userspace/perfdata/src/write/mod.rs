//! Writes recordings.
//!
//! ```text
//! records ─> pen ─> pending ─> zstd ─> file or pipe
//! rings' bytes ────────┘
//! ```

mod container;
mod pen;
mod record;
mod sample;
mod trace;

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use zstd::stream::write::Encoder;

use self::container::Table;
pub use self::pen::{Pen, TooLong};
pub use self::trace::{IdPlace, TraceChunk};
use crate::section::{Compression, TraceIndex};
use crate::{Feature, Header, Kind, Origin, Record};

/// How much is gathered for one write. A reader of compressed records needs room for as much.
const BATCH: usize = 256 << 10;
/// The most that one compressed record holds.
const MAX_PACKED: usize = 0xfff0;

/// How a recording is stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Format {
    /// Whether it is written straight through, with its header as records.
    pub is_pipe: bool,
    /// The level of zstd that its records are compressed at.
    pub compression: Option<i32>,
}

/// A recording in the making. Whatever becomes of it, all that it has flushed can be read.
pub struct Writer {
    /// Features and built files may be added until the end, though a pipe gets only the latter.
    /// The events must stay as they are.
    pub header: Header,
    file: File,
    /// `None` for a pipe.
    events: Option<Table>,
    data_start: u64,
    data_len: u64,
    /// How many built files the start has.
    built_before: usize,
    pending: Pen,
    packer: Option<Encoder<'static, Vec<u8>>>,
    /// How many bytes it has been given.
    packed_len: u64,
    /// How many bytes of data there were when the last round ended.
    round_end: u64,
    /// How many follow the data.
    tail_len: u64,
    /// Where the chunks of a hardware trace are, if there is one.
    traces: Option<TraceIndex>,
}

impl Writer {
    /// Writes the start of a recording to `file`, which must be empty.
    pub fn new(mut file: File, mut header: Header, format: Format) -> io::Result<Self> {
        header.features.sections.remove(&Feature::COMPRESSED);
        header.features.sections.remove(&Feature::DIR_FORMAT);
        header.features.sections.remove(&Feature::AUXTRACE);
        if header.features.section(Feature::TRACING_DATA).is_none() {
            header.set_tracing_data("");
        }
        if let Some(level) = format.compression {
            header.features.set(&compression(level.cast_unsigned(), 0));
        }
        let (start, events) = if format.is_pipe {
            (container::pipe_start(&header).map_err(io::Error::other)?, None)
        } else {
            let (start, events) = container::file_start(&header);
            (start, Some(events))
        };
        file.write_all(&start)?;
        Ok(Self {
            file,
            events,
            data_start: start.len() as u64,
            data_len: 0,
            built_before: header.features.built_files.len(),
            pending: Pen::new(header.order),
            packer: format.compression.map(|level| Encoder::new(Vec::new(), level)).transpose()?,
            packed_len: 0,
            round_end: 0,
            tail_len: 0,
            traces: None,
            header,
        })
    }

    /// Adds a `record` of the event with this index. A sample ignores `origin`, having its own.
    pub fn record(&mut self, event: usize, record: &Record<'_>, origin: &Origin) -> io::Result<()> {
        let event = self.header.events.get(event).ok_or(io::ErrorKind::InvalidInput)?;
        self.pending.record(record, &event.attr, origin).map_err(io::Error::other)?;
        self.append(&[])
    }

    /// Adds records of the kernel as they are in its ring. One may be split between two calls.
    pub fn append(&mut self, records: &[u8]) -> io::Result<()> {
        // So much is worth a write of its own, which saves copying it.
        if records.len() >= BATCH / 8 && self.packer.is_none() {
            return self.append_own(records);
        }
        let is_full = self.pending.bytes(records).written.len() >= BATCH;
        if is_full { self.flush() } else { Ok(()) }
    }

    /// Adds one of a recorder's own records, with its payload. These are never compressed.
    pub fn append_own(&mut self, record: &[u8]) -> io::Result<()> {
        self.flush()?;
        self.put(record)
    }

    /// Says that every ring has been emptied once more, and flushes.
    pub fn end_round(&mut self) -> io::Result<()> {
        self.note(Kind::FINISHED_ROUND, |pen| pen).map(|()| self.round_end = self.data_len)
    }

    /// Whether anything has been added since the last round ended.
    pub fn has_news(&self) -> bool {
        self.data_len > self.round_end || !self.pending.written.is_empty()
    }

    /// How many bytes have been written.
    pub fn size(&self) -> u64 {
        self.data_start + self.data_len + self.tail_len
    }

    /// Hands all that has been added to the operating system.
    pub fn flush(&mut self) -> io::Result<()> {
        let mut bytes = std::mem::take(&mut self.pending.written);
        if let Some(packer) = &mut self.packer {
            self.packed_len += bytes.len() as u64;
            let mut pen = Pen::new(self.header.order);
            bytes.chunks(BATCH).try_for_each(|batch| pack(batch, packer, &mut pen))?;
            bytes = pen.written;
        }
        self.put(&bytes)?;
        bytes.clear();
        self.pending.written = bytes;
        Ok(())
    }

    /// Writes the features, and last of all the size of the data, which marks a file as whole.
    /// Nothing may be added after that.
    pub fn finish(&mut self) -> io::Result<()> {
        self.flush()?;
        let Some(events) = self.events else {
            let late = self.header.features.built_files.iter().skip(self.built_before);
            container::build_ids(late, &mut self.pending);
            let records = std::mem::take(&mut self.pending.written);
            return self.put(&records);
        };
        if let Some(Compression { level, .. }) = self.header.features.get() {
            let ratio = (self.packed_len + self.data_len / 2) / self.data_len.max(1);
            self.header.features.set(&compression(level, ratio as u32));
        }
        if let Some(index) = &self.traces {
            self.header.features.set(index);
        }
        let data = [self.data_start, self.data_len];
        let (features, bitmap) = container::features(&self.header, data[0] + data[1]);
        self.file.write_all(&features)?;
        self.tail_len = features.len() as u64;
        self.file.write_all_at(&container::fixed_part(&self.header, events, data, bitmap), 0)
    }

    fn put(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.data_len += bytes.len() as u64;
        self.file.write_all(bytes)
    }
}

/// Adds the records that hold `batch`. They are of the first kind, which every perf since 5.2 reads,
/// and which has no room for padding.
fn pack(batch: &[u8], packer: &mut Encoder<'static, Vec<u8>>, pen: &mut Pen) -> io::Result<()> {
    packer.write_all(batch)?;
    packer.flush()?;
    for part in packer.get_ref().chunks(MAX_PACKED) {
        pen.u32(Kind::COMPRESSED.0).u16(0).u16((crate::Head::SIZE + part.len()) as u16).bytes(part);
    }
    packer.get_mut().clear();
    Ok(())
}

fn compression(level: u32, ratio: u32) -> Compression {
    Compression { version: 0, kind: Compression::ZSTD, level, ratio, room: 2 * BATCH as u32 }
}
