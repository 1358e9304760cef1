//! Finds the places in a binary that a probe means, such that each execution passes exactly one.

mod async_body;
mod calls;
mod entries;
mod inlined;
mod lazy;
mod lines;
mod loops;
mod naming;
pub(crate) mod probeable;
mod starts;
mod wanted;

use std::collections::BTreeSet;
use std::iter;
use std::sync::Arc;

use adit_symbols::dwarf::{Die, View};
use adit_symbols::{Address, Location};
use rayon::prelude::*;

pub(crate) use self::lines::{Source, file_names, line_starts};
use self::naming::QualifiedName;
pub(crate) use self::naming::function_names;
use self::starts::Start;
use crate::Error;
use crate::function::{Block, Function};
use crate::markers::{self, Marker};
use crate::module::Module;
use crate::plan::Glob;
use crate::source::{NOT_STORED, Place, Scope};
use crate::suffixes::{is_split_part, without_clone_suffix};
use crate::syntax::{Position, Target};

/// A moment in a function's code, seen from one of the source functions folded into it.
#[derive(Clone)]
pub(crate) struct Point<'d> {
    pub(crate) function: Arc<Function<'d>>,
    pub(crate) view: View,
    /// The block of the function, or inlined instance, whose variables are meant.
    pub(crate) routine: usize,
    pub(crate) kind: Kind,
    /// The function that it was found as, if the probe names a pattern.
    pub(crate) matched: Option<String>,
    /// For an implementation of an ifunc, where a process keeps the one that it chose.
    pub(crate) chosen_in: Option<Address>,
    /// The USDT probe that it is.
    pub(crate) marker: Option<&'d Marker>,
    /// The instructions that lead here when another point has already counted the execution.
    continued_from: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// The routine is being entered.
    Entry,
    /// The first statement of this line is about to run.
    Line(u64),
    /// An instruction is about to run.
    Instruction,
}

impl<'d> Point<'d> {
    fn new(
        function: &Arc<Function<'d>>,
        start: impl Into<Start>,
        routine: usize,
        kind: Kind,
    ) -> Self {
        let Start { view, continued_from } = start.into();
        let function = Arc::clone(function);
        Self {
            function,
            view,
            routine,
            kind,
            matched: None,
            chosen_in: None,
            marker: None,
            continued_from,
        }
    }

    /// Its place in the source, and each call that it was inlined at.
    pub(crate) fn locations(&self) -> Vec<Location> {
        match self.function.blocks.get(self.routine) {
            None => Vec::new(),
            // An inlined call may begin with code of its caller's, which only the view tells apart.
            Some(block) if self.kind == Kind::Entry && self.routine == 0 => {
                Location::at_entry(block.die, self.view.address)
            }
            Some(block) => Location::chain(block.die, self.view),
        }
    }

    /// The entry of the function that this is in.
    pub(crate) fn function_entry(&self) -> Self {
        Self::new(&self.function, View::first(self.function.common_entry), 0, Kind::Entry)
    }

    /// The instruction at `address` of the function that this is in.
    pub(crate) fn instruction(&self, address: Address) -> Self {
        Self::new(
            &self.function,
            View::last(address),
            self.function.routine_at(address),
            Kind::Instruction,
        )
    }

    /// A function's entry, or the end of its prologue if the parameters can be read only there.
    fn where_parameters_are(mut self, module: &'d Module<'d>) -> Self {
        let scope = Scope::new(module, &self);
        let parameters = scope.parameters();
        let unstored =
            parameters.iter().any(|&die| scope.value(die).place == Place::Missing(NOT_STORED));
        // Optimized code may store a parameter later still. rustc does not say whether it optimized.
        let stays_put = |die: &Die<'_>| {
            die.locations(gimli::DW_AT_location).iter().any(|entry| entry.views.is_none())
        };
        if unstored
            && (!self.function.optimized || (scope.is_rust() && parameters.iter().all(stays_put)))
            && let Some(end) = self.function.prologue_end()
        {
            self.view = View::first(end);
        }
        self
    }

    /// The instructions that lead to its address on the arrivals that are not hits.
    pub(crate) fn false_arrivals(&self) -> BTreeSet<usize> {
        self.loop_ends().into_iter().chain(self.continued_from.iter().copied()).collect()
    }

    /// Whether the point may belong to another instance than its own. Where gcc has inlined a
    /// function into itself, a statement's address shows whose it is only at an instance's entry.
    pub(crate) fn is_of_uncertain_call(&self) -> bool {
        let blocks = &self.function.blocks;
        let origin = |routine: usize| blocks[routine].die.origins().last();
        let is_own = |routine| origin(routine) == origin(self.routine);
        let callers =
            |routine: usize| iter::successors(blocks[routine].caller, |&r| blocks[r].caller);
        let recurses = |(routine, block): (usize, &Block<'d>)| {
            block.die.has(gimli::DW_AT_entry_pc) && is_own(routine) && callers(routine).any(is_own)
        };
        matches!(self.kind, Kind::Line(_))
            && blocks[self.routine].die.stated_entry() != Some(self.view.address)
            && self.function.routines().any(recurses)
    }

    /// Whether the stack and registers are as the caller left them.
    pub(crate) fn is_function_entry(&self) -> bool {
        [self.function.entry, self.function.common_entry].contains(&self.view.address)
    }
}

