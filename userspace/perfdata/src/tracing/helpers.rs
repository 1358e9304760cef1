//! The macros and names that the kernel leaves in a format for its readers to know.

use super::number::{Node, Number, Operator};
use super::parser::Parser;
use super::term::Term;
use super::text::{Names, Text};
use super::types::Int;

/// Reads the arguments of a call of `name`, up to the closing parenthesis.
pub(super) fn call(name: &str, parser: &mut Parser<'_>) -> Option<Term> {
    if let Some(what) = name.strip_prefix("__get_") {
        let field = parser.field()?;
        return Some(match what.strip_prefix("rel_").unwrap_or(what) {
            "str" | "dynamic_array" | "sockaddr" => Term::Array(field.span, field.stored),
            "dynamic_array_len" => {
                Term::Number(Number { node: Node::Len(field.span), ty: Int::INT })
            }
            "bitmask" => Term::Text(Text::Mask(field.span)),
            "cpumask" => Term::Text(Text::Ranges(field.span)),
            _ => return None,
        });
    }
    if name == "__print_dynamic_array" {
        let (bytes, size) = (parser.field()?.span, parser.argument()?.number()?);
        let item = Int::new(size.as_constant()?.try_into().ok()?, false)?;
        let len = Number { node: Node::Len(bytes), ty: Int::INT }.binary(Operator::Divide, size);
        return Some(Term::Text(Text::List { bytes, len, item }));
    }
    let first = parser.expression()?;
    Some(Term::Text(match name {
        "__builtin_expect" => return parser.argument().and(Some(first)),
        "__print_flags" | "__print_flags_u64" => {
            let Text::Literal(separator) = parser.argument()?.text() else { return None };
            Text::Flags { value: first.number()?, separator, names: names(parser)? }
        }
        "__print_symbolic" | "__print_symbolic_u64" => {
            Text::Symbolic { value: first.number()?, names: names(parser)? }
        }
        "__print_hex" | "__print_hex_str" => {
            let separator = if name == "__print_hex" { &b" "[..] } else { b"" };
            Text::Hex { bytes: first.span()?, len: parser.argument()?.number()?, separator }
        }
        "__print_array" => {
            let (len, size) = (parser.argument()?.number()?, parser.argument()?.number()?);
            let item = Int::new(size.as_constant()?.try_into().ok()?, false)?;
            Text::List { bytes: first.span()?, len, item }
        }
        _ => return None,
    }))
}

/// `, { 1, "A" }, { 2, "B" }`, without those whose values are not known.
fn names(parser: &mut Parser<'_>) -> Option<Names> {
    let mut names = Vec::new();
    while parser.skip(",").and_then(|()| parser.skip("{")).is_some() {
        if parser.skip("}").is_some() {
            continue;
        }
        let (value, name) = (parser.expression()?.number()?, parser.argument()?.text());
        // A null pointer ends the list.
        if let (Some(value), Text::Literal(name)) = (value.as_constant(), name) {
            names.push((value, name));
        }
        parser.skip(",");
        parser.skip("}")?;
    }
    Some(names.into())
}

/// Kernels before 4.1 left all enumerators as names. These are in their best-known tracepoints.
pub(super) fn enumerator(name: &str) -> Number {
    let (value, list) = match name.strip_suffix("_SOFTIRQ") {
        Some("BLOCK_IOPOLL") => ("IRQ_POLL", SOFTIRQS),
        Some(kind) => (kind, SOFTIRQS),
        None if name.starts_with("HRTIMER_") => (name, "HRTIMER_NORESTART HRTIMER_RESTART"),
        None => (name, "false true"),
    };
    let position = list.split(' ').position(|known| known == value);
    position.map_or(Number::UNKNOWN, |value| Number::constant(value as u64, Int::INT))
}

const SOFTIRQS: &str = "HI TIMER NET_TX NET_RX BLOCK IRQ_POLL TASKLET SCHED HRTIMER RCU";
