//! Works a compiled selector out for one message. `None` is SQL's unknown, and any error too.

use std::cell::OnceCell;

use smallvec::{SmallVec, smallvec};

use super::{
    compile::{Node, Program},
    headers::Field,
    limits::Budget,
    operand::{Operand, Rules},
    syntax::{Comparison, Connective},
};
use crate::message::{Message, Value};

/// The answer, or `None` if it costs more than one message's budget, and the steps that it took.
pub fn matches(program: &Program, message: &Message, redeliveries: u32) -> (Option<bool>, usize) {
    let evaluation = Evaluation {
        message,
        redeliveries,
        fields: &program.fields,
        slots: smallvec![OnceCell::new(); program.fields.len()],
        rules: Rules { convert: program.convert, budget: Budget::new() },
    };
    let truth = evaluation.truth(&program.root);
    // A spent budget leaves answers unfinished, and NOT or IS NULL could turn them into a match.
    let budget = &evaluation.rules.budget;
    ((!budget.is_spent()).then_some(truth == Some(true)), budget.steps_used())
}

struct Evaluation<'a> {
    message: &'a Message,
    redeliveries: u32,
    fields: &'a [Field],
    slots: SmallVec<[OnceCell<Value>; 8]>,
    rules: Rules,
}

impl Evaluation<'_> {
    fn truth(&self, node: &Node) -> Option<bool> {
        match node {
            Node::Member(membership) => membership.holds(self.slot(membership.slot), &self.rules),
            Node::Connect(connective, terms) => {
                connect(*connective, terms.iter().map(|term| self.truth(term)))
            }
            Node::Not(condition) => self.truth(condition).map(|truth| !truth),
            Node::Compare(left, comparison, right) => {
                self.rules.compare(&self.value(left)?, *comparison, &self.value(right)?)
            }
            Node::Between { value, bounds, negated } => self.between(value, bounds, *negated),
            Node::Like(value, like) => match self.value(value)? {
                Operand::Text(text) => like.matches(&text, &self.rules.budget),
                _ => Some(false),
            },
            Node::IsNull(value) => Some(self.value(value).is_none()),
            Node::Literal(_)
            | Node::Slot(_)
            | Node::Call { .. }
            | Node::Negate(_)
            | Node::Calculate(..) => Some(matches!(self.value(node)?, Operand::Bool(true))),
        }
    }

    fn value<'a>(&'a self, node: &'a Node) -> Option<Operand<'a>> {
        match node {
            Node::Literal(value) => Operand::of(value),
            Node::Slot(slot) => Operand::of(self.slot(*slot)),
            Node::Call { function, arguments, pattern } => {
                let arguments = arguments.iter().map(|argument| self.value(argument));
                function.call(arguments, pattern.as_deref(), &self.rules)
            }
            Node::Negate(value) => match self.value(value)? {
                Operand::Number(number) => Some(Operand::Number(number.negated())),
                _ => None,
            },
            Node::Calculate(first, rest) => {
                rest.iter().try_fold(self.value(first)?, |left, (operator, right)| {
                    self.rules.calculate(left, *operator, self.value(right)?)
                })
            }
            _ => self.truth(node).map(Operand::Bool),
        }
    }

    fn slot(&self, slot: usize) -> &Value {
        self.slots[slot].get_or_init(|| {
            let field = &self.fields[slot];
            let paid = match field {
                // Finding a property may pass over all the others.
                Field::Property(_) => self.rules.budget.scan(self.message.properties.encoded_len()),
                _ => Some(()),
            };
            paid.map_or(Value::Null, |()| field.read(self.message, self.redeliveries))
        })
    }

    /// NOT BETWEEN is `<` or `>`, which for a string or a NaN is not the opposite of BETWEEN.
    fn between(&self, value: &Node, bounds: &[Node; 2], negated: bool) -> Option<bool> {
        let value = self.value(value)?;
        let (connective, comparisons) = match negated {
            false => (Connective::And, [Comparison::AtLeast, Comparison::AtMost]),
            true => (Connective::Or, [Comparison::Less, Comparison::Greater]),
        };
        let test =
            |(bound, comparison)| self.rules.compare(&value, comparison, &self.value(bound)?);
        connect(connective, bounds.iter().zip(comparisons).map(test))
    }
}

fn connect(connective: Connective, terms: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let decisive = connective == Connective::Or;
    let mut result = Some(!decisive);
    for term in terms {
        match term {
            Some(truth) if truth == decisive => return term,
            Some(_) => {}
            None => result = None,
        }
    }
    result
}
