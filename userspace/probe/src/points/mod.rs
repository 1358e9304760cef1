//! Finds the places in a binary that a probe means, such that each execution passes exactly one.

mod entries;
mod lines;
mod loops;
mod starts;

use std::sync::Arc;

use adit_symbols::dwarf::View;

pub(crate) use self::lines::file_names;
use crate::Error;
use crate::function::Function;
use crate::module::Module;
use crate::syntax::{Position, Target};

/// A moment in a function's code, seen from one of the source functions folded into it.
#[derive(Clone)]
pub(crate) struct Point<'d> {
    pub(crate) function: Arc<Function<'d>>,
    pub(crate) view: View,
    /// The block of the function, or inlined instance, whose variables are meant.
    pub(crate) routine: usize,
    pub(crate) kind: Kind,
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

impl Point<'_> {
    /// Whether the stack and registers are as the caller left them.
    pub(crate) fn is_function_entry(&self) -> bool {
        self.view.address == self.function.entry
    }
}

/// The points of `target` in `module`. None, if it has no such function or file.
pub(crate) fn find<'d>(module: &'d Module<'d>, target: &Target) -> Result<Vec<Point<'d>>, Error> {
    let mut points = match target {
        Target::Line { file, line } => lines::in_file(module, file, *line)?,
        Target::Function { name, file, position } => {
            let wanted = entries::Wanted { name, file: file.as_deref(), line: None };
            match *position {
                Position::Entry => entries::entries(module, wanted)?,
                Position::Offset(offset) => entries::at_offset(module, wanted, offset)?,
                Position::Line(below) => lines::in_function(module, wanted, below)?,
            }
        }
    };
    points.sort_by_key(|point| (point.view, point.routine));
    points.dedup_by_key(|point| (point.view, point.routine));
    Ok(points)
}
