//! Seeded random selectors and messages, judged by the naive evaluator.

use std::{collections::BTreeMap, sync::Arc};

use fastrand::Rng;

use super::{
    message,
    naive::{Naive, Term},
    selector, truth,
};
use crate::{
    message::Value,
    selector::{CONVERT_PREFIX, Selector, SelectorIndex},
};

const NAMES: [&str; 12] = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"];
const TEXTS: [&str; 10] = ["", "x", "xy", "è'%", "1", "01", "1.0", "0.5", "16777217", "true"];
/// With the edges of each type, and the first integers that a float and a double cannot hold.
const INTEGERS: [i64; 12] = [
    0,
    1,
    1,
    2,
    -1,
    1 << 24,
    (1 << 24) + 1,
    -(1 << 31),
    1 << 53,
    (1 << 53) + 1,
    i64::MIN,
    i64::MAX,
];

struct Dice {
    rng: Rng,
    names: &'static [&'static str],
}

impl Dice {
    fn new(seed: u64, names: usize) -> Self {
        Self { rng: Rng::with_seed(seed), names: &NAMES[..names] }
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn name(&mut self) -> &'static str {
        self.pick(self.names)
    }

    fn string(&mut self, pieces: &[&str], most: usize) -> String {
        (0..self.rng.usize(..=most)).map(|_| self.pick(pieces)).collect()
    }

    fn number(&mut self) -> Value {
        let integer = self.pick(&INTEGERS);
        let double = self.pick(&[integer as f64, integer as f64, 0.5, -0.0]);
        self.pick(&[(integer as i32).into(), integer.into(), (double as f32).into(), double.into()])
    }

    fn literal(&mut self) -> Value {
        match self.rng.u8(..6) {
            0 => self.rng.bool().into(),
            1 | 2 => self.pick(&TEXTS).into(),
            _ => self.number(),
        }
    }

    /// Some names are missing, and some come twice.
    fn properties(&mut self) -> Vec<(&'static str, Value)> {
        let odd = [Value::Null, Value::Byte(1), Value::Short(-1), f64::NAN.into(), vec![1].into()];
        let count = 2 * self.names.len();
        let property =
            |_| (self.name(), if self.rng.u8(..6) == 0 { self.pick(&odd) } else { self.literal() });
        (0..count).map(property).collect()
    }

    fn sum(&mut self, depth: u8) -> Box<Term> {
        Box::new(match self.rng.u8(..if depth == 0 { 2 } else { 5 }) {
            0 => Term::Name(self.name()),
            1 => Term::Literal(self.number()),
            2 => Term::Prefix("-", self.sum(depth - 1)),
            _ => {
                let operator = self.pick(&["+", "-", "*", "/", "%"]);
                Term::Infix(self.sum(depth - 1), operator, self.sum(depth - 1))
            }
        })
    }

    fn condition(&mut self, depth: u8) -> Box<Term> {
        let (name, negated) = (self.name(), self.rng.u8(..3) == 0);
        let equality = if negated { "<>" } else { "=" };
        Box::new(match self.rng.u8(..if depth == 0 { 12 } else { 28 }) {
            0 => Term::Name(name),
            1 => Term::IsNull { name, negated },
            2 => Term::In { name, negated, list: vec![self.pick(&TEXTS), self.pick(&TEXTS)] },
            3 => Term::Like { name, negated, pattern: self.string(&["%", "_", "x", "1", "!"], 3) },
            4 => Term::Between { value: self.sum(1), negated, low: self.sum(1), high: self.sum(0) },
            5 | 6 => {
                let operator = self.pick(&["=", "<>", "<", "<=", ">", ">="]);
                Term::Infix(self.sum(2), operator, self.sum(1))
            }
            7 => Term::Infix(Term::Literal(self.literal()).into(), equality, self.sum(1)),
            8..12 => {
                Term::Infix(Term::Name(name).into(), equality, Term::Literal(self.literal()).into())
            }
            12 => Term::Infix(self.condition(depth - 1), equality, self.condition(depth - 1)),
            13 | 14 => Term::Prefix("NOT", self.condition(depth - 1)),
            _ => {
                let operator = self.pick(&["AND", "OR"]);
                Term::Infix(self.condition(depth - 1), operator, self.condition(depth - 1))
            }
        })
    }
}

fn prefix(convert: bool) -> &'static str {
    if convert { CONVERT_PREFIX } else { "" }
}

