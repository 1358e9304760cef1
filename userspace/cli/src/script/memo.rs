//! A trace comes by the same branches over and over, so all that a line says after its time is put
//! together once, and then copied. It also comes by them in much the same order, so most are found
//! beside the one before, without a search of a table that no cache holds.

use adit_value::columns;
use foldhash::HashMap;

use super::line::Line;
use super::page::{Mark, Page};

/// In bytes: room for far more than the branches that a large program keeps coming back to.
const MAX_SIZE: usize = 48 << 20;
/// The lines of an address space are dropped after this many of others. It has likely ended.
const PATIENCE: u64 = 1 << 17;
/// How many columns each call is indented by.
pub(super) const INDENT: usize = 4;

/// A [`Memo`] for each view of memory that is in use.
#[derive(Default)]
pub(super) struct Memos {
    current: (u32, Memo),
    /// Each with the count of lines when it was last used.
    others: HashMap<u32, (u64, Memo)>,
    lines: u64,
}

#[derive(Default)]
pub(super) struct Memo {
    /// In the order that they were first seen, as is their text.
    entries: Vec<Entry>,
    text: Vec<u8>,
    indices: HashMap<Key, u32>,
    /// That of the last line.
    last: usize,
}

/// All that the text depends on: the two addresses, the period, and the rest in one word.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key([u64; 3], u32);

/// Where in a line the `callindent` field has its indentation, its name, and its end.
pub(super) type Indented = [usize; 3];

struct Entry {
    key: Key,
    /// The one that last came after it.
    next: u32,
    start: u32,
    end: u32,
    /// Where the name is that the line indents.
    name: Option<[u32; 2]>,
}

impl Key {
    /// `None` for a line that has more to it.
    #[inline]
    pub(super) fn of(line: &Line<'_>) -> Option<Self> {
        let (Line { form, sample, .. }, traced) = (line, line.traced?);
        let rest = u32::from(traced.flags.bits()) << 16
            | u32::from(form.memo_number?) << 8
            | u32::from(traced.len) << 4
            | sample.mode as u32;
        let key = Self([sample.ip.0, sample.access.address.0, sample.period], rest);
        line.ipc().is_none().then_some(key)
    }
}

impl Memos {
    /// That for a line that is in `view`.
    #[inline]
    pub(super) fn of(&mut self, view: u32) -> &mut Memo {
        self.lines += 1;
        if view != self.current.0 {
            let (_, memo) = self.others.remove(&view).unwrap_or_default();
            let (last, memo) = std::mem::replace(&mut self.current, (view, memo));
            self.others.insert(last, (self.lines, memo));
        }
        if self.lines.is_multiple_of(PATIENCE / 8) {
            self.tidy();
        }
        &mut self.current.1
    }

    #[cold]
    fn tidy(&mut self) {
        self.others.retain(|_, (used, _)| self.lines - *used < PATIENCE);
        let all = self.others.values().map(|(_, memo)| memo).chain([&self.current.1]);
        let size = |memo: &Memo| memo.text.len() + size_of_val(&memo.entries[..]);
        if all.map(size).sum::<usize>() > MAX_SIZE {
            *self = Self { current: (self.current.0, Memo::default()), ..Self::default() };
        }
    }
}

impl Memo {
    /// Whether it knew the text.
    #[inline]
    pub(super) fn write(&mut self, key: Key, line: &Line<'_>, page: &mut Page) -> bool {
        let Some(&Entry { mut start, end, name, .. }) = self.find(key) else { return false };
        let part = |start, end| &self.text[start as usize..end as usize];
        if let Some([first, last]) = name {
            let indent = if first == last { 0 } else { INDENT * line.depth() };
            page.text.extend_from_slice(part(start, first));
            columns::spaces(indent, &mut page.text);
            page.text.extend_from_slice(part(first, last));
            page.mark(Mark::Indented(indent + (last - first) as usize));
            start = last;
        }
        page.text.extend_from_slice(part(start, end));
        true
    }

    #[inline]
    fn find(&mut self, key: Key) -> Option<&Entry> {
        let mut index = self.entries.get(self.last)?.next;
        if self.entries.get(index as usize).is_none_or(|likely| likely.key != key) {
            index = *self.indices.get(&key)?;
            self.entries[self.last].next = index;
        }
        self.last = index as usize;
        self.entries.get(self.last)
    }

    /// Keeps what `page` has from `start` on.
    pub(super) fn add(&mut self, key: Key, page: &[u8], start: usize, indented: Option<Indented>) {
        // A few very long names can outgrow the limit between two tidyings.
        if self.text.len() > MAX_SIZE {
            *self = Self::default();
        }
        let mut keep = |part: &[u8]| {
            self.text.extend_from_slice(part);
            self.text.len() as u32
        };
        let [indent, name, rest] = indented.unwrap_or([start; 3]);
        let parts = [&[], &page[start..indent], &page[name..rest], &page[rest..]];
        let [start, first, last, end] = parts.map(&mut keep);
        let (index, name) = (self.entries.len() as u32, indented.map(|_| [first, last]));
        self.last = self.entries.len();
        self.entries.push(Entry { key, next: index + 1, start, end, name });
        self.indices.insert(key, index);
    }
}
