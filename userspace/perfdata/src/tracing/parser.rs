//! C's expressions, as far as formats use them.

use super::field::{FieldReader, Form};
use super::number::{Node, Number, Operator};
use super::term::{Term, Type};
use super::text::Text;
use super::tokens::Token;
use super::types::Int;
use super::{EventFormat, Kernel, helpers};

/// How deep parentheses may be. The kernel's flags of allocation take about 20.
const MAX_DEPTH: usize = 64;
/// How many operations a format may leave for each record. This bounds the depth of their trees too.
const MAX_WORK: usize = 1024;

pub(super) struct Parser<'a> {
    rest: &'a [Token<'a>],
    format: &'a EventFormat,
    pub(super) kernel: &'a Kernel,
    /// The variables of statement expressions, each with the work that it takes.
    locals: Vec<(&'a str, Term, usize)>,
    depth: usize,
    work: usize,
}

impl<'a> Parser<'a> {
    pub(super) fn new(
        tokens: &'a [Token<'a>],
        format: &'a EventFormat,
        kernel: &'a Kernel,
    ) -> Self {
        Self { rest: tokens, format, kernel, locals: Vec::new(), depth: 0, work: 0 }
    }

    pub(super) fn is_done(&self) -> bool {
        self.rest.is_empty()
    }

    /// Passes over `sign` if that is next.
    pub(super) fn skip(&mut self, sign: &'static str) -> Option<()> {
        self.rest = self.rest.strip_prefix(&[Token::Sign(sign)])?;
        Some(())
    }

    /// A comma, and the expression after it.
    pub(super) fn argument(&mut self) -> Option<Term> {
        self.skip(",")?;
        self.expression()
    }

    pub(super) fn expression(&mut self) -> Option<Term> {
        let test = self.binary(0)?;
        if self.skip("?").is_none() {
            return Some(test);
        }
        let yes = if self.rest.first() == Some(&Token::Sign(":")) {
            // This doubles what has been read, at most.
            self.spend(self.work)?;
            test.clone()
        } else {
            self.nested(Self::expression)?
        };
        self.skip(":")?;
        let (test, no) = (test.number()?, self.nested(Self::expression)?);
        let term = match (yes, no) {
            (Term::Number(yes) | Term::Opaque(yes), Term::Number(no) | Term::Opaque(no)) => {
                Term::Number(test.choose(yes, no))
            }
            (yes, no) => Term::Text(Text::Choice(test, Box::new([yes.text(), no.text()]))),
        };
        self.charged(term)
    }

    /// The field whose name is next.
    pub(super) fn field(&mut self) -> Option<FieldReader> {
        let field = match self.word()? {
            // The kernel's own name for the fields that all records have.
            "ent" if self.skip(".").is_some() => {
                self.format.field(&format!("common_{}", self.word()?))?
            }
            name => self.format.field(name)?,
        };
        Some(FieldReader::new(field, self.kernel))
    }

    fn binary(&mut self, loosest: u8) -> Option<Term> {
        let mut left = self.nested(Self::unary)?;
        while let [Token::Sign(sign), rest @ ..] = self.rest
            && let Some((operator, level)) = Operator::of(sign).filter(|it| it.1 >= loosest)
        {
            self.rest = rest;
            let result = match (left, operator, self.binary(level + 1)?.number()?) {
                (Term::Opaque(_), Operator::Add | Operator::Subtract, _) => Number::UNKNOWN,
                (left, _, right) => left.number()?.binary(operator, right),
            };
            left = self.charged(Term::Number(result))?;
        }
        Some(left)
    }

    fn unary(&mut self) -> Option<Term> {
        if let Some(ty) = self.cast() {
            let operand = self.nested(Self::unary)?;
            return self.charged(ty.convert(operand, self.kernel));
        }
        let [Token::Sign(sign @ ("-" | "+" | "~" | "!" | "*" | "&")), rest @ ..] = self.rest else {
            return self.postfix();
        };
        self.rest = rest;
        let int = |value: i64| Number::constant(value.cast_unsigned(), Int::INT);
        let term = if *sign == "&" {
            self.rest = self.rest.strip_prefix(&[Token::Word("REC"), Token::Sign("->")])?;
            self.field().map(|field| Term::Array(field.span, field.stored))?
        } else if *sign == "*" {
            self.nested(Self::unary)?.item(int(0))?
        } else {
            let operand = self.nested(Self::unary)?.number()?;
            Term::Number(match *sign {
                "-" => int(0).binary(Operator::Subtract, operand),
                "~" => int(-1).binary(Operator::BitXor, operand),
                "!" => int(0).binary(Operator::Equal, operand),
                _ => operand,
            })
        };
        self.charged(term)
    }

    fn postfix(&mut self) -> Option<Term> {
        let term = self.primary()?;
        if self.skip("[").is_none() {
            return Some(term);
        }
        let index = self.expression()?.number()?;
        self.skip("]")?;
        self.charged(term.item(index)?)
    }

    fn primary(&mut self) -> Option<Term> {
        use Token::{Sign, Word};
        let (term, rest) = match self.rest {
            [Token::Number(value, ty), rest @ ..] => {
                (Term::Number(Number::constant(*value, *ty)), rest)
            }
            [Token::String(text), rest @ ..] => (Term::Text(Text::Literal(text[..].into())), rest),
            [Word("REC"), Sign("->"), rest @ ..]
            | [Sign("("), Word("REC"), Sign(")"), Sign("->"), rest @ ..] => {
                self.rest = rest;
                let FieldReader { span, stored: ty, form, .. } = self.field()?;
                return Some(match form {
                    Form::Text | Form::List => Term::Array(span, ty),
                    _ => Term::Number(Number { node: Node::Load(span.offset), ty }),
                });
            }
            [Sign("("), rest @ ..] => {
                self.rest = rest;
                let term = if self.skip("{").is_some() { self.block() } else { self.expression() };
                return self.skip(")").and(term);
            }
            [Word(name), Sign("("), rest @ ..] => {
                self.rest = rest;
                let term = if *name == "sizeof" { self.size() } else { helpers::call(name, self) };
                self.skip(")")?;
                return self.charged(term?);
            }
            [Word(name), rest @ ..] => {
                match self.locals.iter().rfind(|it| it.0 == *name).cloned() {
                    Some((_, term, work)) => self.spend(work).map(|()| (term, rest))?,
                    None => (Term::Number(helpers::enumerator(name)), rest),
                }
            }
            _ => return None,
        };
        self.rest = rest;
        Some(term)
    }

    /// `int a = REC->len; a < 8 ? a : 8; }`, which is what `min` leaves.
    fn block(&mut self) -> Option<Term> {
        let outer = self.locals.len();
        while let Some(len) = self.rest.iter().position(|token| !is_of_type(token))
            && let ([ty @ .., Token::Word(name)], [Token::Sign("="), rest @ ..]) =
                self.rest.split_at(len)
        {
            let before = self.work;
            self.rest = rest;
            let term = Type::of(ty, self.kernel).convert(self.expression()?, self.kernel);
            self.skip(";")?;
            self.spend(1)?;
            self.locals.push((name, term, self.work - before));
        }
        let term = self.expression()?;
        self.locals.truncate(outer);
        self.skip(";").and_then(|()| self.skip("}")).and(Some(term))
    }

    fn size(&mut self) -> Option<Term> {
        let len = self.rest.iter().position(|token| !is_of_type(token))?;
        let (ty, word) = (Type::of(&self.rest[..len], self.kernel), Int::word(self.kernel));
        let size = if self.rest[len] == Token::Sign(")") {
            self.rest = &self.rest[len..];
            if ty.is_pointer { word.size } else { ty.int?.size }
        } else {
            match self.expression()? {
                Term::Array(span, _) => {
                    return Some(Term::Number(Number { node: Node::Len(span), ty: word }));
                }
                term => term.number()?.ty.size,
            }
        };
        Some(Term::Number(Number::constant(size.into(), word)))
    }

    /// Passes over a cast. Only what follows tells the name of an unknown type from another name.
    fn cast(&mut self) -> Option<Type> {
        let inside = self.rest.strip_prefix(&[Token::Sign("(")])?;
        let (words, after) = inside.split_at(inside.iter().position(|token| !is_of_type(token))?);
        let ([Token::Word(_), ..], [Token::Sign(")"), rest @ ..]) = (words, after) else {
            return None;
        };
        let ty = Type::of(words, self.kernel);
        let is_product = ty.is_pointer && matches!(words, [.., Token::Sign(_), Token::Word(_)]);
        let is_operator = matches!(rest.first()?, Token::Sign(it) if !["(", "~", "!"].contains(it));
        (!is_product && (ty.int.is_some() || words.len() > 1 || !is_operator)).then(|| {
            self.rest = rest;
            ty
        })
    }

    fn word(&mut self) -> Option<&'a str> {
        if let Token::Word(word) = self.rest.split_off_first()? { Some(word) } else { None }
    }

    fn nested(&mut self, parse: fn(&mut Self) -> Option<Term>) -> Option<Term> {
        self.depth += 1;
        let term = (self.depth <= MAX_DEPTH).then(|| parse(self));
        self.depth -= 1;
        term?
    }

    /// Counts the operation that made `term`, unless it has been folded away.
    fn charged(&mut self, term: Term) -> Option<Term> {
        let is_free = |number: &Number| matches!(number.node, Node::Constant(_) | Node::Unknown);
        let is_free = matches!(&term, Term::Number(it) | Term::Opaque(it) if is_free(it));
        self.spend(usize::from(!is_free)).and(Some(term))
    }

    fn spend(&mut self, work: usize) -> Option<()> {
        self.work += work;
        (self.work <= MAX_WORK).then_some(())
    }
}

fn is_of_type(token: &Token<'_>) -> bool {
    matches!(token, Token::Word(_) | Token::Sign("*"))
}
