//! Equality with literals as a hash lookup, for IN lists, OR chains and the index alike.

use foldhash::HashSet;

use super::{
    operand::{Number, Operand, Rules, read_bool},
    syntax::Comparison,
};
use crate::message::{Text, Value};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Key {
    Text(Text),
    Bool(bool),
    Integer(i64),
    /// The number's bits.
    Double(u64),
}

impl Key {
    /// `None` for a float, to which some of the values that it meets are rounded.
    pub fn of(literal: &Value) -> Option<Self> {
        match *literal {
            Value::String(ref text) => Some(Self::Text(text.clone())),
            Value::Bool(flag) => Some(Self::Bool(flag)),
            Value::Double(number) => Some(Self::double(number)),
            _ => literal.as_i64().map(Self::Integer),
        }
    }

    /// The two zeros are equal, so they share a key.
    fn double(number: f64) -> Self {
        Self::Double(if number == 0.0 { 0 } else { number.to_bits() })
    }

    pub fn kind(&self) -> KeyKind {
        match self {
            Self::Text(_) => KeyKind::Text,
            Self::Bool(_) => KeyKind::Bool,
            Self::Integer(_) => KeyKind::Integer,
            Self::Double(_) => KeyKind::Double,
        }
    }

    fn operand(&self) -> Operand<'_> {
        match *self {
            Self::Text(ref text) => Operand::Text((&**text).into()),
            Self::Bool(flag) => Operand::Bool(flag),
            Self::Integer(number) => Operand::Number(Number::Long(number)),
            Self::Double(bits) => Operand::Number(Number::Double(f64::from_bits(bits))),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum KeyKind {
    Text,
    Bool,
    Integer,
    Double,
    /// This many bytes from the start of a string.
    Prefix(usize),
    /// Which band a number is in, where each is two to this power wide.
    Band(i32),
}

pub fn band_of(number: f64, scale: i32) -> i64 {
    (number / 2_f64.powi(scale)).floor() as i64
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
        match (self, value) {
            (Self::Text, Value::String(text)) => return Probe::Only(Key::Text(text.clone())),
            (Self::Prefix(length), Value::String(text)) if let Some(start) = text.get(..length) => {
                return Probe::Only(Key::Text(text.slice_ref(start)));
            }
            (Self::Prefix(_), _) => return Probe::None,
            _ => {}
        }
        match (self, Operand::of(value)) {
            (Self::Bool, Some(Operand::Bool(flag))) => Probe::Only(Key::Bool(flag)),
            (Self::Integer | Self::Double | Self::Band(_), Some(Operand::Number(number))) => {
                self.number(number)
            }
            _ if !convert => Probe::None,
            // `5`, `+5` and `05` all spell the same number.
            (Self::Text, Some(Operand::Bool(_) | Operand::Number(_))) => Probe::Any,
            (Self::Bool, Some(Operand::Text(text))) => Probe::Only(Key::Bool(read_bool(&text))),
            (_, Some(Operand::Text(text))) => {
                Number::read(&text).map_or(Probe::None, |number| self.number(number))
            }
            _ => Probe::None,
        }
    }

    fn number(self, number: Number) -> Probe {
        let digits = match number {
            _ if let Self::Band(scale) = self => {
                return Probe::Only(Key::Integer(band_of(number.to_double(), scale)));
            }
            _ if self == Self::Double => return Probe::Only(Key::double(number.to_double())),
            Number::Int(number) => return Probe::Only(Key::Integer(number.into())),
            Number::Long(number) => return Probe::Only(Key::Integer(number)),
            Number::Float(_) => f32::MANTISSA_DIGITS,
            Number::Double(_) => f64::MANTISSA_DIGITS,
        };
        match number.to_double() {
            // Past its digits, promotion rounds many integers to the same floating-point number.
            large if large.abs() >= (1_u64 << digits) as f64 => Probe::Any,
            whole if whole.fract() == 0.0 => Probe::Only(Key::Integer(whole as i64)),
            _ => Probe::None,
        }
    }
}

/// The condition that a field equals one of some keys, all of one kind.
#[derive(Clone, Debug)]
pub struct Membership {
    pub slot: usize,
    pub kind: KeyKind,
    pub keys: HashSet<Key>,
}

impl Membership {
    pub fn holds(&self, value: &Value, rules: &Rules) -> Option<bool> {
        let operand = Operand::of(value)?;
        let length = value.as_str().map_or(0, str::len);
        match self.kind {
            KeyKind::Text => rules.budget.scan(length)?,
            _ if rules.convert => rules.budget.work(length)?,
            _ => {}
        }
        let equals = |key: &Key| {
            rules.budget.work(4)?;
            rules.compare(&operand, Comparison::Equal, &key.operand())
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
