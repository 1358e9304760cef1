//! The variables that can be named at a point, and where each of them is there.

use std::cell::Cell;

use adit_symbols::dwarf::{Die, LocationEntry, View};
use adit_symbols::{Address, Arch, Cfa};
use gimli::{AttributeValue, Operation, Register, X86_64};

use super::expression::{Frame, locate};
use super::types::integer_constant;
use super::{Place, Type, Unavailable, Value, convention, globals};
use crate::ValueError;
use crate::arch::Registers;
use crate::function::has_own_convention;
use crate::module::Module;
use crate::points::{Kind, Point};
use crate::term::Term;

/// How many variables one location may lead through.
const MAX_NESTING: u8 = 4;

const NOT_STORED: Unavailable =
    Unavailable::because("the function's prologue has not stored it yet");

pub(crate) struct Scope<'a, 'd> {
    pub(crate) module: &'d Module<'d>,
    pub(crate) point: &'a Point<'d>,
    nesting: Cell<u8>,
}

impl<'a, 'd> Scope<'a, 'd> {
    pub(crate) fn new(module: &'d Module<'d>, point: &'a Point<'d>) -> Self {
        Self { module, point, nesting: Cell::new(0) }
    }

    /// The function or inlined instance, if there is debug information for it.
    pub(crate) fn routine(&self) -> Option<Die<'d>> {
        self.point.function.blocks.get(self.point.routine).map(|block| block.die)
    }

    /// The parameters, in order.
    pub(crate) fn parameters(&self) -> Vec<Die<'d>> {
        let mut all = self.routine().map(declared_in).unwrap_or_default();
        all.retain(|die| die.tag() == gimli::DW_TAG_formal_parameter);
        all
    }

    /// The parameters and the locals declared so far, the outermost first, less those hidden.
    pub(crate) fn variables(&self) -> Vec<Die<'d>> {
        let mut all = self.in_enclosing_blocks(self.point.routine);
        all.retain(|die| !self.is_declared_later(*die));
        let hidden =
            |index: usize| all[index + 1..].iter().any(|inner| inner.name() == all[index].name());
        (0..all.len()).filter(|&index| !hidden(index)).map(|index| all[index]).collect()
    }

    /// What `name` means here.
    pub(crate) fn lookup(&self, name: &str) -> Result<Value<'d>, ValueError> {
        let named = |all: Vec<Die<'d>>| all.into_iter().rfind(|die| die.name() == Some(name));
        let function = &self.point.function;
        if let Some(die) = named(self.variables()) {
            return Ok(self.value(die));
        }
        // An optimized block's code need not cover its own statements. Its variables' lists do.
        let elsewhere = || {
            let blocks = function
                .blocks
                .iter()
                .filter(|b| function.optimized && b.routine == self.point.routine);
            let all = blocks.flat_map(|block| declared_in(block.die));
            all.filter(|die| die.name() == Some(name) && !self.is_declared_later(*die))
        };
        if let Some(die) =
            elsewhere().find(|die| self.entry_for(*die).is_some_and(|e| e.views.is_some()))
        {
            return Ok(self.value(die));
        }
        if let Some(global) = globals::lookup(self, name)? {
            return Ok(global);
        }
        let missing = |die, reason| Value { ty: Type::of(die), place: Place::Missing(reason) };
        let later = named(self.in_enclosing_blocks(self.point.routine));
        let not_yet = |die: Die<'d>| match die.holder(gimli::DW_AT_location) {
            Some(_) => missing(die, Unavailable::UNINITIALIZED),
            None => missing(die, Unavailable::OPTIMIZED_OUT),
        };
        let innermost = || {
            let die = named(self.in_enclosing_blocks(function.routine_at(self.address_of_point())));
            die.filter(|_| self.is_outside_routine()).map(|die| self.value(die))
        };
        (later.map(not_yet))
            .or_else(|| elsewhere().next().map(|die| missing(die, Unavailable::OPTIMIZED_OUT)))
            .or_else(innermost)
            .ok_or_else(|| ValueError::NoVariable(name.to_owned()))
    }

    pub(crate) fn value(&self, die: Die<'d>) -> Value<'d> {
        Value { ty: Type::of(die), place: self.variable(die) }
    }

    fn address_of_point(&self) -> Address {
        self.point.view.address
    }

    fn is_outside_routine(&self) -> bool {
        let block = self.point.function.blocks.get(self.point.routine);
        block.is_some_and(|block| block.distance(self.address_of_point()) != 0)
    }

    /// The variables of `routine` and of its blocks around the point, the outermost first.
    fn in_enclosing_blocks(&self, routine: usize) -> Vec<Die<'d>> {
        let blocks = self.point.function.blocks.iter().enumerate().filter(|(index, block)| {
            let around = self.point.kind != Kind::Entry && block.contains(self.address_of_point());
            block.routine == routine && (*index == routine || around)
        });
        blocks.flat_map(|(_, block)| declared_in(block.die)).collect()
    }

    /// Whether a local's declaration is still to come. The point's own line has not run yet.
    fn is_declared_later(&self, die: Die<'d>) -> bool {
        die.tag() == gimli::DW_TAG_variable
            && !self.is_static(die)
            && match self.point.kind {
                Kind::Entry => true,
                Kind::Line(line) => die.number(gimli::DW_AT_decl_line).is_some_and(|at| at >= line),
                Kind::Instruction => false,
            }
    }

    fn is_static(&self, die: Die<'d>) -> bool {
        let is_address = |operation| {
            matches!(
                operation,
                Operation::Address { .. } | Operation::AddressIndex { .. } | Operation::TLS
            )
        };
        let operations =
            |entry: LocationEntry<'d>| entry.expression.operations(die.unit().raw().encoding());
        let fixed = self.entry_for(die).filter(|entry| entry.views.is_none());
        fixed.is_some_and(|entry| {
            operations(entry).last().is_some_and(|last| last.is_ok_and(is_address))
        })
    }

    /// The entry of a variable's location that holds here.
    fn entry_for(&self, die: Die<'d>) -> Option<LocationEntry<'d>> {
        let entries = die.holder(gimli::DW_AT_location)?.locations(gimli::DW_AT_location);
        let view = self.point.view;
        let covers = |entry: &&LocationEntry<'d>| {
            entry.views.as_ref().is_none_or(|views| views.contains(&view))
        };
        // gcc sometimes binds a parameter a few views after the entry, though no code comes between.
        let bound_late = |entry: &&LocationEntry<'d>| {
            let starts_here = |start: View| start.address == view.address && start > view;
            self.point.kind == Kind::Entry
                && entry.views.as_ref().is_some_and(|v| starts_here(v.start))
        };
        entries.iter().find(covers).or_else(|| entries.iter().find(bound_late)).cloned()
    }

    /// Whether the function's prologue, which fills its frame, may not have finished.
    fn is_in_prologue(&self) -> bool {
        let function = &self.point.function;
        let end = || {
            let rows = function.rows().ok()?;
            let mut body = rows.iter().filter(|row| row.view.address > function.entry);
            let stated = rows.iter().find(|row| row.ends_prologue);
            stated
                .or_else(|| body.next().filter(|_| !function.optimized))
                .map(|row| row.view.address)
        };
        self.point.is_function_entry()
            || (self.point.kind == Kind::Instruction
                && end()
                    .is_some_and(|end| (function.entry..end).contains(&self.address_of_point())))
    }

    /// Whether a location that is given for a whole function depends on its prologue.
    fn needs_prologue(&self, place: &Place) -> bool {
        let arch = self.module.binary.arch();
        match place {
            Place::Pieces(pieces) => pieces.iter().any(|(_, piece)| self.needs_prologue(piece)),
            Place::Memory(address) => address.any(&|node| {
                let frame_pointer = if arch == Arch::X86_64 { X86_64::RBP } else { gimli::AArch64::X29 };
                matches!(*node, crate::term::Node::Register(r) if r == arch.stack_pointer() || r == frame_pointer)
            }),
            _ => false,
        }
    }

    /// Where the caller put a parameter of the function itself, if it is bound to follow the ABI.
    fn as_passed(&self, parameter: Die<'d>) -> Option<Place> {
        let (function, routine) = (&self.point.function, self.routine()?);
        let mut symbols = self.module.symbols().functions_at(function.entry);
        let is_clone = symbols.any(|symbol| has_own_convention(symbol.name));
        let follows_abi = !is_clone && routine.holder(gimli::DW_AT_calling_convention).is_none();
        let usable = self.module.binary.arch() == Arch::X86_64 && self.point.is_function_entry();
        let parameters =
            Some(self.parameters()).filter(|_| usable && follows_abi && self.point.routine == 0)?;
        let index = parameters.iter().position(|die| *die == parameter)?;
        convention::at_entry(routine, &parameters).into_iter().nth(index)
    }

    fn locate_variable(&self, die: Die<'d>) -> Place {
        // Of several instances, only a list that covers this address shows that this is the one.
        let unsure = self.is_outside_routine() && !self.is_static(die) && die.parent().is_none();
        let (Some(holder), Some(entry)) = (die.holder(gimli::DW_AT_location), self.entry_for(die))
        else {
            return constant(die).filter(|_| !unsure).ok_or(Unavailable::OPTIMIZED_OUT).into();
        };
        if unsure && entry.views.is_none() {
            return Place::Missing(Unavailable::OPTIMIZED_OUT);
        }
        let place = locate(entry.expression, holder.unit(), self);
        if !self.needs_prologue(&place) || !self.is_in_prologue() {
            return place;
        }
        // gcc counts from the frame address, which is right from the first instruction on.
        let above_frame = |address: &Term| {
            let (base, offset) = address.split_offset();
            self.cfa().is_ok_and(|cfa| {
                cfa.split_offset().0 == base && offset as i64 >= cfa.split_offset().1 as i64
            })
        };
        match &place {
            Place::Memory(address) if self.frame_base() == self.cfa() && above_frame(address) => {
                place
            }
            _ => self.as_passed(die).unwrap_or(Place::Missing(NOT_STORED)),
        }
    }

    /// Runs `locate`, unless locations already lead through too many others.
    fn nested(&self, locate: impl FnOnce() -> Place) -> Place {
        let depth = self.nesting.replace(self.nesting.get() + 1);
        let place =
            if depth < MAX_NESTING { locate() } else { Place::Missing(Unavailable::OPTIMIZED_OUT) };
        self.nesting.set(depth);
        place
    }
}

