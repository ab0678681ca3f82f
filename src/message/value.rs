//! The values of properties, and of map and stream bodies.

use bytes::Bytes;

use super::Text;

/// A value of one of the types that JMS knows.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// Java's `null`.
    Null,
    /// A `boolean`.
    Bool(bool),
    /// A `byte`.
    Byte(i8),
    /// A `short`.
    Short(i16),
    /// An `int`.
    Int(i32),
    /// A `long`.
    Long(i64),
    /// A `float`.
    Float(f32),
    /// A `double`.
    Double(f64),
    /// A Java `char`: one UTF-16 code unit.
    Char(u16),
    /// A `String`.
    String(Text),
    /// A `byte[]`.
    Bytes(Bytes),
    /// A nested list, which ActiveMQ adds to JMS.
    List(Vec<Value>),
    /// A nested map, which ActiveMQ adds to JMS.
    Map(Vec<(Text, Value)>),
}

impl Value {
    /// The text, if this is a string.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    /// The number, if this is an integer of any width or a string that spells one, as in JMS.
    pub fn as_i64(&self) -> Option<i64> {
        match *self {
            Self::Byte(number) => Some(number.into()),
            Self::Short(number) => Some(number.into()),
            Self::Int(number) => Some(number.into()),
            Self::Long(number) => Some(number),
            Self::String(ref text) => text.parse().ok(),
            _ => None,
        }
    }
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

value_from!(
    bool => Bool, i8 => Byte, i16 => Short, i32 => Int, i64 => Long, f32 => Float, f64 => Double,
    &str => String, String => String, Text => String, Bytes => Bytes, Vec<u8> => Bytes
);
