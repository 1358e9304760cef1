//! The table of a kernel and its modules, from `/proc/kallsyms` or a copy of it.

use std::collections::HashMap;

use super::{Entry, Named, Table, fill_gaps};
use crate::kallsyms::Line;
use crate::spans::Span;

const PAGE: u64 = 4096;
/// The symbols that are looked up by name.
const MARKS: [&[u8]; 5] = [
    b"_text",
    b"_stext",
    b"__switch_to",
    b"__perf_event_task_sched_out",
    b"perf_trace_sched_switch",
];

/// A kernel's symbols, where they were in one boot.
pub struct KernelTable {
    /// A name is followed by a tab and its `[module]`.
    table: Table<'static>,
    marks: Vec<(Box<[u8]>, u64)>,
    /// The address of each module's first function.
    modules: HashMap<Box<[u8]>, u64>,
}

impl KernelTable {
    /// `None` if `text` has no symbol, or hides their addresses.
    pub fn parse(mut text: Vec<u8>) -> Option<Self> {
        let (mut marks, mut modules) = (Vec::new(), HashMap::<Box<[u8]>, u64>::new());
        let (mut symbols, mut ends) = (Vec::with_capacity(text.len() / 40), Vec::new());
        let mut image_end = 0;
        for (span, line) in Line::all(&text) {
            let Line { address, kind, name, module } = line;
            let is_code = line.is_code();
            match module {
                None if MARKS.contains(&name) => marks.push((name.into(), address)),
                Some(module) if is_code => match modules.get_mut(module) {
                    Some(first) => *first = address.min(*first),
                    None => drop(modules.insert(module.into(), address)),
                },
                _ => {}
            }
            if is_code || matches!(kind, b'd' | b'D' | b'b' | b'B' | b'r' | b'R') {
                let entry = Entry { name: span.start.try_into().ok()?, ..Entry::default() };
                let limit = if module.is_some() { u64::MAX } else { 0 };
                image_end = image_end.max(if module.is_some() { 0 } else { address });
                symbols.push((Span::new(address, limit, entry), false));
                ends.push(span.end);
            }
        }
        // Nothing says where the image's last symbol ends.
        let image_end = (image_end | (PAGE - 1)).saturating_add(1);
        symbols.iter_mut().for_each(|(span, _)| span.end = span.end.max(image_end));
        text.push(0);
        ends.iter().for_each(|&end| text[end] = 0);
        let table = Table::new(vec![text.into()], fill_gaps(symbols), false);
        (!ends.is_empty()).then_some(Self { table, marks, modules })
    }

    /// The address of `_text` or `_stext`, which tells where the image was put, or of one of the
    /// functions that a context switch is known by.
    pub fn mark(&self, name: &[u8]) -> Option<u64> {
        self.marks.iter().find(|(own, _)| **own == *name).map(|&(_, address)| address)
    }

    /// Where the code of a module begins.
    pub fn module_start(&self, name: &str) -> Option<u64> {
        self.modules.get(name.as_bytes()).map(|first| first & !(PAGE - 1))
    }

    /// The symbol around `address`, if it is one of that `module`, or without one of the image.
    pub fn find(&self, address: u64, module: Option<&str>) -> Option<Named<'_>> {
        let symbol = self.table.find(address)?;
        let mut words = symbol.name.split_ascii_whitespace();
        let (name, own) = (words.next()?, words.next().map(|own| own.trim_matches(['[', ']'])));
        (own == module).then_some(Named { name, ..symbol })
    }
}