impl<'d> Frame<'d> for Scope<'_, 'd> {
    fn register(&self, register: Register) -> Term {
        match register == self.module.binary.arch().instruction_pointer() {
            true => Term::loaded(self.address_of_point()),
            false => register.into(),
        }
    }

    fn cfa(&self) -> Result<Term, Unavailable> {
        match (self.module.frames().cfa(self.address_of_point()), self.routine()) {
            (Some(Cfa::Offset(register, offset)), _) => {
                Ok(Term::from(register).plus(offset as u64))
            }
            (Some(Cfa::Expression(expression)), Some(routine)) => {
                self.nested(|| locate(expression, routine.unit(), self)).address()
            }
            _ => Err(Unavailable::because("the function has no call frame information")),
        }
    }

    fn frame_base(&self) -> Result<Term, Unavailable> {
        let function = self.point.function.die().ok_or(Unavailable::OPTIMIZED_OUT)?;
        let mut entries = function.locations(gimli::DW_AT_frame_base).into_iter();
        let entry =
            entries.find(|e| e.views.as_ref().is_none_or(|views| views.contains(&self.point.view)));
        let expression = entry.ok_or(Unavailable::OPTIMIZED_OUT)?.expression;
        match self.nested(|| locate(expression, function.unit(), self)) {
            Place::Word(register) => Ok(register),
            place => place.address(),
        }
    }

