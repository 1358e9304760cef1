//! Compiles `--if`.

use adit_abi::{Fault, MAX_FIELD};

use super::arithmetic;
use super::capture::{bytes_field, text_field};
use super::evaluate::{Evaluator, Operand, invalid};
use crate::ValueError;
use crate::plan::{Condition, Field, Glob, TextTest};
use crate::source::{Type, Unavailable};
use crate::syntax::{BinaryOp, Expr, UnaryOp};
use crate::term::Node;

/// A condition, and why it can never hold, if something that it needs is never there.
pub(super) type Compiled = (Condition, Option<Unavailable>);

pub(super) fn compile(evaluator: &Evaluator<'_, '_>, expr: &Expr) -> Result<Compiled, ValueError> {
    condition(evaluator, expr, true)
}

/// The filter for a point where it means nothing.
pub(super) fn never() -> Compiled {
    blind(Unavailable::because("not in scope here"))
}

fn blind(reason: Unavailable) -> Compiled {
    (Condition::Holds(Node::Fail(Fault::OptimizedOut).into()), Some(reason))
}

/// The condition that `expr` is as `expected`.
fn condition(
    evaluator: &Evaluator<'_, '_>,
    expr: &Expr,
    expected: bool,
) -> Result<Compiled, ValueError> {
    let value = match expr {
        Expr::Unary(UnaryOp::Not, inner) => return condition(evaluator, inner, !expected),
        Expr::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
            let (left, left_blind) = condition(evaluator, left, expected)?;
            let (right, right_blind) = condition(evaluator, right, expected)?;
            return Ok(match (*op == BinaryOp::And) == expected {
                true => (Condition::All(vec![left, right]), left_blind.or(right_blind)),
                false => (Condition::Any(vec![left, right]), left_blind.and(right_blind)),
            });
        }
        Expr::Binary(op, text, literal) if let Expr::String(literal) = &**literal => {
            return text_test(evaluator, *op, text, literal.clone(), expected);
        }
        Expr::Binary(op @ (BinaryOp::Equal | BinaryOp::NotEqual), literal, text)
            if let Expr::String(literal) = &**literal =>
        {
            return text_test(evaluator, *op, text, literal.clone(), expected);
        }
        _ => evaluator.truth(expr)?,
    };
    Ok(match arithmetic::test(&value)? {
        Ok(term) => (Condition::Holds(if expected { term } else { term.is_zero() }), None),
        Err(reason) => blind(reason),
    })
}

fn text_test(
    evaluator: &Evaluator<'_, '_>,
    op: BinaryOp,
    text: &Expr,
    literal: Vec<u8>,
    expected: bool,
) -> Result<Compiled, ValueError> {
    let (test, limit) = match op {
        BinaryOp::Matches | BinaryOp::NotMatches => {
            (TextTest::Matches(Glob::new(&literal)?), MAX_FIELD)
        }
        BinaryOp::Equal | BinaryOp::NotEqual if literal.len() < MAX_FIELD => {
            let limit = literal.len() + 1; // Enough to see that a string is longer.
            (TextTest::Equals(literal), limit)
        }
        BinaryOp::Equal | BinaryOp::NotEqual => {
            return invalid(format!("a string to compare with is under {MAX_FIELD} bytes"));
        }
        _ => return invalid("strings are compared with `==`, `!=`, `~` or `!~`"),
    };
    let text = match evaluator.evaluate(text)? {
        optional @ Operand::Choice(_) => evaluator.view(optional.into_value()?),
        text => text,
    };
    let field = match text {
        Operand::Slice(slice) if slice.is_text => bytes_field(&slice, 1, limit),
        Operand::Comm => Ok(Field::Comm),
        other => {
            let value = other.into_value()?;
            let bytes = |ty: &Type<'_>| ty.size() == Some(1) || matches!(ty, Type::Void);
            match &value.ty {
                Type::Pointer(element) | Type::Array(element, _) if bytes(element) => {
                    text_field(&value, limit)
                }
                Type::Enum(..) => return invalid("an enumerator's name takes no quotes"),
                ty => {
                    return invalid(format!(
                        "`{ty}` is not a string\n  add `:string` to read it as the address of one"
                    ));
                }
            }
        }
    };
    let expected = expected == matches!(op, BinaryOp::Equal | BinaryOp::Matches);
    Ok(field.map_or_else(blind, |field| (Condition::Text { field, test, expected }, None)))
}
