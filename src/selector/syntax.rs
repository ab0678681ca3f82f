//! The tree that the parser builds. Chains are flat and depth is bounded as it grows, so that
//! nothing which walks or drops it can overflow the stack.

use super::{error::Fault, limits::MAX_DEPTH};
use crate::message::{Text, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Connective {
    And,
    Or,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Comparison {
    pub fn is_order(self) -> bool {
        !matches!(self, Self::Equal | Self::Unequal)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

/// What stands between a string's quotes, with inner quotes still doubled.
#[derive(Clone, Copy, Debug)]
pub struct Quoted<'text>(pub &'text str);

impl Quoted<'_> {
    pub fn text(self) -> Text {
        self.0.replace("''", "'").into()
    }

    pub fn character(self, at: usize) -> Result<char, Fault> {
        self.text().parse().map_err(|_| Fault::new(at, "expected a string of one character"))
    }
}

pub struct Expr<'text> {
    /// The byte offset of its start.
    pub at: usize,
    pub kind: Kind<'text>,
    depth: usize,
}

pub enum Kind<'text> {
    Literal(Value),
    Name(&'text str),
    Call(&'text str, Vec<Expr<'text>>),
    Negate(Box<Expr<'text>>),
    /// Worked from left to right: precedence is already in the shape of the tree.
    Calculate(Box<Expr<'text>>, Vec<(Arithmetic, Expr<'text>)>),
    Compare(Box<Expr<'text>>, Comparison, Box<Expr<'text>>),
    Between {
        value: Box<Expr<'text>>,
        bounds: Box<[Expr<'text>; 2]>,
        negated: bool,
    },
    In(Box<Expr<'text>>, Vec<Quoted<'text>>),
    Like {
        value: Box<Expr<'text>>,
        pattern: Quoted<'text>,
        escape: Option<char>,
    },
    IsNull(Box<Expr<'text>>),
    Not(Box<Expr<'text>>),
    Connect(Connective, Vec<Expr<'text>>),
}

impl<'text> Expr<'text> {
    pub fn new(at: usize, kind: Kind<'text>) -> Result<Self, Fault> {
        let deepest =
            |children: &[Self]| children.iter().map(|child| child.depth).max().unwrap_or(0);
        let below = match &kind {
            Kind::Literal(_) | Kind::Name(_) => return Ok(Self { at, kind, depth: 0 }),
            Kind::Call(_, children) | Kind::Connect(_, children) => deepest(children),
            Kind::Calculate(first, rest) => {
                rest.iter().fold(first.depth, |depth, (_, term)| depth.max(term.depth))
            }
            Kind::Compare(left, _, right) => left.depth.max(right.depth),
            Kind::Between { value, bounds, .. } => value.depth.max(deepest(&**bounds)),
            Kind::Negate(value)
            | Kind::In(value, _)
            | Kind::Like { value, .. }
            | Kind::IsNull(value)
            | Kind::Not(value) => value.depth,
        };
        Self { at, kind, depth: 0 }.above(below)
    }

    /// The node that starts with this one.
    pub fn wrap(self, kind: impl FnOnce(Box<Self>) -> Kind<'text>) -> Result<Self, Fault> {
        Self::new(self.at, kind(Box::new(self)))
    }

    pub fn not_if(self, negated: bool) -> Result<Self, Fault> {
        if negated { self.wrap(Kind::Not) } else { Ok(self) }
    }

    pub fn compare(self, comparison: Comparison, right: Self) -> Result<Self, Fault> {
        self.wrap(|left| Kind::Compare(left, comparison, Box::new(right)))
    }

    pub fn connect(mut self, connective: Connective, right: Self) -> Result<Self, Fault> {
        let below = right.depth;
        match &mut self.kind {
            Kind::Connect(same, terms) if *same == connective => terms.push(right),
            _ => return Self::new(self.at, Kind::Connect(connective, vec![self, right])),
        }
        self.above(below)
    }

    pub fn calculate(mut self, operator: Arithmetic, right: Self) -> Result<Self, Fault> {
        let below = right.depth;
        match &mut self.kind {
            Kind::Calculate(_, rest) => rest.push((operator, right)),
            _ => return self.wrap(|first| Kind::Calculate(first, vec![(operator, right)])),
        }
        self.above(below)
    }

    /// Accounts for a child of this depth.
    fn above(mut self, depth: usize) -> Result<Self, Fault> {
        self.depth = self.depth.max(depth + 1);
        if self.depth > MAX_DEPTH { Err(Fault::too_deep(self.at)) } else { Ok(self) }
    }
}
