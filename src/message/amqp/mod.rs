//! AMQP 1.0's encoding of values and messages, and what each part of such a message means in JMS.

pub mod codes;
mod content;
mod ids;
mod incoming;
mod item;
mod outgoing;
pub(super) mod properties;
mod put;
mod sections;
#[cfg(test)]
mod tests;
mod values;

pub use content::CONTENT_TYPE;
pub use incoming::{Arrival, address};
pub use item::Item;
pub use outgoing::encode;
pub use put::Put;
pub use sections::Sections;
