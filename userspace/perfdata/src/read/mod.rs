//! Reads recordings.
//!
//! ```text
//! container ─> header
//!     └──────> parts ─> chunks ─> records ─> queue ─> rounds
//!                          ↑          │
//!                          └── zstd ──┘
//! ```

mod container;
mod error;
mod input;
mod part;
mod pipe;
mod queue;
mod round;
mod survey;

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::Arc;

use self::container::Container;
pub use self::error::{Error, Position, Shortfall};
use self::part::Part;
use self::queue::Queue;
pub use self::round::{Entry, Raw, Round};
use self::survey::STRETCH;
use crate::{Cursor, Header, Kind, Note};

/// How many bytes make a round where the reader may choose.
const ROUND: usize = 1 << 20;
/// After this many bytes without a mark, a file is surveyed.
const UNMARKED_FILE: usize = 32 << 20;
/// A pipe cannot be, so its records are in order unless they are further apart than this.
const UNMARKED_PIPE: usize = 256 << 20;
/// What takes the place of both once there has been a mark.
const MARKED: usize = 1 << 30;

/// A perf.data file, pipe or directory. It iterates over its records, a [`Round`] at a time. If it
/// is damaged, those before the damage come before the error.
pub struct Recording {
    header: Arc<Header>,
    /// Those that have not been read to their ends. The first is being read.
    parts: Vec<Part>,
    queue: Queue,
    pace: Pace,
    len: Option<u64>,
    /// How many bytes the finished parts had.
    done: u64,
    shortfall: Option<Shortfall>,
    /// What was read ahead, and the error that comes after it.
    ahead: VecDeque<Result<Round, Error>>,
    /// Itself as it was opened, until it has given a round.
    start: Option<Container>,
}

/// What ends a round.
#[derive(Clone, Copy)]
enum Pace {
    /// Its size, since the records stay in the order in which they are stored.
    Size,
    /// The recorder's mark, which is waited for until this many bytes have come.
    Marks(usize),
    /// Its size, and then the parts' surveys say which records may go.
    Surveys,
}

impl Recording {
    /// Opens the recording at `path`, which for `-` is standard input.
    pub fn open(path: &Path) -> Result<Self, Error> {
        Self::open_in_order(path, true)
    }

    /// The same, for its records in the order in which they are stored.
    pub fn open_unordered(path: &Path) -> Result<Self, Error> {
        Self::open_in_order(path, false)
    }

    /// Reads a `file` that is open already, such as a pipe. Messages call it `path`.
    pub fn of_file(file: File, path: &Path) -> Result<Self, Error> {
        Ok(Self::new(Container::of_file(file, path)?, true))
    }

    fn open_in_order(path: &Path, is_ordered: bool) -> Result<Self, Error> {
        let container = if path == Path::new("-") {
            let path = Path::new("standard input");
            let stdin = io::stdin().as_fd().try_clone_to_owned();
            let stdin = stdin.map_err(|cause| Error::Io { path: path.into(), cause })?;
            Container::of_file(File::from(stdin), path)?
        } else {
            Container::open(path)?
        };
        Ok(Self::new(container, is_ordered))
    }

    fn new(container: Container, is_ordered: bool) -> Self {
        let (start, Container { header, parts, shortfall, .. }) = (container.copy(), container);
        let len = parts.iter().map(Part::len).sum::<Option<u64>>();
        let patience = if len.is_some() { UNMARKED_FILE } else { UNMARKED_PIPE };
        let mut recording = Self {
            header: Arc::new(header),
            len,
            parts,
            queue: Queue::new(is_ordered),
            pace: if is_ordered { Pace::Marks(patience) } else { Pace::Size },
            done: 0,
            shortfall,
            ahead: VecDeque::new(),
            start: Some(start),
        };
        if recording.header.data.is_none() {
            recording.read_until(|kind| matches!(kind, Kind::SAMPLE | Kind::FINISHED_ROUND));
        }
        recording
    }

    /// Another reader of all its records, in order of time. A pipe is first copied to a temporary
    /// file. `None` once this one has given a round.
    pub fn again(&mut self) -> Result<Option<Self>, Error> {
        let Some(start) = &mut self.start else { return Ok(None) };
        let (is_piped, again) = (start.pipe.is_some(), start.again()?);
        if is_piped {
            *self = Self::new(again.copy(), self.queue.is_ordered);
        }
        Ok(Some(Self::new(again, true)))
    }

