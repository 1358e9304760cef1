//! Traces one probe in bursts, on a thread of its own, and keeps the latest hits.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use adit_abi::Fields;
use adit_capture::{
    Consumer, Kernel, Limits, Prepared, Probes, Scope, Session, Stopper, Summary, Target,
};
use adit_perfdata::Record;
use adit_probe::Site;
use adit_value::Text;
use anyhow::Result;

use crate::running::probes::{ProbeFlags, Wanted};
use crate::words::text;

/// More hits than a screen has lines.
const KEPT: usize = 256;
/// How often the account is brought up to date, and over how many of those the rate is taken.
const WINDOW: Duration = Duration::from_millis(250);
const WINDOWS: usize = 8;

/// A run of tracing, which ends when this is dropped.
pub(super) struct Tracer {
    news: Receiver<News>,
    stopper: Stopper,
    pub(super) phase: Phase,
    /// The latest last.
    pub(super) hits: VecDeque<Hit>,
    pub(super) summary: Summary,
    /// When recent windows ended, and how many hits there had been by then.
    windows: VecDeque<(u64, u64)>,
    /// The share of the time that the traps were in place in the last burst, and until when that holds.
    burst: Option<(f64, Instant)>,
}

pub(super) enum Phase {
    Starting,
    Tracing,
    Ended(Result<()>),
}

pub(super) struct Hit {
    pub(super) time: u64,
    pub(super) tid: u32,
    /// Each with its name.
    pub(super) values: Vec<(String, String)>,
}

enum News {
    Phase(Phase),
    Hits(VecDeque<Hit>),
    Window(Range<u64>, Summary),
    Rest { burst: Duration, rest: Duration },
}

struct Listener<'a> {
    sites: &'a [Site],
    hits: VecDeque<Hit>,
    news: &'a Sender<News>,
}

impl Tracer {
    pub(super) fn start(pids: Vec<u32>, binary: PathBuf, probe: String) -> io::Result<Self> {
        let ((sender, news), stopper) = (mpsc::channel(), Stopper::default());
        let own = stopper.clone();
        thread::Builder::new().spawn(move || {
            let traced = trace(pids, binary, &probe, own, &sender);
            drop(sender.send(News::Phase(Phase::Ended(traced))));
        })?;
        let (hits, summary, windows, burst) = Default::default();
        Ok(Self { news, stopper, phase: Phase::Starting, hits, summary, windows, burst })
    }

    /// Takes what has come, and tells whether anything has. Hits that are not `wanted` are only counted.
    pub(super) fn catch_up(&mut self, are_wanted: bool) -> bool {
        let take = |news| match news {
            News::Phase(phase) => self.phase = phase,
            News::Hits(hits) => {
                hits.into_iter()
                    .filter(|_| are_wanted)
                    .for_each(|hit| keep(&mut self.hits, hit, KEPT));
            }
            News::Window(times, summary) => {
                self.windows.extend(self.windows.is_empty().then_some((times.start, 0)));
                keep(&mut self.windows, (times.end, summary.hits()), WINDOWS + 1);
                self.summary = summary;
            }
            News::Rest { burst, rest } => {
                let share = burst.div_duration_f64(burst + rest);
                self.burst = Some((share, Instant::now() + rest + 2 * WINDOW));
            }
        };
        self.news.try_iter().map(take).count() > 0
    }

    /// Hits a second, lately.
    pub(super) fn rate(&self) -> f64 {
        let ends = self.windows.front().zip(self.windows.back());
        ends.map_or(0.0, |((start, before), (end, hits))| {
            hits.saturating_sub(*before) as f64 * 1e9 / (end - start).max(1) as f64
        })
    }

    /// The share of the time that the traps are in place, unless they stay there.
    pub(super) fn duty(&self) -> Option<f64> {
        self.burst.filter(|&(_, until)| Instant::now() < until).map(|(share, _)| share)
    }
}

impl Drop for Tracer {
    fn drop(&mut self) {
        self.stopper.stop();
    }
}

fn trace(
    pids: Vec<u32>,
    binary: PathBuf,
    probe: &str,
    stopper: Stopper,
    news: &Sender<News>,
) -> Result<()> {
    let (kernel, mut target) = (Kernel::check()?, Target::open(Scope::Processes(pids))?);
    let mut flags = ProbeFlags::default();
    flags.files.push(binary);
    let Prepared { engine, resolved, .. } =
        flags.prepare(kernel, &mut target, &[probe.parse()?], Wanted::default())?;
    let probes = Probes { engine, plans: &resolved.plans, traps: resolved.traps };
    let (mut session, rests) = (Session::with(target, Some(probes), Vec::new())?, news.clone());
    session.stop_with(stopper);
    session.in_bursts(move |burst, rest| drop(rests.send(News::Rest { burst, rest })))?;
    drop(news.send(News::Phase(Phase::Tracing)));

    let limits = Limits { interval: Some(WINDOW), is_followed: true, ..Limits::default() };
    let mut listener = Listener { sites: &resolved.sites, hits: VecDeque::new(), news };
    session.run(&resolved.sites, limits, &mut listener)?;
    Ok(())
}

impl Consumer for Listener<'_> {
    fn record(&mut self, record: Record<'_>) -> io::Result<()> {
        if let Record::Sample(hit) = record
            && let Some(site) = self.sites.get(hit.id as usize)
        {
            let mut fields = Fields::new(hit.raw);
            let values = site.values.iter().map(|(name, layout)| {
                (name.to_string(), text(|out| layout.write::<Text>(&mut fields, out)))
            });
            keep(
                &mut self.hits,
                Hit { time: hit.time, tid: hit.tid, values: values.collect() },
                KEPT,
            );
        }
        Ok(())
    }

    fn end_window(&mut self, times: Range<u64>, summary: &Summary) -> io::Result<()> {
        drop(self.news.send(News::Window(times, *summary)));
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        if !self.hits.is_empty() {
            drop(self.news.send(News::Hits(std::mem::take(&mut self.hits))));
        }
        Ok(())
    }
}

/// Adds `item`, in place of the oldest if there are `most` already.
fn keep<T>(latest: &mut VecDeque<T>, item: T, most: usize) {
    if latest.len() == most {
        latest.pop_front();
    }
    latest.push_back(item);
}

impl Hit {
    pub(super) fn value(&self, name: &str) -> Option<&str> {
        self.values.iter().find(|(own, _)| own == name).map(|(_, value)| &**value)
    }
}