/// The points of `target` in `module`. None, if it has no such function or file.
pub(crate) fn find<'d>(module: &'d Module<'d>, target: &Target) -> Result<Vec<Point<'d>>, Error> {
    let mut points = match target {
        Target::Tracepoint(_) => Vec::new(),
        Target::Line { file, line } => lines::in_file(module, file, *line)?,
        Target::Marker(pattern) => {
            let point = |marker: &'d Marker| {
                let (address, matched) = (marker.note.address, Some(marker.event.clone()));
                let function = module.function_at(address)?;
                let routine = function.routine_at(address);
                let point = Point::new(&function, View::last(address), routine, Kind::Instruction);
                Ok(Point { marker: Some(marker), matched, ..point })
            };
            markers::matching(module, pattern)?
                .into_iter()
                .map(point)
                .collect::<Result<_, Error>>()?
        }
        Target::Text { within, pattern, sources } => {
            lazy::matching(module, within, pattern, sources.as_deref())?
        }
        Target::Function { name, file, position } if QualifiedName::parse(name).is_pattern() => {
            by_pattern(module, name, |name| Target::Function {
                name,
                file: file.clone(),
                position: *position,
            })?
        }
        Target::Function { name, file, position } => {
            let wanted = wanted::Wanted { name, file: file.as_deref(), line: None };
            match *position {
                Position::Entry => entries::entries(module, wanted)?,
                Position::Offset(offset) => entries::at_offset(module, wanted, offset)?,
                Position::Line(below) => {
                    lines::in_function(module, wanted, below).or_else(|error| {
                        let points = async_body::at_line(module, wanted, below)?;
                        if points.is_empty() { Err(error) } else { Ok(points) }
                    })?
                }
            }
        }
    };
    // The kernel frees that code once it has booted.
    points.retain(|point| !module.is_in_kernels(".init.text", point.view.address));
    points.sort_by_key(|point| (point.view, point.routine));
    points.dedup_by(|other, kept| {
        let same = (other.view, other.routine) == (kept.view, kept.routine);
        kept.chosen_in.take_if(|slot| same && other.chosen_in != Some(*slot));
        same
    });
    Ok(points)
}

/// The points of `target` for each function whose symbol matches `pattern`.
fn by_pattern<'d>(
    module: &'d Module<'d>,
    pattern: &str,
    target: impl Fn(String) -> Target + Sync,
) -> Result<Vec<Point<'d>>, Error> {
    let glob: Glob = pattern.parse()?;
    let all = function_names(module.binary, module.symbols());
    // A clone is found by the name of its original, which need not have a symbol.
    let names = all.iter().filter(|name| !is_split_part(name)).map(|it| without_clone_suffix(it));
    let names =
        BTreeSet::from_iter(names.filter(|name| {
            glob.matches(name.as_bytes()) && !QualifiedName::parse(name).is_pattern()
        }));
    if let Some(info) = module.debug_info()? {
        info.expect_searches(names.len())?;
    }
    let each = names.into_par_iter().map(|name| {
        let points = find(module, &target(name.to_string()))?.into_iter();
        Ok(Vec::from_iter(points.map(|point| Point { matched: Some(name.to_string()), ..point })))
    });
    let (found, failures): (Vec<Result<_, Error>>, Vec<_>) = each.partition(Result::is_ok);
    if found.is_empty() {
        return failures.into_iter().next().unwrap_or(Ok(Vec::new()));
    }
    failures.into_iter().filter_map(Result::err).for_each(|error| log::warn!("{error}"));
    Ok(found.into_iter().flatten().flatten().collect())
}
