//! The one name that a profile gives to each address, chosen as perf chooses it.
//!
//! Reading a table touches no name. They are found, compared and demangled when they are asked for.

mod elf;
mod kallsyms;
mod perf_map;
mod plt;
mod power;

use std::borrow::Cow;
use std::cmp::Reverse;
use std::sync::OnceLock;

pub use self::kallsyms::KernelTable;
use crate::demangle::{demangle_in_full, may_be_mangled};
use crate::spans::{Span, Spans};

/// Functions and variables, by address.
pub struct Table<'a> {
    /// Each name is in one of these, and ends with a zero.
    texts: Vec<Cow<'a, [u8]>>,
    spans: Spans<Entry>,
    /// For each span, its name if that is not as it is stored.
    rewritten: OnceLock<Box<[OnceLock<Box<str>>]>>,
    demangles: bool,
}

/// A symbol of a [`Table`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Named<'a> {
    /// As perf prints it.
    pub name: &'a str,
    /// Where it starts.
    pub start: u64,
    /// How many bytes it has.
    pub len: u64,
}

#[derive(Clone, Copy, Default)]
struct Entry {
    name: u32,
    text: u8,
    /// Among aliases, the highest wins.
    rank: u8,
}

impl<'a> Table<'a> {
    fn new(texts: Vec<Cow<'a, [u8]>>, spans: Vec<Span<Entry>>, demangles: bool) -> Self {
        Self { texts, spans: Spans::new(spans), rewritten: OnceLock::new(), demangles }
    }

    /// Of the symbols that have a start, a size and a name each.
    pub fn of_list<N: AsRef<[u8]>>(
        symbols: impl IntoIterator<Item = (u64, u64, N)>,
        demangles: bool,
    ) -> Self {
        let mut text = Vec::new();
        let spans = symbols.into_iter().map_while(|(start, len, name)| {
            let entry = Entry { name: text.len().try_into().ok()?, ..Entry::default() };
            text.extend(name.as_ref().iter().chain(&[0]));
            Some(Span::new(start, start.saturating_add(len), entry))
        });
        let spans = spans.collect();
        Self::new(vec![text.into()], spans, demangles)
    }

    /// The symbol that starts nearest before `address`, of those that reach it.
    pub fn find(&self, address: u64) -> Option<Named<'_>> {
        let mut around = self.spans.around(address).peekable();
        let mut best = around.next()?;
        let merit = |(index, span): (usize, &Span<Entry>)| {
            let name = self.name(index, span.value);
            let underscores = name.bytes().take_while(|&byte| byte == b'_').count();
            (Reverse(underscores), name.len())
        };
        while let Some(alias) = around.next_if(|(_, span)| span.start == best.1.start) {
            let by_rank = alias.1.value.rank.cmp(&best.1.value.rank);
            if by_rank.then_with(|| merit(alias).cmp(&merit(best))).is_ge() {
                best = alias;
            }
        }
        let (index, &Span { start, end, value, .. }) = best;
        Some(Named { name: self.name(index, value), start, len: end - start })
    }

    fn name(&self, index: usize, entry: Entry) -> &str {
        let stored = stored(&self.texts[usize::from(entry.text)], entry.name);
        let is_mangled = self.demangles && may_be_mangled(stored);
        if !is_mangled && let Ok(name) = str::from_utf8(stored) {
            return name;
        }
        let empty = || (0..self.spans.len()).map(|_| OnceLock::new()).collect();
        self.rewritten.get_or_init(empty)[index].get_or_init(|| {
            let name = String::from_utf8_lossy(stored);
            is_mangled.then(|| demangle_in_full(&name)).flatten().map_or(name.into(), Box::from)
        })
    }
}

fn stored(text: &[u8], at: u32) -> &[u8] {
    let rest = text.get(at as usize..).unwrap_or_default();
    &rest[..memchr::memchr(0, rest).unwrap_or(rest.len())]
}

/// Lets each symbol without a size reach to the next one, but not past the limit that it comes with.
/// So of such aliases only the last is left, as in perf.
fn fill_gaps(mut symbols: Vec<(Span<Entry>, bool)>) -> Vec<Span<Entry>> {
    symbols.sort_by_key(|(span, _)| span.start);
    let mut next = u64::MAX;
    for (span, has_size) in symbols.iter_mut().rev() {
        span.end = if *has_size { span.end } else { span.end.min(next) };
        next = span.start;
    }
    symbols.into_iter().map(|(span, _)| span).collect()
}
