//! The functions that have a symbol.

use std::collections::BTreeSet;

use adit_symbols::{Binary, FileOffset, Symbol, SymbolKind, Symbols};

use super::NameFilter;
use crate::Probe;
use crate::function::is_cold;
use crate::syntax::Target;

/// The names in `binary` that pass `filter` and are probes as they stand, in order.
pub fn functions<'a>(binary: &'a Binary, filter: &NameFilter) -> Vec<&'a str> {
    let symbols = binary.symbols();
    let is_entry = |symbol: &&Symbol<'_>| {
        symbol.kind == SymbolKind::Function
            && !is_cold(symbol.name)
            && binary.is_code(symbol.address)
    };
    let wanted = symbols.functions().filter(|symbol| filter.accepts(symbol.name));
    let (entries, others): (Vec<&Symbol<'_>>, Vec<_>) = wanted.partition(is_entry);
    let mut names = BTreeSet::from_iter(entries.iter().map(|symbol| symbol.name));
    // One version of a name may be an ifunc while another is not.
    for symbol in others {
        names.remove(symbol.name);
    }
    names.into_iter().filter(|name| reads_as_itself(name)).collect()
}

/// The place at `offset` of `binary`, as a probe names it: `handle` or `handle+12`.
pub fn place_at(binary: &Binary, symbols: &Symbols<'_>, offset: FileOffset) -> Option<String> {
    symbols.functions().find_map(|symbol| {
        match offset.0.checked_sub(binary.file_offset(symbol.address)?.0)? {
            0 => Some(symbol.name.to_owned()),
            bytes => (bytes < symbol.size).then(|| format!("{}+{bytes}", symbol.name)),
        }
    })
}

/// Whether the grammar takes all of `symbol` as a function's name, and not as a file or a line.
fn reads_as_itself(symbol: &str) -> bool {
    let target = symbol.parse::<Probe>().map(|probe| probe.target);
    matches!(target, Ok(Target::Function { name, .. }) if name == symbol)
}