#[test]
fn selectors_agree_with_the_naive_evaluator() {
    let mut outcomes = BTreeMap::new();
    for seed in 0..20_000 {
        let mut dice = Dice::new(seed, 3);
        let (condition, properties) = (dice.condition((seed % 4) as u8), dice.properties());
        let convert = dice.rng.bool();
        let expected = Naive { properties: &properties, convert }.truth(&condition);
        let actual = truth(prefix(convert), &condition.to_string(), &message(properties.clone()));
        assert_eq!(
            actual,
            expected,
            "seed {seed}: {}{condition} on {properties:?}",
            prefix(convert)
        );
        *outcomes.entry(expected).or_insert(0) += 1;
    }
    assert_eq!(outcomes.values().filter(|&&count| count > 2000).count(), 3, "{outcomes:?}");
}

#[test]
fn like_agrees_with_a_backtracking_matcher() {
    for seed in 0..10_000 {
        let mut dice = Dice::new(seed, 1);
        let pattern = dice.string(&["%", "%", "%", "_", "x", "x", "è", "😀", "!"], 6);
        let condition = Term::Like { name: "a", negated: false, pattern };
        let properties = [("a", dice.string(&["x", "x", "x", "è", "é", "😀", "%", "!"], 6).into())];
        let expected = Naive { properties: &properties, convert: false }.truth(&condition);
        let actual = truth("", &condition.to_string(), &message(properties.clone()));
        assert_eq!(actual, expected, "seed {seed}: {condition} on {properties:?}");
    }
}

#[test]
fn the_index_agrees_with_the_naive_evaluator_as_subscribers_come_and_go() {
    for seed in 0..40 {
        let mut dice = Dice::new(seed, if seed % 2 == 0 { 3 } else { NAMES.len() });
        let (mut index, mut model) = (SelectorIndex::default(), BTreeMap::new());
        for step in 0..300 {
            let key = dice.rng.u8(..100);
            match dice.rng.u8(..12) {
                0 => {
                    index.insert(key, None);
                    model.insert(key, (Box::new(Term::Literal(true.into())), false));
                }
                1..4 => {
                    index.remove(key);
                    model.remove(&key);
                }
                depth => {
                    let (condition, convert) = (dice.condition(depth % 3), dice.rng.bool());
                    let text = format!("{}{condition}", prefix(convert));
                    index.insert(key, Some(Arc::new(selector(&text))));
                    model.insert(key, (condition, convert));
                }
            }
            let properties = dice.properties();
            let wants = |(key, (condition, convert)): (&u8, &(Box<Term>, bool))| {
                Naive { properties: &properties, convert: *convert }
                    .truth(condition)?
                    .then_some(*key)
            };
            let expected: Vec<_> = model.iter().filter_map(wants).collect();
            let mut found = Vec::new();
            index.matching(&message(properties.clone()), |key| found.push(key));
            found.sort();
            let disputed =
                model.iter().find(|(key, _)| found.contains(key) != expected.contains(key));
            assert_eq!(found, expected, "seed {seed}, step {step}: {disputed:?} on {properties:?}");
        }
        model.keys().for_each(|key| index.remove(*key));
        assert_eq!(index.capacity(), 0, "seed {seed}");
    }
}

#[test]
fn damaged_selectors_are_refused_with_a_position_or_evaluated() {
    let scraps =
        ["'", "(", ")", ",", "-", "--", "/*", "\n", "0x", "e", ".", "😀", " NOT ", "REGEX("];
    let (mut refused, mut accepted) = (0, 0);
    for seed in 0..10_000 {
        let mut dice = Dice::new(seed, 3);
        let mut text = dice.condition(2).to_string();
        let start = text.floor_char_boundary(dice.rng.usize(..=text.len()));
        let end = text.floor_char_boundary(start + dice.rng.usize(..4));
        text.replace_range(start..end, &dice.string(&scraps, 2));
        match Selector::parse(&text) {
            Ok(None) => assert_eq!(text.trim(), ""),
            Ok(Some(selector)) => {
                selector.matches(&message(dice.properties()), 0);
                accepted += 1;
            }
            Err(error) => {
                assert!(error.to_string().contains("column "), "seed {seed}: {error}");
                refused += 1;
            }
        }
    }
    assert!(refused > 1000 && accepted > 1000, "{refused} refused, {accepted} accepted");
}
