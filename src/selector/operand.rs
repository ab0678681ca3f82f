//! Values while a selector is worked out, with Java's rules for comparing and calculating.

use std::{borrow::Cow, cmp::Ordering, fmt};

use super::{
    limits::Budget,
    syntax::{Arithmetic, Comparison},
};
use crate::message::Value;

/// Never NULL: that, like any unknown, is the `None` of an `Option<Operand>`.
#[derive(Clone)]
pub enum Operand<'a> {
    Bool(bool),
    Number(Number),
    Text(Cow<'a, str>),
    /// What SPLIT and MAKELIST give.
    List(Vec<Operand<'a>>),
    /// A property of a type that JMS does not have. It equals nothing.
    Other(&'a Value),
}

impl<'a> Operand<'a> {
    pub fn of(value: &'a Value) -> Option<Self> {
        Some(match *value {
            Value::Null => return None,
            Value::Bool(flag) => Self::Bool(flag),
            Value::Byte(number) => Self::Number(Number::Int(number.into())),
            Value::Short(number) => Self::Number(Number::Int(number.into())),
            Value::Int(number) => Self::Number(Number::Int(number)),
            Value::Long(number) => Self::Number(Number::Long(number)),
            Value::Float(number) => Self::Number(Number::Float(number)),
            Value::Double(number) => Self::Number(Number::Double(number)),
            Value::String(ref text) => Self::Text(Cow::Borrowed(text)),
            Value::Char(_) | Value::Bytes(_) | Value::List(_) | Value::Map(_) => Self::Other(value),
        })
    }

    /// As Java would print it.
    pub fn into_text(self) -> Option<Cow<'a, str>> {
        match self {
            Self::Text(text) => Some(text),
            Self::Bool(flag) => Some(flag.to_string().into()),
            Self::Number(number) => Some(number.to_string().into()),
            Self::List(_) | Self::Other(_) => None,
        }
    }

    fn text_len(&self) -> usize {
        if let Self::Text(text) = self { text.len() } else { 0 }
    }
}

/// The operators, as they are for one selector and one message.
pub struct Rules {
    /// Whether a string takes the type of the number or boolean that it meets.
    pub convert: bool,
    pub budget: Budget,
}

impl Rules {
    /// False for unlike types, whatever the comparison.
    pub fn compare(&self, left: &Operand, comparison: Comparison, right: &Operand) -> Option<bool> {
        use Operand::{Bool, Text};
        self.budget.scan(left.text_len().max(right.text_len()))?;
        let equal = match (left, right) {
            (Text(left), Text(right)) => left == right,
            (Bool(left), Bool(right)) => left == right,
            (Text(text), Bool(flag)) | (Bool(flag), Text(text)) if self.convert => {
                read_bool(text) == *flag
            }
            _ => {
                let numbers = self.numbers(left, right);
                return Some(numbers.is_some_and(|(left, right)| left.is(comparison, right)));
            }
        };
        Some(!comparison.is_order() && equal == (comparison == Comparison::Equal))
    }

    pub fn calculate<'a>(
        &self,
        left: Operand<'a>,
        operator: Arithmetic,
        right: Operand<'a>,
    ) -> Option<Operand<'a>> {
        match left {
            Operand::Text(text) if operator == Arithmetic::Add => {
                if let Cow::Borrowed(text) = text {
                    self.budget.allocate(text.len())?;
                }
                let mut text = text.into_owned();
                self.budget.append(&mut text, &right.into_text()?)?;
                Some(Operand::Text(text.into()))
            }
            _ => {
                let (left, right) = self.numbers(&left, &right)?;
                left.calculate(operator, right).map(Operand::Number)
            }
        }
    }

    fn numbers(&self, left: &Operand, right: &Operand) -> Option<(Number, Number)> {
        let read = |text: &str, like: Number| {
            self.budget.work(text.len())?;
            let number = Number::read(text)?;
            // '0.1' is to equal the float 0.1, which the double 0.1 does not.
            Some(if let Number::Float(_) = like {
                Number::Float(number.to_float())
            } else {
                number
            })
        };
        match (left, right) {
            (Operand::Number(left), Operand::Number(right)) => Some((*left, *right)),
            _ if !self.convert => None,
            (Operand::Text(text), Operand::Number(right)) => Some((read(text, *right)?, *right)),
            (Operand::Number(left), Operand::Text(text)) => Some((*left, read(text, *left)?)),
            _ => None,
        }
    }
}

/// Java's `Boolean.valueOf`.
pub fn read_bool(text: &str) -> bool {
    text.eq_ignore_ascii_case("true")
}

#[derive(Clone, Copy)]
pub enum Number {
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
}

