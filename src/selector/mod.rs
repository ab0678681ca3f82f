//! Message selectors: JMS's subset of SQL-92, with ActiveMQ's additions.
//!
//! Text passes through `lexer` and the generated `grammar` into a `syntax` tree, which `compile`
//! checks and turns into the nodes that `evaluate` walks. `index` spares a topic most of the walks.

mod compile;
mod error;
mod evaluate;
mod functions;
mod headers;
mod index;
mod keys;
mod lexer;
mod like;
mod limits;
mod operand;
mod pattern;
mod syntax;
#[cfg(test)]
mod tests;

lalrpop_util::lalrpop_mod!(grammar, "/selector.rs");

pub use error::SelectorError;
pub use index::SelectorIndex;

use parking_lot::Mutex;

use crate::message::Message;
use compile::Program;
use error::{Fault, quote};
use lexer::Lexer;
use limits::MAX_TEXT_BYTES;

/// Opens a selector whose strings are read as the type of whatever they meet.
const CONVERT_PREFIX: &str = "convert_string_expressions:";

/// A condition on a message's headers and properties.
#[derive(Debug)]
pub struct Selector {
    program: Program,
    /// The start of its text, until that has been logged as too costly for some message.
    unreported: Mutex<Option<String>>,
}

impl Selector {
    /// `None` for a blank text, which selects everything.
    pub fn parse(text: &str) -> Result<Option<Self>, SelectorError> {
        Self::read(text).map_err(|fault| fault.locate(text))
    }

    /// Whether the condition is true. What cannot be worked out is unknown, and so not true.
    pub fn matches(&self, message: &Message, redeliveries: u32) -> bool {
        evaluate::matches(&self.program, message, redeliveries).unwrap_or_else(|| {
            if let Some(selector) = self.unreported.lock().take() {
                tracing::warn!(
                    %selector,
                    destination = %quote(message.destination.name()),
                    "a selector passes over messages on which it costs too much; simplify it"
                );
            }
            false
        })
    }

    fn read(text: &str) -> Result<Option<Self>, Fault> {
        if text.len() > MAX_TEXT_BYTES {
            let problem = format!("the text is longer than {MAX_TEXT_BYTES} bytes");
            return Err(Fault::new(text.floor_char_boundary(MAX_TEXT_BYTES), problem));
        }
        let convert = text.starts_with(CONVERT_PREFIX);
        let start = if convert { CONVERT_PREFIX.len() } else { 0 };
        if text[start..].trim().is_empty() {
            return Ok(None);
        }
        let tree = grammar::SelectorParser::new()
            .parse(Lexer::new(text, start))
            .map_err(|error| Fault::from_parser(error, text))?;
        let program = compile::compile(tree, convert)?;
        Ok(Some(Self { program, unreported: Mutex::new(Some(quote(&text[start..]))) }))
    }
}
