//! Says why a selector does not match a message.

use super::{
    CONVERT_PREFIX, Selector,
    headers::{Field, HEADERS},
    lexer::{Lexer, Token},
};
use crate::message::{Message, Value};

#[derive(Debug, PartialEq)]
pub struct Mismatch<'text> {
    /// The first of the clauses joined by AND that is not true.
    pub clause: &'text str,
    /// What the message has for each name in it.
    pub values: Vec<(String, Value)>,
}

/// `None` if it matches, or is no selector.
pub fn mismatch<'text>(
    text: &'text str,
    message: &Message,
    redeliveries: u32,
) -> Option<Mismatch<'text>> {
    let prefix = if text.starts_with(CONVERT_PREFIX) { CONVERT_PREFIX } else { "" };
    clauses(&text[prefix.len()..]).into_iter().find_map(|clause| {
        let selector = Selector::parse(&format!("{prefix}{clause}")).ok()??;
        let value = |field: &Field| (name(field), field.read(message, redeliveries));
        let values = || selector.program.fields.iter().map(value).collect();
        (!selector.matches(message, redeliveries)).then(|| Mismatch { clause, values: values() })
    })
}

fn clauses(text: &str) -> Vec<&str> {
    let (mut clauses, mut start, mut depth, mut betweens) = (Vec::new(), 0, 0, 0);
    for (from, token, to) in Lexer::new(text, 0).map_while(Result::ok) {
        match token {
            Token::Open => depth += 1,
            Token::Close => depth -= 1,
            _ if depth > 0 => {}
            Token::Or => return vec![text.trim()],
            Token::Between => betweens += 1,
            Token::And if betweens > 0 => betweens -= 1,
            Token::And => {
                clauses.push(text[start..from].trim());
                start = to;
            }
            _ => {}
        }
    }
    clauses.push(text[start..].trim());
    clauses
}

fn name(field: &Field) -> String {
    match field {
        Field::Property(name) => name.to_string(),
        _ => HEADERS.iter().filter(|(_, it)| it == field).map(|(name, _)| *name).take(1).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::{Destination, MessageId, Properties};

    #[test]
    fn it_finds_the_clause_that_fails_and_what_the_message_has() {
        let properties = Properties::new(&[("n".into(), 5.into()), ("s".into(), "7".into())]);
        let message = Message::new(MessageId::default(), Destination::queue("q"));
        let message = Message { properties, ..message };
        let cases = [
            ("n BETWEEN 1 AND 9 AND s = 'a AND b' AND n = 6", "s = 'a AND b'", "s", "7".into()),
            ("n = 5 and (x = 1 OR x = 2)", "(x = 1 OR x = 2)", "x", Value::Null),
            ("n = 5 AND n = 6 OR n = 7", "n = 5 AND n = 6 OR n = 7", "n", 5.into()),
            (
                "convert_string_expressions:s = 7 AND JMSType = 't'",
                "JMSType = 't'",
                "JMSType",
                Value::Null,
            ),
        ];
        for (text, clause, name, value) in cases {
            let values = vec![(name.into(), value)];
            assert_eq!(mismatch(text, &message, 0), Some(Mismatch { clause, values }));
        }
        assert_eq!(mismatch("n = 5 AND s = '7'", &message, 0), None);
    }
}
