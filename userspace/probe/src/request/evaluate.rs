//! Gives an expression its type and place.

use adit_abi::{Binary, Context, Fault};

use super::arithmetic::{self, Number};
use crate::ValueError;
use crate::arch::Registers;
use crate::error::list;
use crate::source::{Int, Member, Place, Scope, Type, Unavailable, Value};
use crate::syntax::{Argument, BinaryOp, Cast, Expr, Special, UnaryOp};
use crate::term::{Node, Term};

/// What an expression can stand for.
#[derive(Clone)]
pub(super) enum Operand<'d> {
    Value(Value<'d>),
    /// A string that was typed.
    Literal(Vec<u8>),
    /// A floating-point number that was typed. It takes the type of what it is compared with.
    Float(f64),
    /// The thread's name.
    Comm,
}

impl<'d> From<Value<'d>> for Operand<'d> {
    fn from(value: Value<'d>) -> Self {
        Self::Value(value)
    }
}

pub(super) struct Evaluator<'a, 'd> {
    pub(super) scope: &'a Scope<'a, 'd>,
    /// The probe's arguments, whose `NAME=`s a filter may use.
    pub(super) aliases: &'a [Argument],
}

pub(super) fn invalid<T>(message: impl Into<String>) -> Result<T, ValueError> {
    Err(ValueError::Invalid(message.into()))
}

impl<'d> Evaluator<'_, 'd> {
    pub(super) fn evaluate(&self, expr: &Expr) -> Result<Operand<'d>, ValueError> {
        let context = |what| Number::new(Int::INT, Node::Context(what)).into();
        Ok(Operand::Value(match expr {
            Expr::String(bytes) => return Ok(Operand::Literal(bytes.clone())),
            Expr::Float(number) => return Ok(Operand::Float(*number)),
            Expr::Special(Special::Comm) => return Ok(Operand::Comm),
            Expr::Unary(UnaryOp::Negate, inner) if let Expr::Float(number) = **inner => {
                return Ok(Operand::Float(-number));
            }
            Expr::Name(name) => return self.name(name),
            Expr::Special(Special::Pid) => context(Context::Pid),
            Expr::Special(Special::Tid) => context(Context::Tid),
            Expr::Special(Special::Cpu) => context(Context::Cpu),
            &Expr::Integer { value, size, signed } => {
                Number::new(Int { size, signed }, value).into()
            }
            Expr::Register(name) => self.register(name)?,
            Expr::Member(outer, name) => member(self.value(outer)?, name)?,
            Expr::Index(sequence, index) => {
                element(self.value(sequence)?, Number::of(&self.value(index)?)?)?
            }
            Expr::Unary(UnaryOp::Deref, pointer) => {
                element(self.value(pointer)?, Number::new(Int::INT, 0))?
            }
            Expr::Unary(UnaryOp::AddressOf, target) => {
                let Value { ty, place } = self.value(target)?;
                Value { ty: ty.pointer(), place: place.address().map(Place::Word).into() }
            }
            Expr::Unary(op, operand) => arithmetic::unary(*op, &self.value(operand)?)?,
            Expr::Binary(op, left, right) => self.binary(*op, left, right)?,
            Expr::Conditional(parts) => {
                let [test, yes, no] = parts.each_ref().map(|part| self.value(part));
                arithmetic::conditional(&test?, &yes?, &no?)?
            }
            Expr::Cast(operand, cast) => convert(self.value(operand)?, *cast)?,
        }))
    }

    pub(super) fn binary(
        &self,
        op: BinaryOp,
        left: &Expr,
        right: &Expr,
    ) -> Result<Value<'d>, ValueError> {
        arithmetic::binary(op, &self.evaluate(left)?, &self.evaluate(right)?)
    }

    pub(super) fn value(&self, expr: &Expr) -> Result<Value<'d>, ValueError> {
        self.evaluate(expr)?.into_value()
    }

    fn name(&self, name: &str) -> Result<Operand<'d>, ValueError> {
        let alias = self.aliases.iter().find_map(|argument| match argument {
            Argument::Value { key, expr } if key == name => Some(expr),
            _ => None,
        });
        if let Some(expr) = alias {
            return Evaluator { aliases: &[], ..*self }.evaluate(expr);
        }
        // These are macros or keywords, so the debug information does not have them.
        let (ty, constant) = match name {
            "NULL" | "nullptr" => (Type::Void.pointer(), 0),
            "false" => (Type::Bool(1), 0),
            "true" => (Type::Bool(1), 1),
            _ => return self.scope.lookup(name).map(Operand::Value),
        };
        Ok(Value { ty, place: Place::Word(constant.into()) }.into())
    }

    fn register(&self, name: &str) -> Result<Value<'d>, ValueError> {
        let arch = self.scope.module.binary.arch();
        let Some((register, size)) = arch.register_named(name) else {
            return invalid(format!(
                "there is no register `%{name}`\n  the registers are {}",
                arch.register_names()
            ));
        };
        let is_ip = register == arch.instruction_pointer();
        let term =
            if is_ip { Term::loaded(self.scope.point.view.address) } else { register.into() };
        Ok(Value { ty: Type::Bits(size), place: Place::Word(term) })
    }
}

