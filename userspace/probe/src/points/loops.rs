//! Tells a point that comes just before a loop from one at the top of its body.
//!
//! When nothing is left of the code between them, both have one address. A trap there fires on
//! every turn, which is right only for the second. For the first, the jumps that close the loop get
//! traps too, which tell the point's plan that this arrival is not a hit.

use adit_symbols::Address;
use adit_symbols::dwarf::Row;
use iced_x86::Instruction;

use super::{Kind, Point};

impl Point<'_> {
    /// The jumps to this point's address that do not pass the point again.
    pub(crate) fn loops_after(&self) -> Vec<&Instruction> {
        let Some(code) = &self.function.code else { return Vec::new() };
        let mut jumps: Vec<_> = code.jumps_to(self.view.address).collect();
        if jumps.is_empty() || (self.kind == Kind::Entry && self.routine == 0) {
            return jumps;
        }
        let mut statements = self.function.rows().unwrap_or_default();
        statements.retain(|row| row.is_statement && row.view > self.view);
        jumps.retain(|jump| {
            let jump = Address(jump.ip());
            let turn = &statements[..statements.partition_point(|row| row.view.address <= jump)];
            jump >= self.view.address
                && match self.kind {
                    Kind::Entry => self.is_loop_of_instance(jump, turn),
                    Kind::Line(line) => {
                        self.function.marks_statements && self.is_loop_below(line, turn)
                    }
                    Kind::Instruction => false,
                }
        });
        jumps
    }

    /// Whether the loop up to `jump` is the inlined function's own, and not one around its call.
    fn is_loop_of_instance(&self, jump: Address, turn: &[&Row]) -> bool {
        let block = &self.function.blocks[self.routine];
        let call = |name| block.die.number(name);
        let is_callers = |row: &&Row| {
            Some(row.file) == call(gimli::DW_AT_call_file)
                && Some(row.line) == call(gimli::DW_AT_call_line)
        };
        block.ranges.iter().any(|range| range.contains(&self.view.address) && range.contains(&jump))
            && !turn.iter().any(is_callers)
    }

    /// Whether the loop is a `for` or `while` whose header is `line` or comes after it. A turn of
    /// one ends with its header's test, which is above all of its body.
    fn is_loop_below(&self, line: u64, turn: &[&Row]) -> bool {
        let Some(header) = turn.last() else { return false };
        let here = self.function.die().and_then(|die| die.unit().lines().ok()?.at(self.view));
        let starts_body =
            |row: &&Row| row.view.address == self.view.address && row.line > header.line;
        here.is_some_and(|row| row.file == header.file)
            && line <= header.line
            && turn.iter().any(starts_body)
    }
}