/// Two numbers after Java's binary numeric promotion.
enum Promoted {
    Int(i32, i32),
    Long(i64, i64),
    Float(f32, f32),
    Double(f64, f64),
}

macro_rules! cast {
    ($number:expr, $target:ty) => {
        match $number {
            Number::Int(number) => number as $target,
            Number::Long(number) => number as $target,
            Number::Float(number) => number as $target,
            Number::Double(number) => number as $target,
        }
    };
}

impl Number {
    pub fn negated(self) -> Self {
        match self {
            Self::Int(number) => Self::Int(number.wrapping_neg()),
            Self::Long(number) => Self::Long(number.wrapping_neg()),
            Self::Float(number) => Self::Float(-number),
            Self::Double(number) => Self::Double(-number),
        }
    }

    fn to_float(self) -> f32 {
        cast!(self, f32)
    }

    pub fn to_double(self) -> f64 {
        cast!(self, f64)
    }

    /// A long if the text spells one, or else a double. `inf` and `nan` are words, not numbers.
    pub fn read(text: &str) -> Option<Self> {
        let double = || text.parse().ok().filter(|number: &f64| number.is_finite());
        text.parse().ok().map(Self::Long).or_else(|| double().map(Self::Double))
    }

    fn promote(self, other: Self) -> Promoted {
        match (self, other) {
            (Self::Int(left), Self::Int(right)) => Promoted::Int(left, right),
            (Self::Double(_), _) | (_, Self::Double(_)) => {
                Promoted::Double(self.to_double(), other.to_double())
            }
            (Self::Float(_), _) | (_, Self::Float(_)) => {
                Promoted::Float(self.to_float(), other.to_float())
            }
            _ => Promoted::Long(cast!(self, i64), cast!(other, i64)),
        }
    }

    fn is(self, comparison: Comparison, other: Self) -> bool {
        let order = match self.promote(other) {
            Promoted::Int(left, right) => left.partial_cmp(&right),
            Promoted::Long(left, right) => left.partial_cmp(&right),
            Promoted::Float(left, right) => left.partial_cmp(&right),
            Promoted::Double(left, right) => left.partial_cmp(&right),
        };
        match comparison {
            Comparison::Equal => order.is_some_and(Ordering::is_eq),
            Comparison::Unequal => order.is_none_or(Ordering::is_ne),
            Comparison::Less => order.is_some_and(Ordering::is_lt),
            Comparison::AtMost => order.is_some_and(Ordering::is_le),
            Comparison::Greater => order.is_some_and(Ordering::is_gt),
            Comparison::AtLeast => order.is_some_and(Ordering::is_ge),
        }
    }

    /// `None` where Java would throw: an integer divided by zero.
    fn calculate(self, operator: Arithmetic, other: Self) -> Option<Self> {
        use std::num::Wrapping;
        macro_rules! apply {
            ($left:expr, $right:expr) => {
                match operator {
                    Arithmetic::Add => $left + $right,
                    Arithmetic::Subtract => $left - $right,
                    Arithmetic::Multiply => $left * $right,
                    Arithmetic::Divide => $left / $right,
                    Arithmetic::Remainder => $left % $right,
                }
            };
        }
        let divides = matches!(operator, Arithmetic::Divide | Arithmetic::Remainder);
        Some(match self.promote(other) {
            Promoted::Int(_, 0) | Promoted::Long(_, 0) if divides => return None,
            Promoted::Int(left, right) => Self::Int(apply!(Wrapping(left), Wrapping(right)).0),
            Promoted::Long(left, right) => Self::Long(apply!(Wrapping(left), Wrapping(right)).0),
            Promoted::Float(left, right) => Self::Float(apply!(left, right)),
            Promoted::Double(left, right) => Self::Double(apply!(left, right)),
        })
    }
}

/// Java's `toString`.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = self.to_double().abs();
        let plain = size == 0.0 || (1e-3..1e7).contains(&size) || !size.is_finite();
        let scientific = match self {
            Self::Int(number) => return write!(f, "{number}"),
            Self::Long(number) => return write!(f, "{number}"),
            _ if size.is_infinite() => {
                return f.write_str(if self.to_double() < 0.0 { "-Infinity" } else { "Infinity" });
            }
            Self::Float(number) if plain => return write!(f, "{number:?}"),
            Self::Double(number) if plain => return write!(f, "{number:?}"),
            Self::Float(number) => format!("{number:E}"),
            Self::Double(number) => format!("{number:E}"),
        };
        f.write_str(&if scientific.contains('.') {
            scientific
        } else {
            scientific.replace('E', ".0E")
        })
    }
}
