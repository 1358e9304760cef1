//! Some lines of a function or a file, in perf's grammar.
//!
//! ```text
//! FUNC[@FILE][:FIRST[+COUNT|-LAST]]
//! FILE[:FIRST[+COUNT|-LAST]]
//! ```

use std::str::FromStr;

use crate::syntax::Target;
use crate::{Error, Probe};

/// The lines to list. Those of a function count from 0, at its declaration.
#[derive(Clone, Debug)]
pub struct Span {
    /// The function's entry, or some line of the file.
    pub(super) probe: Probe,
    pub(super) first: u64,
    pub(super) last: Option<u64>,
}

impl FromStr for Span {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        let split = text.rsplit_once(':').filter(|(_, range)| range.starts_with(char::is_numeric));
        let (subject, range) = split.unwrap_or((text, "0"));
        let malformed = || {
            let forms = "FUNC or FILE, then :FIRST, :FIRST+COUNT or :FIRST-LAST if not all of it";
            Error::Probe(format!("expected {forms}"))
        };
        let (first, last) = bounds(range).ok_or_else(malformed)?;
        if last.is_some_and(|last| last < first) {
            return Err(Error::Probe(format!("the range {range} ends before it begins")));
        }
        let in_file = format!("{subject}:1").parse::<Probe>().map_err(|_| malformed())?;
        let probe = match in_file.target {
            _ if !in_file.arguments.is_empty() => return Err(malformed()),
            Target::Line { .. } => in_file,
            _ => subject.parse().map_err(|_| malformed())?,
        };
        Ok(Self { probe, first, last })
    }
}

fn bounds(range: &str) -> Option<(u64, Option<u64>)> {
    if let Some((first, count)) = range.split_once('+') {
        let first: u64 = first.parse().ok()?;
        Some((first, Some(first.checked_add(count.parse().ok()?)?.checked_sub(1)?)))
    } else if let Some((first, last)) = range.split_once('-') {
        Some((first.parse().ok()?, Some(last.parse().ok()?)))
    } else {
        Some((range.parse().ok()?, None))
    }
}
