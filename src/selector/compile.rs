//! Checks a syntax tree and prepares it: names become slots, equalities sets, patterns matchers.

use std::collections::hash_map::Entry;

use foldhash::HashMap;

use super::{
    error::{Fault, quote},
    functions::Function,
    headers::Field,
    keys::{Key, KeyKind, Membership},
    like::Like,
    limits::MAX_REGEX_BYTES,
    pattern::Pattern,
    syntax::{Arithmetic, Comparison, Connective, Expr, Kind, Quoted},
};
use crate::message::Value;

#[derive(Debug)]
pub struct Program {
    pub root: Node,
    /// What each slot holds, so that a field is read once however often it is named.
    pub fields: Box<[Field]>,
    /// Whether a string takes the type of the number or boolean that it meets.
    pub convert: bool,
    pub regex_bytes: usize,
}

#[derive(Debug)]
pub enum Node {
    Literal(Value),
    Slot(usize),
    Call { function: Function, arguments: Box<[Node]>, pattern: Option<Box<Pattern>> },
    Negate(Box<Node>),
    Calculate(Box<Node>, Box<[(Arithmetic, Node)]>),
    Compare(Box<Node>, Comparison, Box<Node>),
    Between { value: Box<Node>, bounds: Box<[Node; 2]>, negated: bool },
    Member(Box<Membership>),
    Like(Box<Node>, Like),
    IsNull(Box<Node>),
    Not(Box<Node>),
    Connect(Connective, Box<[Node]>),
}

pub fn compile(tree: Expr, convert: bool) -> Result<Program, Fault> {
    let mut compiler =
        Compiler { slots: HashMap::default(), fields: Vec::new(), regex_room: MAX_REGEX_BYTES };
    let root = compiler.condition(tree)?;
    let regex_bytes = MAX_REGEX_BYTES - compiler.regex_room;
    Ok(Program { root, fields: compiler.fields.into(), convert, regex_bytes })
}

struct Compiler<'text> {
    slots: HashMap<&'text str, usize>,
    fields: Vec<Field>,
    regex_room: usize,
}

impl<'text> Compiler<'text> {
    fn value(&mut self, Expr { at, kind, .. }: Expr<'text>) -> Result<Node, Fault> {
        match kind {
            Kind::Literal(value) => Ok(Node::Literal(value)),
            Kind::Name(name) => Ok(Node::Slot(self.slot(name))),
            Kind::Call(name, arguments) => self.call(at, name, arguments),
            Kind::Negate(value) => self.value(*value).map(Box::new).map(Node::Negate),
            Kind::Calculate(first, rest) => self.calculate(*first, rest),
            Kind::Compare(left, comparison, right) => self.compare(*left, comparison, *right),
            Kind::Between { value, bounds, negated } => self.between(*value, *bounds, negated),
            Kind::In(value, list) => self.member(&value, &list),
            Kind::Like { value, pattern, escape } => {
                let like = Like::new(&pattern.text(), escape);
                self.value(*value).map(|value| Node::Like(Box::new(value), like))
            }
            Kind::IsNull(value) => self.value(*value).map(Box::new).map(Node::IsNull),
            Kind::Not(value) => self.condition(*value).map(Box::new).map(Node::Not),
            Kind::Connect(connective, terms) => self.connect(connective, terms),
        }
    }

    fn condition(&mut self, expr: Expr<'text>) -> Result<Node, Fault> {
        let at = expr.at;
        let node = self.value(expr)?;
        let is_condition = match &node {
            Node::Literal(value) => matches!(value, Value::Bool(_) | Value::Null),
            Node::Call { function, .. } => function.is_condition(),
            Node::Negate(_) | Node::Calculate(..) => false,
            _ => true,
        };
        is_condition
            .then_some(node)
            .ok_or_else(|| Fault::new(at, "expected a condition, found a value"))
    }

    /// One side of a comparison.
    fn side(&mut self, expr: Expr<'text>, ordered: bool) -> Result<Node, Fault> {
        let problem = match expr.kind {
            Kind::Literal(Value::Null) => {
                "expected IS NULL or IS NOT NULL: nothing compares with NULL"
            }
            Kind::Literal(Value::String(_) | Value::Bool(_)) if ordered => {
                "expected a number: strings and booleans compare only with `=` and `<>`"
            }
            _ => return self.value(expr),
        };
        Err(Fault::new(expr.at, problem))
    }

    fn slot(&mut self, name: &'text str) -> usize {
        *self.slots.entry(name).or_insert_with(|| {
            self.fields.push(Field::named(name));
            self.fields.len() - 1
        })
    }

