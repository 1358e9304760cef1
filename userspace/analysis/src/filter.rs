//! Which samples a question is about.

use std::ops::{Range, RangeInclusive};
use std::str::FromStr;

use adit_perfdata::Sample;
use foldhash::HashMap;

use crate::{Objects, Place, Thread};

/// What a sample must be. An empty list allows anything.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// The names of threads.
    pub comms: Vec<String>,
    /// Processes.
    pub pids: Vec<u32>,
    /// Threads.
    pub tids: Vec<u32>,
    /// CPUs.
    pub cpus: Vec<RangeInclusive<u32>>,
    /// Nanoseconds of the recording's clock.
    pub times: Vec<RangeInclusive<u64>>,
    /// The short or long names of objects.
    pub objects: Vec<String>,
    /// The names of functions, or addresses in them as `0x1234`.
    pub symbols: Vec<String>,
}

impl Filter {
    /// Whether it allows all of `sample`. `known` keeps what it has said of each place.
    #[inline]
    pub fn allows_sample(
        &self,
        objects: &Objects,
        thread: &Thread,
        sample: &Sample<'_>,
        known: &mut HashMap<Place, bool>,
    ) -> bool {
        let mut allows_place = || {
            let place = thread.find(sample.mode, sample.ip).place;
            *known.entry(place).or_insert_with(|| self.allows_place(objects, place))
        };
        self.allows_moment(sample)
            && self.allows_thread(thread)
            && (self.objects.is_empty() && self.symbols.is_empty() || allows_place())
    }

    /// Whether it allows the moment and the CPU of `sample`.
    #[inline]
    pub fn allows_moment(&self, sample: &Sample<'_>) -> bool {
        self.allows_time(sample.time) && self.allows_cpu(sample.cpu)
    }

    /// Whether it allows what happened at `time`. What has no time is of any.
    #[inline]
    pub fn allows_time(&self, time: u64) -> bool {
        allows(&self.times, |times| time == 0 || times.contains(&time))
    }

    /// Whether it allows what happened on `cpu`.
    #[inline]
    pub fn allows_cpu(&self, cpu: u32) -> bool {
        allows(&self.cpus, |cpus| cpus.contains(&cpu))
    }

    /// Whether it allows the samples of `thread`.
    pub fn allows_thread(&self, thread: &Thread) -> bool {
        allows(&self.comms, |comm| comm.as_bytes() == &*thread.name)
            && allows(&self.pids, |&pid| pid == thread.pid)
            && allows(&self.tids, |&tid| tid == thread.tid)
    }

    /// Whether it allows the samples at `place`. This may read an object's symbols.
    pub fn allows_place(&self, objects: &Objects, place: Place) -> bool {
        let is_object = |name: &String| {
            let names = |id| [objects.short_name(id), objects.long_name(id)];
            place.object.is_some_and(|id| names(id).contains(&name.as_bytes()))
        };
        let is_symbol = |name: &String| {
            objects.function(place).is_some_and(|function| function.name == name)
                || name.starts_with("0x")
                    && *name == format!("{:#x}", objects.relative_address(place))
        };
        allows(&self.objects, is_object) && allows(&self.symbols, is_symbol)
    }
}

#[inline]
fn allows<T>(list: &[T], matches: impl FnMut(&T) -> bool) -> bool {
    list.is_empty() || list.iter().any(matches)
}

/// Parts of a recording, as perf's `--time` has them: `1.5,2.5 7,` in seconds, `10%/2,10%/4` for
/// some of its tenths, or `0%-10%,30%-40%`.
#[derive(Clone, Debug, PartialEq)]
pub enum Times {
    /// In nanoseconds.
    Absolute(Vec<RangeInclusive<u64>>),
    /// In fractions of the time from its first sample to its last.
    Relative(Vec<Range<f64>>),
}

/// Text that is no [`Times`].
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a span of time. Write START,STOP in seconds, or 10%/2, or 0%-10%")]
pub struct BadTimes(String);

impl Times {
    /// The nanoseconds that it means. It may need the `span` from the first sample to the last.
    pub fn resolve(self, span: Option<[u64; 2]>) -> Option<Vec<RangeInclusive<u64>>> {
        let parts = match self {
            Self::Absolute(times) => return Some(times),
            Self::Relative(parts) => parts,
        };
        let [first, last] = span?;
        let at = |part: f64| {
            first.saturating_add((part * last.saturating_sub(first) as f64).round() as u64)
        };
        // Neighbouring parts share no sample.
        let end = |end| if end == last { end } else { u64::saturating_sub(end, 1) };
        Some(parts.into_iter().map(|part| at(part.start)..=end(at(part.end))).collect())
    }
}

impl FromStr for Times {
    type Err = BadTimes;

    fn from_str(text: &str) -> Result<Self, BadTimes> {
        let bad = |part: &str| BadTimes(part.to_owned());
        if text.contains('%') {
            let parts = text.split(',').map(|part| fraction(part.trim()).ok_or_else(|| bad(part)));
            return parts.collect::<Result<_, _>>().map(Self::Relative);
        }
        let text = text.split(',').map(str::trim_start).collect::<Vec<_>>().join(",");
        let spans = text.split_whitespace().map(|part| span(part).ok_or_else(|| bad(part)));
        spans.collect::<Result<_, _>>().map(Self::Absolute)
    }
}

fn span(text: &str) -> Option<RangeInclusive<u64>> {
    let (start, stop) = text.split_once(',').unwrap_or((text, ""));
    let time = |text: &str, open| if text.is_empty() { Some(open) } else { nanoseconds(text) };
    Some(time(start, 0)?..=time(stop, u64::MAX)?).filter(|span| !span.is_empty())
}

fn nanoseconds(seconds: &str) -> Option<u64> {
    let (whole, fraction) = seconds.split_once('.').unwrap_or((seconds, ""));
    format!("{whole}{fraction:0<9}").parse().ok().filter(|_| fraction.len() <= 9)
}

fn fraction(text: &str) -> Option<Range<f64>> {
    let percent = |text: &str| Some(text.trim().strip_suffix('%')?.parse::<f64>().ok()? / 100.0);
    let part = if let Some((start, end)) = text.split_once('-') {
        percent(start)?..percent(end)?
    } else {
        let (size, number) = text.split_once('/').unwrap_or((text, "1"));
        let (size, number) = (percent(size)?, f64::from(number.trim().parse::<u32>().ok()?));
        size * (number - 1.0)..size * number
    };
    (0.0 <= part.start && part.start <= part.end && part.end <= 1.0 + 1e-9).then_some(part)
}
