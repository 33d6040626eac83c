//! Which neighbouring characters a pattern can tell from the end of the text.
//!
//! If no path through the pattern, lookaheads included, reads `left` and then `right`, each search
//! that starts before the two fails on `right` just as it would at the end of the text. If the
//! pattern never looks back either, a text cut between them has the same matches as the whole.

use fancy_regex::{Assertion, Expr, LookAround};
use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};

use super::unicode::contains;
use super::{Dialect, dialect};

/// The pairs of characters that a pattern can read in a row.
pub struct Joins(Vec<(ClassUnicode, ClassUnicode)>);

/// What a part of a pattern can read first and last, and whether it can be passed without reading.
struct Edges {
    first: ClassUnicode,
    last: ClassUnicode,
    optional: bool,
}

impl Edges {
    fn none(optional: bool) -> Self {
        Self { first: ClassUnicode::empty(), last: ClassUnicode::empty(), optional }
    }
}

fn between(low: char, high: char) -> ClassUnicode {
    ClassUnicode::new([ClassUnicodeRange::new(low, high)])
}

impl Joins {
    /// `None` if the pattern is not supported, or looks back, as `^`, `\b` and lookbehinds do.
    pub fn of(pattern: &str, dialect: Dialect) -> Option<Self> {
        let tree =
            Expr::parse_tree(&dialect::translate(pattern, dialect, false).ok()?.pattern).ok()?;
        let mut joins = Self(Vec::new());
        joins.edges(&tree.expr).map(|_| joins)
    }

    /// Whether the pattern may read `right` straight after `left`.
    pub fn has(&self, left: char, right: char) -> bool {
        self.0.iter().any(|(a, b)| contains(a, left as u32) && contains(b, right as u32))
    }

    fn edges(&mut self, expr: &Expr) -> Option<Edges> {
        let one =
            |class: ClassUnicode| Edges { first: class.clone(), last: class, optional: false };
        let only = |text: &str| text.parse().ok().map(|only| one(between(only, only)));
        Some(match expr {
            Expr::Empty => Edges::none(true),
            Expr::Literal { val, casei: false } => only(val)?,
            Expr::Delegate { inner, casei: false } => {
                match regex_syntax::parse(inner).ok()?.into_kind() {
                    HirKind::Class(Class::Unicode(class)) => one(class),
                    HirKind::Literal(literal) => only(str::from_utf8(&literal.0).ok()?)?,
                    _ => return None,
                }
            }
            Expr::Assertion(Assertion::EndText) => {
                Edges { first: between('\0', char::MAX), ..Edges::none(true) }
            }
            Expr::LookAround(body, LookAround::LookAhead | LookAround::LookAheadNeg) => {
                Edges { first: self.edges(body)?.first, ..Edges::none(true) }
            }
            Expr::Group(body) => self.edges(body)?,
            Expr::AtomicGroup(body) => self.edges(body)?,
            Expr::Repeat { child, lo, hi, .. } => {
                let body = self.edges(child)?;
                if *hi > 1 {
                    self.0.push((body.last.clone(), body.first.clone()));
                }
                Edges { optional: body.optional || *lo == 0, ..body }
            }
            Expr::Alt(choices) => {
                choices.iter().try_fold(Edges::none(false), |mut all, choice| {
                    let choice = self.edges(choice)?;
                    all.first.union(&choice.first);
                    all.last.union(&choice.last);
                    Some(Edges { optional: all.optional || choice.optional, ..all })
                })?
            }
            Expr::Concat(items) => items.iter().try_fold(Edges::none(true), |mut all, item| {
                let mut item = self.edges(item)?;
                if all.optional {
                    all.first.union(&item.first);
                }
                if item.optional {
                    item.last.union(&all.last);
                }
                self.0.push((all.last, item.first));
                Some(Edges {
                    first: all.first,
                    last: item.last,
                    optional: all.optional && item.optional,
                })
            })?,
            _ => return None,
        })
    }
}
