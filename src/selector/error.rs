//! Says where a selector is wrong and what was expected there.

use std::fmt;

use lalrpop_util::ParseError;

use super::{lexer::Token, limits::MAX_DEPTH};

/// Why a text is not a selector.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid selector at {position}: {problem}")]
pub struct SelectorError {
    position: Position,
    problem: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Position {
    /// Left out if the text has only one.
    line: Option<usize>,
    column: usize,
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}, ")?;
        }
        write!(f, "column {}", self.column)
    }
}

/// A problem at a byte offset.
#[derive(Debug)]
pub struct Fault {
    at: usize,
    problem: String,
}

impl Fault {
    pub fn new(at: usize, problem: impl Into<String>) -> Self {
        Self { at, problem: problem.into() }
    }

    pub fn too_deep(at: usize) -> Self {
        Self::new(at, format!("nested more than {MAX_DEPTH} levels deep"))
    }

    pub fn from_parser(error: ParseError<usize, Token, Self>, text: &str) -> Self {
        let (at, expected, found) = match error {
            ParseError::User { error } => return error,
            ParseError::InvalidToken { location } => return Self::new(location, "unreadable text"),
            ParseError::UnrecognizedEof { location, expected } => {
                (location, describe(&expected), "the end".into())
            }
            ParseError::UnrecognizedToken { token: (start, _, end), expected } => {
                (start, describe(&expected), quote(&text[start..end]))
            }
            ParseError::ExtraToken { token: (start, _, end) } => {
                (start, describe(&[]), quote(&text[start..end]))
            }
        };
        Self::new(at, format!("expected {expected}, found {found}"))
    }

    pub fn locate(self, text: &str) -> SelectorError {
        let before = super::without_prefix(&text[..self.at]);
        let breaks = before.matches(['\n', '\r']).count() - before.matches("\r\n").count();
        let line = text.trim_end().contains(['\n', '\r']).then_some(breaks + 1);
        let column = 1 + before.chars().rev().take_while(|c| !matches!(c, '\n' | '\r')).count();
        SelectorError { position: Position { line, column }, problem: self.problem }
    }
}

/// The start of a client's text, safe to put in a log.
pub fn quote(text: &str) -> String {
    const SHOWN: usize = 24;
    let mut characters = text.chars();
    let mut shown = String::new();
    for character in characters.by_ref().take(SHOWN) {
        match character {
            '\'' | '"' | '\\' => shown.push(character),
            _ => shown.extend(character.escape_debug()),
        }
    }
    format!("`{shown}{}`", if characters.next().is_some() { "..." } else { "" })
}

/// Sums up the grammar's terminals, which can be twenty, in a few words.
fn describe(expected: &[String]) -> String {
    const OPERATORS: &str = "= <> < <= > >= + - * / % ( NOT OR BETWEEN IN LIKE IS";
    let mut terminals: Vec<_> = expected.iter().map(|name| name.trim_matches('"')).collect();
    if terminals.contains(&"number") {
        return "a name or a value".into();
    }
    let mut words = Vec::new();
    // By the time it stops, the parser may have dropped the tighter operators from its list.
    if terminals.contains(&"OR") || terminals.contains(&"+") {
        // Without OR beside it, AND is the second half of a BETWEEN.
        let between = !terminals.contains(&"OR");
        terminals.retain(|&name| match name {
            "AND" => between,
            _ => !OPERATORS.split(' ').any(|operator| operator == name),
        });
        words.push("an operator".to_owned());
    }
    words.extend(terminals.into_iter().map(|name| match name {
        "string" => "a string in single quotes".into(),
        _ if name.starts_with(char::is_alphabetic) => name.into(),
        _ => quote(name),
    }));
    match words.split_last() {
        None => "the end".into(),
        Some((only, [])) => only.clone(),
        Some((last, others)) => format!("{} or {last}", others.join(", ")),
    }
}
