//! The rules of selectors at their plainest, sharing no code with the real evaluator.

use std::fmt;

use crate::message::Value::{self, Bool, Double, Float, Int, Long, Null};

#[derive(Clone, Debug)]
pub enum Term {
    Literal(Value),
    Name(&'static str),
    Prefix(&'static str, Box<Term>),
    Infix(Box<Term>, &'static str, Box<Term>),
    Between {
        value: Box<Term>,
        negated: bool,
        low: Box<Term>,
        high: Box<Term>,
    },
    In {
        name: &'static str,
        negated: bool,
        list: Vec<&'static str>,
    },
    /// The escape character is `!`.
    Like {
        name: &'static str,
        negated: bool,
        pattern: String,
    },
    IsNull {
        name: &'static str,
        negated: bool,
    },
}

pub struct Naive<'a> {
    pub properties: &'a [(&'static str, Value)],
    pub convert: bool,
}

impl Naive<'_> {
    pub fn truth(&self, term: &Term) -> Option<bool> {
        Some(self.value(term)).filter(|value| *value != Null).map(|value| value == Bool(true))
    }

    fn value(&self, term: &Term) -> Value {
        let infix = |left: &Term, operator, right: &Term| {
            Term::Infix(left.clone().into(), operator, right.clone().into())
        };
        let not_if =
            |negated: &bool, truth: Option<bool>| truth.map_or(Null, |t| Bool(t != *negated));
        match term {
            Term::Literal(value) => value.clone(),
            Term::Name(name) => match self.properties.iter().find(|(key, _)| key == name) {
                None => Null,
                Some((_, Value::Byte(number))) => Int((*number).into()),
                Some((_, Value::Short(number))) => Int((*number).into()),
                Some((_, value)) => value.clone(),
            },
            Term::Prefix("NOT", term) => not_if(&true, self.truth(term)),
            Term::Prefix(_, term) => calculate(&Int(-1), "*", &self.value(term)),
            Term::Infix(left, operator @ ("AND" | "OR"), right) => {
                // With false, unknown and true in that order, AND is the lesser and OR the greater.
                let rank = |term| self.truth(term).map_or(1, |truth| 2 * usize::from(truth));
                let pick = if *operator == "AND" { usize::min } else { usize::max };
                [Bool(false), Null, Bool(true)][pick(rank(left), rank(right))].clone()
            }
            Term::Infix(left, operator, right) => {
                self.apply(self.value(left), operator, self.value(right))
            }
            Term::Between { value, negated: false, low, high } => {
                self.value(&infix(&infix(value, ">=", low), "AND", &infix(value, "<=", high)))
            }
            Term::Between { value, negated: true, low, high } => {
                self.value(&infix(&infix(value, "<", low), "OR", &infix(value, ">", high)))
            }
            Term::In { name, negated, list } => {
                let equals =
                    |item: &&str| infix(&Term::Name(name), "=", &Term::Literal((*item).into()));
                let any = list.iter().map(equals).reduce(|left, right| infix(&left, "OR", &right));
                not_if(negated, self.truth(&any.unwrap()))
            }
            Term::Like { name, negated, pattern } => {
                let characters = |text: &str| text.chars().collect::<Vec<_>>();
                let fits = |text| like(&characters(pattern), &characters(text));
                let value = self.value(&Term::Name(name));
                not_if(negated, (value != Null).then(|| value.as_str().is_some_and(fits)))
            }
            Term::IsNull { name, negated } => {
                Bool((self.value(&Term::Name(name)) == Null) != *negated)
            }
        }
    }

    fn apply(&self, left: Value, operator: &str, right: Value) -> Value {
        if left == Null || right == Null {
            return Null;
        }
        if let (Some(text), "+") = (left.as_str(), operator) {
            return spell(&right).map_or(Null, |more| format!("{text}{more}").into());
        }
        let (left, right) = (self.converted(&left, &right), self.converted(&right, &left));
        if "+-*/%".contains(operator) {
            return calculate(&left, operator, &right);
        }
        Bool(match (&left, &right) {
            (Bool(_), Bool(_)) | (Value::String(_), Value::String(_)) => {
                operator == if left == right { "=" } else { "<>" }
            }
            _ => match promote(&left, &right) {
                (Int(left), Int(right)) => compare(left, operator, right),
                (Long(left), Long(right)) => compare(left, operator, right),
                (Float(left), Float(right)) => compare(left, operator, right),
                (Double(left), Double(right)) => compare(left, operator, right),
                _ => false,
            },
        })
    }

    fn converted(&self, value: &Value, other: &Value) -> Value {
        let Some(text) = value.as_str().filter(|_| self.convert) else { return value.clone() };
        let read = match other {
            Bool(_) => Some(Bool(text.to_lowercase() == "true")),
            _ if text.contains("NaN") || text.contains("Infinity") => None,
            Float(_) => text.parse().ok().map(Float),
            Int(_) | Long(_) | Double(_) => {
                text.parse().map(Long).or(text.parse().map(Double)).ok()
            }
            _ => None,
        };
        read.unwrap_or(value.clone())
    }
}

