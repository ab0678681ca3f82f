//! Equality with literals as a hash lookup, for IN lists, OR chains and the index alike.

use foldhash::HashSet;

use super::{
    operand::{Operand, Rules},
    syntax::Comparison,
};
use crate::message::{Text, Value};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Key {
    Text(Text),
    Integer(i64),
}

impl Key {
    pub fn of(value: &Value) -> Option<Self> {
        match value {
            Value::String(text) => Some(Self::Text(text.clone())),
            _ => value.as_i64().map(Self::Integer),
        }
    }

    pub fn kind(&self) -> KeyKind {
        match self {
            Self::Text(_) => KeyKind::Text,
            Self::Integer(_) => KeyKind::Integer,
        }
    }

    fn to_value(&self) -> Value {
        match self {
            Self::Text(text) => Value::String(text.clone()),
            Self::Integer(number) => Value::Long(*number),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum KeyKind {
    Text,
    Integer,
}

/// Which keys of one kind a value can equal.
pub enum Probe {
    None,
    Only(Key),
    /// Several, perhaps: each must be compared.
    Any,
}

impl KeyKind {
    pub fn probe(self, value: &Value, convert: bool) -> Probe {
        let only = |key: Option<Key>| key.map_or(Probe::None, Probe::Only);
        // Past its digits, promotion rounds many integers to the same floating-point number.
        let floating = |number: f64, digits: u32| {
            if number.abs() >= (1_u64 << digits) as f64 {
                return Probe::Any;
            }
            only((number.fract() == 0.0).then_some(Key::Integer(number as i64)))
        };
        match (self, value) {
            (_, Value::Null) => Probe::None,
            (Self::Text, Value::String(_)) => only(Key::of(value)),
            (Self::Text, _) if convert => Probe::Any,
            (Self::Text, _) => Probe::None,
            (Self::Integer, Value::String(_)) if !convert => Probe::None,
            (Self::Integer, &Value::Float(number)) => floating(number.into(), f32::MANTISSA_DIGITS),
            (Self::Integer, &Value::Double(number)) => floating(number, f64::MANTISSA_DIGITS),
            (Self::Integer, _) => only(value.as_i64().map(Key::Integer)),
        }
    }
}

/// The condition that a field equals one of some keys, all of one kind.
#[derive(Debug)]
pub struct Membership {
    pub slot: usize,
    pub kind: KeyKind,
    pub keys: HashSet<Key>,
}

impl Membership {
    pub fn holds(&self, value: &Value, rules: &Rules) -> Option<bool> {
        let operand = Operand::of(value)?;
        rules.budget.scan(value.as_str().map_or(0, str::len))?;
        let equals = |key: &Key| {
            rules.budget.work(4)?;
            rules.compare(&operand, Comparison::Equal, &Operand::of(&key.to_value())?)
        };
        match self.kind.probe(value, rules.convert) {
            Probe::None => Some(false),
            Probe::Only(key) => Some(self.keys.contains(&key)),
            Probe::Any => self
                .keys
                .iter()
                .map(equals)
                .find(|&equal| equal != Some(false))
                .unwrap_or(Some(false)),
        }
    }
}
