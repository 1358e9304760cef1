//! Makes answers of perf records: reports, listings, exports, totals and the calls of a trace.
//!
//! It needs no privileges, and talks to no kernel. Records come from a file or a pipe through a
//! [`Replay`](replay::Replay), or one by one from whoever traces:
//!
//! ```text
//!              ┌─ trace: samples of PT and BTS ─┐      ┌─> report ─> diff
//!              │                                ↓      ├─> annotate
//! a recording ─┴─> replay: Batches, each record with ──┼─> export
//!                  its Thread, on every core           ├─> calls
//!                                                      └─> your own Worker
//! hits and cells ─> live: Stacks and Tallies;  typed: hits as the samples of a recording
//! counters ───────> stat
//! ```
//!
//! All of them share one model of the machine. [`Processes`] follows forks, names and mappings, and
//! gives a [`Thread`] as it was at one moment. That turns an address into a [`Place`]: a file and an
//! offset, the same in every process. Only [`Objects`] opens files, to say what is at a place, so
//! samples are added up first and each distinct place is named once.
//!
//! The share of each command in a recording:
//!
//! ```
//! use adit_analysis::Search;
//! use adit_analysis::replay::Replay;
//! use adit_analysis::report::{Layout, Metric, Profile, Query, Request, Value};
//! use adit_perfdata::Recording;
//! # use adit_perfdata::{Attr, ByteOrder, Comm, Event, Format, Header, Origin, Pen, Record};
//! # use adit_perfdata::{Sample, SampleType, Writer};
//! # let file = tempfile::NamedTempFile::new()?;
//! # let (path, mut header) = (file.path(), Header::new(ByteOrder::Native));
//! # let attr = Attr { sample_type: SampleType::TID | SampleType::PERIOD, ..Attr::default() };
//! # header.push(Event { attr, name: "cycles".into(), ..Event::default() });
//! # let mut pen = Pen::new(ByteOrder::Native);
//! # for (pid, name, period) in [(7, b"bank", 100), (8, b"shop", 300)] {
//! #     let comm = Record::Comm(Comm { pid, tid: pid, name, is_exec: true });
//! #     let sample = Record::Sample(Sample { pid, tid: pid, period, ..Sample::default() });
//! #     [comm, sample].iter().try_for_each(|it| pen.record(it, &attr, &Origin::default()))?;
//! # }
//! # let mut writer = Writer::new(file.reopen()?, header, Format::default())?;
//! # writer.append(&pen.written)?;
//! # writer.finish()?;
//!
//! let replay = Replay::new(Recording::open(path)?, &Search::default())?;
//! let metrics = vec![Metric::Overhead];
//! let request = Request { sort: Some("comm"), metrics, ..Request::default() };
//! let query = Query::new(Layout::new(&request, replay.header())?);
//!
//! let profile = Profile::collect(replay, query)?; // sums by address, on every core
//! let report = profile.report(); // rows by name, the heaviest first
//! let (table, first) = (&report.tables[0], &report.tables[0].rows[0]);
//! assert_eq!(*report.value(first.values[0]), Value::Text(b"shop".into()));
//! assert_eq!(report.share(table, first), 75.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod annotate;
pub mod calls;
mod census;
mod cores;
pub mod diff;
mod disassembler;
pub mod export;
mod filter;
pub mod live;
mod mappings;
mod objects;
mod processes;
mod registers;
pub mod replay;
pub mod report;
mod site;
mod slices;
pub mod stat;
mod thread;
pub mod trace;
pub mod typed;
mod walker;

pub use census::{Build, Census, EventCensus, sampled_files};
pub use disassembler::{Instruction, Passage, disassemble};
pub use filter::{BadTimes, Filter, Times};
pub use objects::{Function, ObjectId, Objects, Open, Place, Search};
pub use processes::Processes;
pub use site::{Detail, Site};
pub use thread::{Step, Thread, Views};
pub use walker::Walker;
