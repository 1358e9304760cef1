//! One step of a stack, and the calls that are in progress there.

use adit_perfdata::Mode;
use adit_symbols::Location;

use crate::{Objects, Place};

/// A step of a stack, whichever process took it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Site {
    /// What was recorded.
    pub place: Place,
    /// Whose it is.
    pub mode: Mode,
    /// Whether it is where a call returns to, which may be on another line than the call, in
    /// another inlined function, or past the end of its function.
    pub is_return: bool,
}

/// What is looked up beside symbols. Each takes debug information, and so time.
#[derive(Clone, Copy, Debug)]
pub struct Detail {
    /// The functions that were inlined.
    pub inlines: bool,
    /// Files and lines.
    pub lines: bool,
}

impl Site {
    /// A byte of the instruction that is in progress. The start of a function is where something
    /// was interrupted or where a signal's handler ends, unless a call that never returns is before it.
    pub fn instruction(self, objects: &Objects) -> Place {
        let Self { place, is_return, .. } = self;
        let is_inside = || objects.function(place).is_none_or(|it| it.start != place.offset);
        let is_past_end = || {
            objects.code(place).and_then(|(image, at)| image.binary().follows_call(at))
                == Some(true)
        };
        let is_in_call = is_return && (is_inside() || is_past_end());
        Place { offset: place.offset.saturating_sub(is_in_call.into()), ..place }
    }
}

impl Objects {
    /// The calls in progress at `place`, the innermost first. The last is that of its symbol, and is
    /// there even if nothing is known of it.
    pub fn frames(&self, place: Place, Detail { inlines, lines }: Detail) -> Vec<Location> {
        let mut frames = if lines { self.locate(place) } else { Vec::new() };
        let Location { function, line, .. } = frames.pop().unwrap_or_default();
        if !inlines {
            frames.clear();
        } else if !lines {
            let inlined = |name| Location { function: Some(name), line: None, is_inlined: true };
            frames.extend(self.inlined(place).into_iter().map(inlined));
        }
        let function = self.function(place).map(|symbol| symbol.name.to_owned()).or(function);
        frames.push(Location { function, line, is_inlined: false });
        frames
    }
}