impl<'d> Operand<'d> {
    pub(super) fn into_value(self) -> Result<Value<'d>, ValueError> {
        match self {
            Self::Value(value) => Ok(value),
            Self::Float(number) => {
                Ok(Value { ty: Type::Float(8), place: Place::Word(number.to_bits().into()) })
            }
            Self::Literal(_) | Self::Comm => invalid(
                "a string can only be compared, with `==`, `!=`, `~` or `!~`, as one test of a filter",
            ),
        }
    }
}

/// `.` and `->` both see through pointers.
fn member<'d>(mut outer: Value<'d>, name: &str) -> Result<Value<'d>, ValueError> {
    while let Type::Pointer(_) | Type::Array(..) = outer.ty {
        outer = element(outer, Number::new(Int::INT, 0))?;
    }
    let ty = &outer.ty;
    let Some(members) = ty.members() else {
        let why = if matches!(ty, Type::Struct(_)) {
            "the debug information only declares it"
        } else {
            "it is not a struct"
        };
        return invalid(format!("no member `{name}` in `{ty}`: {why}"));
    };
    match members.iter().find(|member| member.name == name) {
        Some(member) => Ok(member_value(&outer.place, member)),
        None => invalid(format!(
            "no member `{name}` in `{ty}`\n  its members: {}",
            list(members.iter().map(|m| m.name))
        )),
    }
}

pub(super) fn member_value<'d>(outer: &Place, member: &Member<'d>) -> Value<'d> {
    let place = match member.bits {
        None => outer.part(member.bit_offset / 8, member.ty.size().unwrap_or(u64::MAX)),
        Some(bits @ 1..=64) => {
            let unused = if member.ty.int().is_some_and(|int| int.signed) { 64 - bits } else { 0 };
            let extend =
                |word: Term| word.apply(Binary::Shl, unused).apply(Binary::ShrSigned, unused);
            outer.read(member.bit_offset, bits).map(extend).map(Place::Word).into()
        }
        Some(_) => Place::Missing(Unavailable::because("a bit field wider than 64 bits")),
    };
    // C promotes a bit field to `int` if all of its values fit.
    let fits_int = matches!(member.ty, Type::Int(Int { size: ..=4, .. }))
        && member.bits.is_some_and(|bits| bits < 32);
    Value { ty: if fits_int { Type::Int(Int::INT) } else { member.ty.clone() }, place }
}

/// `sequence[index]`
pub(super) fn element<'d>(sequence: Value<'d>, mut index: Number) -> Result<Value<'d>, ValueError> {
    let constant = index.term.as_ref().ok().and_then(Term::constant);
    let (ty, first) = match &sequence.ty {
        Type::Pointer(target) if !matches!(**target, Type::Void | Type::Function) => {
            (target, sequence.place.target())
        }
        // `x[1]` at the end of a struct is an old way to write `x[]`.
        Type::Array(_, Some(len @ 2..)) if constant.is_some_and(|index| index >= *len) => {
            return invalid(format!("the index is outside `{}`", sequence.ty));
        }
        Type::Array(element, len) => {
            if let Some(len @ 2..) = *len {
                let outside = Node::Fail(Fault::OutOfBounds).into();
                index.term =
                    index.term.map(|at| at.clone().apply(Binary::Less, len).select(at, outside));
            }
            (element, sequence.place)
        }
        Type::Bits(8) => {
            return Ok(Value {
                ty: Type::Bits(8),
                place: offset(&sequence.place.target(), index, 8),
            });
        }
        other => return invalid(format!("`{other}` points at nothing that can be read")),
    };
    let place = match (constant, ty.size()) {
        (Some(0), None) => first,
        (Some(index), Some(size)) if index.checked_mul(size).is_some() => {
            first.part(index * size, size)
        }
        (_, Some(size)) => offset(&first, index, size),
        (_, None) => return invalid(format!("the size of `{ty}` is unknown")),
    };
    Ok(Value { ty: Type::clone(ty), place })
}

fn offset(first: &Place, index: Number, size: u64) -> Place {
    let address = || Ok(first.address()?.apply(Binary::Add, index.term?.apply(Binary::Mul, size)));
    address().map(Place::Memory).into()
}

/// An integer is converted as C would. Anything else gives its first bytes.
fn convert(value: Value<'_>, cast: Cast) -> Result<Value<'_>, ValueError> {
    let text = || Type::Char(Int { size: 1, signed: true });
    let own_size = value.ty.size().filter(|size| matches!(size, 1 | 2 | 4)).unwrap_or(8) as u8;
    let ty = match (cast, &value.ty) {
        (Cast::String, Type::Array(element, len)) => {
            let len = len.and_then(|len| len.checked_mul(element.size()?));
            return Ok(Value { ty: Type::Array(text().into(), len), ..value });
        }
        (Cast::String, ty) if ty.int().is_some_and(|int| int.size == 8) => text().pointer(),
        (Cast::String, other) => {
            return invalid(format!("`{other}` is not an address or an array, so it is no string"));
        }
        (Cast::Unsigned(size), _) => {
            Type::Int(Int { size: size.unwrap_or(own_size), signed: false })
        }
        (Cast::Signed(size), _) => Type::Int(Int { size: size.unwrap_or(own_size), signed: true }),
        (Cast::Hex(size), _) => Type::Bits(size.unwrap_or(own_size)),
    };
    let widens = value.ty.int().is_some() && ty.size() > value.ty.size();
    let place = if widens { Number::of(&value)?.term.map(Place::Word).into() } else { value.place };
    Ok(Value { ty, place })
}
