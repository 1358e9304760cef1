//! Where in the source an instruction is: in which function, inlined into which others.

use std::path::PathBuf;

use crate::demangle;
use crate::dwarf::{DebugInfo, Die, View};
use crate::{Address, Error};

/// A place in one function of the source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Location {
    /// The function, demangled.
    pub function: Option<String>,
    /// The file, and the line in it.
    pub line: Option<(PathBuf, u64)>,
    /// Whether the function was inlined into that of the next location.
    pub is_inlined: bool,
}

impl Location {
    /// The place of `view` in `routine`, which is a function or an inlined instance, and then each
    /// call that it was inlined at.
    pub fn chain(routine: Die<'_>, view: View) -> Vec<Self> {
        let unit = routine.unit();
        let place = |file, line| Some((unit.file(file)?, line)).filter(|_| line != 0);
        let row = unit.lines().ok().and_then(|lines| lines.at(view));
        let (mut line, mut chain) = (row.and_then(|row| place(row.file, row.line)), Vec::new());
        for die in routine.ancestors() {
            let is_inlined = die.tag() == gimli::DW_TAG_inlined_subroutine;
            chain.push(Self { function: name_of(die), line, is_inlined });
            if !is_inlined {
                break;
            }
            let call = die.number(gimli::DW_AT_call_file).zip(die.number(gimli::DW_AT_call_line));
            line = call.and_then(|(file, line)| place(file, line));
        }
        chain
    }

    /// The same for the instruction at `address`. Empty if no function is described there.
    pub(crate) fn at<'d>(info: &'d DebugInfo<'d>, address: Address) -> Result<Vec<Self>, Error> {
        let Some(function) = info.function_at(address)? else { return Ok(Vec::new()) };
        let routine = innermost(function, address);
        Ok(Self::chain(routine, statement(routine, address).unwrap_or(View::last(address))))
    }

    /// The same where `routine` is entered at `address`. Of the statements that begin there, it is
    /// at its last, as in a debugger. What that calls has not begun, even if it was inlined.
    pub fn at_entry(routine: Die<'_>, address: Address) -> Vec<Self> {
        let inner = innermost(routine, address);
        // A call can begin here, and have its first instruction after the prologue's.
        let begins = |die: &Die<'_>| {
            die.tag() == gimli::DW_TAG_inlined_subroutine
                && die.stated_entry() == Some(address)
                && die.ranges().iter().any(|range| !range.is_empty())
        };
        let inner = inner.descendants().map(|(_, die)| die).find(begins).unwrap_or(inner);
        let lines = routine.unit().lines().ok();
        let rows = lines.map_or(&[][..], |lines| lines.within(&(address..address + 1)));
        let statement = rows.iter().rfind(|row| row.is_statement);
        let view = statement.map_or(View::last(address), |row| row.view);
        let not_begun = inner.ancestors().position(|die| die == routine).unwrap_or(0);
        Self::chain(inner, view).into_iter().skip(not_begun).collect()
    }
}

/// Where the statement of the instruction at `address` starts, if it takes several lines and starts
/// with that instruction. A debugger names that line. One from outside `routine` is of an inlined
/// call that left no code.
fn statement(routine: Die<'_>, address: Address) -> Option<View> {
    let lines = routine.unit().lines().ok()?;
    let own = lines.at(View::last(address))?;
    let rows = lines.within(&(own.view.address..own.view.address + 1));
    let start = rows.iter().rfind(|row| row.is_statement)?;
    let above = routine.number(gimli::DW_AT_decl_line)?..=own.line;
    (start.file == own.file && above.contains(&start.line)).then_some(start.view)
}

/// The instance inside `routine` that has the instruction at `address`, or else itself.
fn innermost(mut routine: Die<'_>, address: Address) -> Die<'_> {
    // What is inside an instance that does not cover the address is passed over.
    let (mut found_at, mut missed_at) = (0, usize::MAX);
    for (depth, die) in routine.descendants() {
        if depth <= found_at {
            break;
        } else if depth > missed_at {
            continue;
        }
        let covers = || die.ranges().iter().any(|range| range.contains(&address));
        missed_at = usize::MAX;
        match die.tag() {
            gimli::DW_TAG_inlined_subroutine if covers() => (routine, found_at) = (die, depth),
            gimli::DW_TAG_inlined_subroutine | gimli::DW_TAG_subprogram => missed_at = depth,
            _ => {}
        }
    }
    routine
}

fn name_of(routine: Die<'_>) -> Option<String> {
    let mangled = [gimli::DW_AT_linkage_name, gimli::DW_AT_MIPS_linkage_name];
    mangled.into_iter().find_map(|name| demangle(routine.string(name)?)).or_else(|| {
        // gcc gives no mangled name to what other files cannot call.
        let scopes = routine.origins().last()?.ancestors().skip(1).filter_map(Die::name);
        let qualify = |name, scope| format!("{scope}::{name}");
        Some(scopes.fold(routine.name()?.to_owned(), qualify))
    })
}
