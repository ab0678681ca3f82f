//! Message selectors: JMS's subset of SQL-92, with ActiveMQ's additions.
//!
//! Text passes through `lexer` and the generated `grammar` into a `syntax` tree, which `compile`
//! checks and turns into the nodes that `evaluate` walks. `index` spares a topic most of the walks.

mod coarse;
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
#[cfg(feature = "admin")]
mod mismatch;
mod operand;
mod pattern;
mod syntax;
#[cfg(test)]
mod tests;

lalrpop_util::lalrpop_mod!(grammar, "/selector.rs");

pub use error::SelectorError;
pub use index::SelectorIndex;
pub use limits::TURN_STEPS;
#[cfg(feature = "admin")]
pub use mismatch::mismatch;

use parking_lot::Mutex;

use crate::message::Message;
use compile::{Node, Program};
use error::{Fault, quote};
use evaluate::Subject;
use headers::Field;
use keys::Key;
use lexer::Lexer;
use limits::MAX_TEXT_BYTES;
use syntax::Connective;

/// Opens a selector whose strings are read as the type of whatever they meet.
pub const CONVERT_PREFIX: &str = "convert_string_expressions:";

/// A selector as a STOMP client wrote it.
pub fn without_prefix(text: &str) -> &str {
    text.strip_prefix(CONVERT_PREFIX).unwrap_or(text)
}

const QUICK_TEXT_BYTES: usize = 4096;
/// The functions that compile a regular expression.
const SLOW_WORDS: [&str; 3] = ["REGEX", "REPLACE", "SPLIT"];
/// About the most that a byte of text becomes.
const BYTES_PER_TEXT_BYTE: usize = 32;

/// A condition on a message's headers and properties.
#[derive(Debug)]
pub struct Selector {
    program: Program,
    size: usize,
    /// The start of its text, until that has been logged as too costly for some message.
    unreported: Mutex<Option<String>>,
}

impl Selector {
    /// `None` for a blank text, which selects everything.
    pub fn parse(text: &str) -> Result<Option<Self>, SelectorError> {
        Self::read(text).map_err(|fault| fault.locate(text))
    }

    pub fn is_quick_to_parse(text: &str) -> bool {
        text.len() <= QUICK_TEXT_BYTES && {
            let text = text.to_ascii_uppercase();
            !SLOW_WORDS.iter().any(|word| text.contains(word))
        }
    }

    /// An estimate of the memory that it takes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Whether the condition is true. What cannot be worked out is unknown, and so not true.
    pub fn matches(&self, message: &Message, redeliveries: u32) -> bool {
        self.matches_counting(message, redeliveries, &mut 0)
    }

    /// Adds the work to `steps`, each of which is about one comparison of characters.
    pub fn matches_counting(
        &self,
        message: &Message,
        redeliveries: u32,
        steps: &mut usize,
    ) -> bool {
        self.holds(&Subject::new(message, redeliveries), steps)
    }

    fn holds<'a>(&'a self, subject: &Subject<'a>, steps: &mut usize) -> bool {
        let (answer, used) = evaluate::matches(&self.program, subject);
        *steps += used;
        answer.unwrap_or_else(|| {
            if let Some(selector) = self.unreported.lock().take() {
                tracing::warn!(
                    %selector,
                    destination = %quote(subject.message.destination.name()),
                    "a selector passes over messages on which it costs too much; simplify it"
                );
            }
            false
        })
    }

    /// The one correlation id that a message must have to match, if there is such.
    pub fn correlation_id(&self) -> Option<&str> {
        let Program { root, fields, .. } = &self.program;
        let terms = match root {
            Node::Connect(Connective::And, terms) => terms,
            term => std::slice::from_ref(term),
        };
        terms.iter().find_map(|term| {
            let Node::Member(member) = term else { return None };
            let Some(Key::Text(id)) = member.keys.iter().next() else { return None };
            (fields[member.slot] == Field::CorrelationId && member.keys.len() == 1).then_some(&**id)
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
        let size = text.len() * BYTES_PER_TEXT_BYTE + program.regex_bytes;
        Ok(Some(Self { program, size, unreported: Mutex::new(Some(quote(&text[start..]))) }))
    }
}