/// Widens the narrower of two numbers to the type of the other.
fn promote(left: &Value, right: &Value) -> (Value, Value) {
    let widen = |value: &Value, other: &Value| match (value, other) {
        (&Int(number), Long(_)) => Long(number.into()),
        (&Int(number), Float(_)) => Float(number as f32),
        (&Int(number), Double(_)) => Double(number.into()),
        (&Long(number), Float(_)) => Float(number as f32),
        (&Long(number), Double(_)) => Double(number as f64),
        (&Float(number), Double(_)) => Double(number.into()),
        _ => value.clone(),
    };
    (widen(left, right), widen(right, left))
}

fn compare<T: PartialOrd>(left: T, operator: &str, right: T) -> bool {
    match operator {
        "=" => left == right,
        "<>" => left != right,
        "<" => left < right,
        "<=" => left <= right,
        ">" => left > right,
        _ => left >= right,
    }
}

fn calculate(left: &Value, operator: &str, right: &Value) -> Value {
    macro_rules! work {
        ($left:expr, $right:expr) => {
            match operator {
                "+" => $left + $right,
                "-" => $left - $right,
                "*" => $left * $right,
                "/" => $left / $right,
                _ => $left % $right,
            }
        };
    }
    match promote(left, right) {
        (_, Int(0) | Long(0)) if "/%".contains(operator) => Null,
        (Int(left), Int(right)) => Int(work!(i128::from(left), i128::from(right)) as i32),
        (Long(left), Long(right)) => Long(work!(i128::from(left), i128::from(right)) as i64),
        (Float(left), Float(right)) => Float(work!(left, right)),
        (Double(left), Double(right)) => Double(work!(left, right)),
        _ => Null,
    }
}

/// Java's `toString`.
fn spell(value: &Value) -> Option<String> {
    let floating = |number: f64, plain: String, scientific: String| match scientific.split_once('E')
    {
        Some((digits, power)) if number != 0.0 && !(1e-3..1e7).contains(&number.abs()) => {
            format!("{digits}{}E{power}", if digits.contains('.') { "" } else { ".0" })
        }
        _ => plain.replace("inf", "Infinity"),
    };
    Some(match value {
        Value::String(text) => text.to_string(),
        Bool(flag) => flag.to_string(),
        Float(number) => floating((*number).into(), format!("{number:?}"), format!("{number:E}")),
        Double(number) => floating(*number, format!("{number:?}"), format!("{number:E}")),
        _ => value.as_i64()?.to_string(),
    })
}

fn like(pattern: &[char], text: &[char]) -> bool {
    match pattern {
        [] => text.is_empty(),
        ['%', rest @ ..] => (0..=text.len()).any(|skipped| like(rest, &text[skipped..])),
        ['_', rest @ ..] => !text.is_empty() && like(rest, &text[1..]),
        ['!', wanted @ ('%' | '_' | '!'), rest @ ..] | [wanted, rest @ ..] => {
            text.first() == Some(wanted) && like(rest, &text[1..])
        }
    }
}

impl Term {
    fn precedence(&self) -> u8 {
        match self {
            Self::Infix(_, "OR", _) => 0,
            Self::Infix(_, "AND", _) => 1,
            Self::Prefix("NOT", _) => 2,
            Self::Infix(_, "+" | "-", _) => 4,
            Self::Infix(_, "*" | "/" | "%", _) => 5,
            Self::Literal(_) | Self::Name(_) | Self::Prefix(..) => 6,
            _ => 3,
        }
    }

    /// In brackets only if it binds more loosely than this, so that precedence is put to the test.
    fn within(&self, precedence: u8) -> String {
        if self.precedence() < precedence { format!("({self})") } else { self.to_string() }
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let not = |negated: &bool| if *negated { "NOT " } else { "" };
        let quoted = |text: &str| format!("'{}'", text.replace('\'', "''"));
        let own = self.precedence();
        match self {
            Self::Literal(Value::String(text)) => f.write_str(&quoted(text)),
            Self::Literal(Long(number)) => write!(f, "{number}L"),
            Self::Literal(Float(number)) => write!(f, "{number:?}f"),
            Self::Literal(value) => f.write_str(&spell(value).unwrap()),
            Self::Name(name) => f.write_str(name),
            Self::Prefix(operator, term) => write!(f, "{operator} {}", term.within(own)),
            Self::Infix(left, operator, right) => {
                // SQL does not chain comparisons.
                let left = left.within(own + u8::from(own == 3));
                write!(f, "{left} {operator} {}", right.within(own + 1))
            }
            Self::Between { value, negated, low, high } => {
                let [value, low, high] = [value, low, high].map(|term| term.within(own + 1));
                write!(f, "{value} {}BETWEEN {low} AND {high}", not(negated))
            }
            Self::In { name, negated, list } => {
                let list: Vec<_> = list.iter().map(|item| quoted(item)).collect();
                write!(f, "{name} {}IN ({})", not(negated), list.join(", "))
            }
            Self::Like { name, negated, pattern } => {
                write!(f, "{name} {}LIKE {} ESCAPE '!'", not(negated), quoted(pattern))
            }
            Self::IsNull { name, negated } => write!(f, "{name} IS {}NULL", not(negated)),
        }
    }
}