    fn call(&mut self, at: usize, name: &str, given: Vec<Expr<'text>>) -> Result<Node, Fault> {
        let function = Function::named(name).ok_or_else(|| {
            Fault::new(at, format!("expected {}, found {}", Function::NAMES, quote(name)))
        })?;
        let (counts, signature) = function.signature();
        if !counts.contains(&given.len()) {
            return Err(Fault::new(at, format!("expected {signature}")));
        }
        let mut pattern = None;
        if let Some(argument) = function.pattern_position().map(|position| &given[position])
            && let Kind::Literal(Value::String(source)) = &argument.kind
        {
            let compiled = Pattern::new(source, &mut self.regex_room);
            pattern = Some(Box::new(compiled.map_err(|problem| Fault::new(argument.at, problem))?));
        }
        let mut arguments = Vec::with_capacity(given.len());
        for argument in given {
            arguments.push(self.value(argument)?);
        }
        Ok(Node::Call { function, arguments: arguments.into(), pattern })
    }

    fn calculate(
        &mut self,
        first: Expr<'text>,
        rest: Vec<(Arithmetic, Expr<'text>)>,
    ) -> Result<Node, Fault> {
        let first = Box::new(self.value(first)?);
        let mut terms = Vec::with_capacity(rest.len());
        for (operator, term) in rest {
            terms.push((operator, self.value(term)?));
        }
        Ok(Node::Calculate(first, terms.into()))
    }

    fn compare(
        &mut self,
        left: Expr<'text>,
        comparison: Comparison,
        right: Expr<'text>,
    ) -> Result<Node, Fault> {
        let left = self.side(left, comparison.is_order())?;
        let right = self.side(right, comparison.is_order())?;
        if let (Node::Slot(slot), Node::Literal(value)) | (Node::Literal(value), Node::Slot(slot)) =
            (&left, &right)
            && comparison == Comparison::Equal
            && let Some(key) = Key::of(value)
        {
            return Ok(membership(*slot, key.kind(), [key]));
        }
        Ok(Node::Compare(Box::new(left), comparison, Box::new(right)))
    }

    fn between(
        &mut self,
        value: Expr<'text>,
        [low, high]: [Expr<'text>; 2],
        negated: bool,
    ) -> Result<Node, Fault> {
        let value = Box::new(self.side(value, true)?);
        let bounds = Box::new([self.side(low, true)?, self.side(high, true)?]);
        Ok(Node::Between { value, bounds, negated })
    }

    fn member(&mut self, value: &Expr<'text>, list: &[Quoted]) -> Result<Node, Fault> {
        let Kind::Name(name) = value.kind else {
            return Err(Fault::new(value.at, "expected a name before IN"));
        };
        let keys = list.iter().map(|item| Key::Text(item.text()));
        Ok(membership(self.slot(name), KeyKind::Text, keys))
    }

    fn connect(&mut self, connective: Connective, given: Vec<Expr<'text>>) -> Result<Node, Fault> {
        let mut terms = Vec::with_capacity(given.len());
        self.gather(connective, given, &mut terms)?;
        if connective == Connective::Or {
            terms = merge_memberships(terms);
        }
        Ok(match <[Node; 1]>::try_from(terms) {
            Ok([only]) => only,
            Err(terms) => Node::Connect(connective, terms.into()),
        })
    }

    /// Opens the brackets in `a OR (b OR c)`, moving each term only once however deep it is.
    fn gather(
        &mut self,
        connective: Connective,
        given: Vec<Expr<'text>>,
        terms: &mut Vec<Node>,
    ) -> Result<(), Fault> {
        given.into_iter().try_for_each(|term| match term.kind {
            Kind::Connect(same, inner) if same == connective => self.gather(same, inner, terms),
            _ => self.condition(term).map(|node| terms.push(node)),
        })
    }
}

fn membership(slot: usize, kind: KeyKind, keys: impl IntoIterator<Item = Key>) -> Node {
    Node::Member(Box::new(Membership { slot, kind, keys: keys.into_iter().collect() }))
}

/// Turns `a = 1 OR b OR a = 2` into one set for `a`, and `b`.
fn merge_memberships(alternatives: Vec<Node>) -> Vec<Node> {
    let (mut merged, mut places) = (Vec::new(), HashMap::default());
    for mut node in alternatives {
        if let Node::Member(new) = &mut node {
            match places.entry((new.slot, new.kind)) {
                Entry::Vacant(place) => _ = place.insert(merged.len()),
                Entry::Occupied(place) => {
                    if let Node::Member(set) = &mut merged[*place.get()] {
                        set.keys.extend(new.keys.drain());
                        continue;
                    }
                }
            }
        }
        merged.push(node);
    }
    merged
}