    fn entry_value(&self, register: Register) -> Result<Term, Unavailable> {
        let code = self.point.function.code.as_ref();
        let loops =
            code.is_some_and(|code| code.jumps_to(self.address_of_point()).next().is_some());
        let at_entry =
            self.point.is_function_entry() && (!loops || !self.point.loops_after().is_empty());
        at_entry.then(|| register.into()).ok_or(Unavailable::OPTIMIZED_OUT)
    }

    fn address(&self, address: Address) -> Term {
        globals::address(self.module, address)
    }

    fn thread_local(&self, offset: Term) -> Result<Term, Unavailable> {
        globals::thread_local(self.module, offset)
    }

    fn variable(&self, die: Die<'d>) -> Place {
        self.nested(|| self.locate_variable(die))
    }
}

/// The parameters and variables of one block, with those that only its abstract origin has.
fn declared_in(block: Die<'_>) -> Vec<Die<'_>> {
    fn own(block: Die<'_>) -> impl Iterator<Item = Die<'_>> {
        let is_variable = |die: &Die<'_>| {
            matches!(die.tag(), gimli::DW_TAG_formal_parameter | gimli::DW_TAG_variable)
        };
        block.children().filter(is_variable).filter(|die| !die.has(gimli::DW_AT_declaration))
    }
    let mut concrete: Vec<_> = own(block).collect();
    let origin =
        block.own(gimli::DW_AT_abstract_origin).and_then(|origin| block.unit().follow(origin));
    let mut all = Vec::new();
    for declared in origin.into_iter().flat_map(own) {
        let instance =
            concrete.iter().position(|die| die.origins().any(|origin| origin == declared));
        all.push(instance.map_or(declared, |index| concrete.remove(index)));
    }
    all.append(&mut concrete);
    all
}

/// The value of a variable or enumerator that is the same everywhere.
pub(super) fn constant(die: Die<'_>) -> Option<Place> {
    let holder = die.holder(gimli::DW_AT_const_value)?;
    Some(match holder.own(gimli::DW_AT_const_value)? {
        AttributeValue::Block(bytes) => Place::bytes(bytes.slice()),
        AttributeValue::Data16(number) => Place::bytes(&number.to_le_bytes()),
        value => match integer_constant(&value) {
            Some(number) => {
                let sign = if matches!(value, AttributeValue::Sdata(..0)) { u64::MAX } else { 0 };
                Place::bytes(&[number.to_le_bytes(), sign.to_le_bytes()].concat())
            }
            None => Place::bytes(
                &[holder.unit().raw().attr_string(value).ok()?.slice(), b"\0"].concat(),
            ),
        },
    })
}