    /// The [`Note::TraceInfo`] of its hardware trace, which is among its first records.
    pub fn trace_info(&mut self) -> Option<Note<'_>> {
        if self.header.data.is_some() && self.header.trace_info.is_none() && self.ahead.is_empty() {
            self.read_until(|kind| matches!(kind, Kind::SAMPLE | Kind::AUXTRACE_INFO));
        }
        let body = Cursor::new(self.header.trace_info.as_ref()?, self.header.order);
        Note::decode(Kind::AUXTRACE_INFO, body).ok()?
    }

    /// What it says of itself. Of a pipe, this is what comes before the first sample.
    pub fn header(&self) -> &Arc<Header> {
        &self.header
    }

    /// What [`Round::progress`] will be at the end, if that can be known.
    pub fn total(&self) -> Option<u64> {
        self.len
    }

    /// Whether it ends early and, once it has been read, where.
    pub fn shortfall(&self) -> Option<&Shortfall> {
        self.shortfall.as_ref()
    }

    /// Reads up to a record of a kind that `is_enough`, or to the end of a round.
    fn read_until(&mut self, is_enough: impl Fn(Kind) -> bool) {
        // The marks of a directory's files are unrelated.
        if self.parts.len() > 1 && matches!(self.pace, Pace::Marks(_)) {
            self.survey();
        }
        while let Some(part) = self.parts.first_mut() {
            match part.read(&mut self.header, &mut self.queue) {
                Ok(Some(kind)) => {
                    if let Some(limit) = self.limit_after(kind) {
                        return self.end_round(limit);
                    } else if is_enough(kind) {
                        return;
                    }
                }
                Ok(None) => {
                    self.shortfall = part.shortfall().or(self.shortfall.take());
                    self.done += self.parts.remove(0).progress();
                    if self.parts.is_empty() {
                        self.end_round(u64::MAX);
                    }
                }
                Err(error) => {
                    self.end_round(u64::MAX);
                    self.parts.clear();
                    self.ahead.push_back(Err(error));
                }
            }
        }
    }

    /// If the round ends with this record, the time of the latest that it may have.
    #[inline]
    fn limit_after(&mut self, kind: Kind) -> Option<u64> {
        let (is_mark, backlog) = (kind == Kind::FINISHED_ROUND, self.queue.backlog);
        match self.pace {
            Pace::Size => (is_mark || backlog >= ROUND).then_some(u64::MAX),
            Pace::Marks(_) if is_mark => {
                self.pace = Pace::Marks(MARKED);
                Some(self.queue.settled)
            }
            Pace::Marks(patience) if backlog < patience => None,
            Pace::Marks(_) if self.len.is_none() => Some(self.queue.settled),
            Pace::Marks(_) => Some(self.survey()),
            Pace::Surveys if self.parts[0].count.is_multiple_of(STRETCH) => {
                let floor = self.turn_to_oldest();
                (backlog >= ROUND && self.queue.has_doubled()).then_some(floor)
            }
            Pace::Surveys => None,
        }
    }

    #[cold]
    fn survey(&mut self) -> u64 {
        self.parts.iter_mut().for_each(|part| part.survey(&self.header));
        self.pace = Pace::Surveys;
        self.turn_to_oldest()
    }

    /// Goes on with the part that has the oldest record to come, and returns the time of that.
    fn turn_to_oldest(&mut self) -> u64 {
        self.parts.sort_by_key(Part::floor);
        self.parts.first().map_or(u64::MAX, Part::floor)
    }

    fn end_round(&mut self, limit: u64) {
        let progress = self.done + self.parts.iter().map(Part::progress).sum::<u64>();
        self.ahead.push_back(Ok(self.queue.end_round(limit, Arc::clone(&self.header), progress)));
    }
}

impl Iterator for Recording {
    type Item = Result<Round, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        if let Some(pipe) = self.start.take().and_then(|start| start.pipe) {
            pipe.forget();
        }
        if self.ahead.is_empty() {
            self.read_until(|_| false);
        }
        self.ahead.pop_front()
    }
}
