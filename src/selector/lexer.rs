//! Cuts a selector's text into tokens.

use super::{
    error::{Fault, quote},
    limits::MAX_DEPTH,
    syntax::Quoted,
};
use crate::message::Value;

#[derive(Clone, Debug)]
pub enum Token<'text> {
    Name(&'text str),
    String(Quoted<'text>),
    Number(Value),
    True,
    False,
    Null,
    Not,
    And,
    Or,
    Between,
    In,
    Like,
    Escape,
    Is,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Plus,
    Minus,
    Star,
    Slash,
    Percent,
    Comma,
    Open,
    Close,
}

const KEYWORDS: &[(&str, Token)] = &[
    ("AND", Token::And),
    ("OR", Token::Or),
    ("NOT", Token::Not),
    ("TRUE", Token::True),
    ("FALSE", Token::False),
    ("NULL", Token::Null),
    ("BETWEEN", Token::Between),
    ("IN", Token::In),
    ("LIKE", Token::Like),
    ("ESCAPE", Token::Escape),
    ("IS", Token::Is),
];

/// Each comes before any that it starts with.
const SYMBOLS: &[(&str, Token)] = &[
    ("=", Token::Equal),
    (",", Token::Comma),
    ("(", Token::Open),
    (")", Token::Close),
    ("<>", Token::Unequal),
    ("<=", Token::AtMost),
    ("<", Token::Less),
    (">=", Token::AtLeast),
    (">", Token::Greater),
    ("+", Token::Plus),
    ("-", Token::Minus),
    ("*", Token::Star),
    ("/", Token::Slash),
    ("%", Token::Percent),
];

pub struct Lexer<'text> {
    text: &'text str,
    at: usize,
    /// No `--` past this opens a comment: as in ActiveMQ, `5--3` is 8 unless a line break follows.
    last_line_break: usize,
    after_value: bool,
    /// These two are bounded here because the parser would pile them all up before it saw a tree.
    open_brackets: usize,
    prefixes_in_a_row: usize,
}

impl<'text> Lexer<'text> {
    pub fn new(text: &'text str, at: usize) -> Self {
        let last_line_break = text.rfind(['\n', '\r']).unwrap_or(0);
        Self {
            text,
            at,
            last_line_break,
            after_value: false,
            open_brackets: 0,
            prefixes_in_a_row: 0,
        }
    }

    fn rest(&self) -> &'text str {
        &self.text[self.at..]
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'text str {
        let rest = self.rest();
        let length = rest.find(|character| !wanted(character)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    fn take(&mut self, prefix: &str) -> bool {
        let found = self.rest().starts_with(prefix);
        self.at += if found { prefix.len() } else { 0 };
        found
    }

    fn skip_blanks(&mut self) -> Result<(), Fault> {
        loop {
            self.take_while(|character| character.is_ascii_whitespace());
            let start = self.at;
            if self.take("/*") {
                let unclosed = || Fault::new(start, "expected `*/` to close this comment");
                self.at += self.rest().find("*/").ok_or_else(unclosed)? + 2;
            } else if start < self.last_line_break && self.take("--") {
                self.take_while(|character| !matches!(character, '\n' | '\r'));
            } else {
                return Ok(());
            }
        }
    }

    fn spanned(&mut self) -> Result<Option<(usize, Token<'text>, usize)>, Fault> {
        self.skip_blanks()?;
        let start = self.at;
        let token = match self.rest().chars().next() {
            None => return Ok(None),
            Some('\'') => self.string()?,
            Some(first) if starts_name(first) => self.word()?,
            Some(_) if self.at_number() => self.number()?,
            Some(first) => self.symbol(first)?,
        };
        self.track(&token);
        if self.open_brackets.max(self.prefixes_in_a_row) > MAX_DEPTH {
            return Err(Fault::too_deep(start));
        }
        Ok(Some((start, token, self.at)))
    }

    fn track(&mut self, token: &Token) {
        use Token::*;
        match token {
            Open => self.open_brackets += 1,
            Close => self.open_brackets = self.open_brackets.saturating_sub(1),
            _ => {}
        }
        let prefix = !self.after_value && matches!(token, Not | Plus | Minus);
        self.prefixes_in_a_row = if prefix { self.prefixes_in_a_row + 1 } else { 0 };
        self.after_value =
            matches!(token, Name(_) | String(_) | Number(_) | True | False | Null | Close);
    }

    fn string(&mut self) -> Result<Token<'text>, Fault> {
        let start = self.at;
        while self.take("'") {
            self.take_while(|character| character != '\'');
            if !self.take("'") {
                return Err(Fault::new(start, "expected `'` to close this string"));
            }
        }
        Ok(Token::String(Quoted(&self.text[start + 1..self.at - 1])))
    }

    fn word(&mut self) -> Result<Token<'text>, Fault> {
        let start = self.at;
        let word = self.take_while(continues_name);
        // JMS does not reserve these, so a property may still be called `xpath`.
        if let Some(name) = ["XPATH", "XQUERY"].iter().find(|name| name.eq_ignore_ascii_case(word))
            && self.rest().trim_start().starts_with(['\'', '('])
        {
            return Err(Fault::new(start, format!("{name} is not supported")));
        }
        let keyword = KEYWORDS.iter().find(|(keyword, _)| keyword.eq_ignore_ascii_case(word));
        Ok(keyword.map_or(Token::Name(word), |(_, token)| token.clone()))
    }

    /// A sign is part of its number, since the lowest long has no positive twin.
    fn at_number(&self) -> bool {
        let rest = self.rest();
        let rest = rest.strip_prefix('-').filter(|_| !self.after_value).unwrap_or(rest);
        rest.strip_prefix('.').unwrap_or(rest).starts_with(|first: char| first.is_ascii_digit())
    }

    fn number(&mut self) -> Result<Token<'text>, Fault> {
        let start = self.at;
        let digits = |lexer: &mut Self| lexer.take_while(|character| character.is_ascii_digit());
        let negative = self.take("-");
        let value = if self.take("0x") || self.take("0X") {
            let digits = self.take_while(|character| character.is_ascii_hexdigit());
            self.integer(digits, 16, negative)
        } else {
            let whole = digits(self);
            let end_of_whole = self.at;
            if self.take(".") {
                digits(self);
            }
            if self.take("e") || self.take("E") {
                let _signed = self.take("+") || self.take("-");
                digits(self);
            }
            let spelled = &self.text[start..self.at];
            if self.take("f") || self.take("F") {
                spelled.parse().ok().filter(|number: &f32| number.is_finite()).map(Value::Float)
            } else if self.take("d") || self.take("D") || self.at > end_of_whole {
                spelled.parse().ok().filter(|number: &f64| number.is_finite()).map(Value::Double)
            } else {
                self.integer(whole, if whole.starts_with('0') { 8 } else { 10 }, negative)
            }
        };
        value.map(Token::Number).ok_or_else(|| {
            let found = quote(&self.text[start..self.at]);
            Fault::new(start, format!("expected a well-formed number within range, found {found}"))
        })
    }

    fn integer(&mut self, digits: &str, radix: u32, negative: bool) -> Option<Value> {
        let long = self.take("l") || self.take("L");
        let magnitude = i128::from(u64::from_str_radix(digits, radix).ok()?);
        let number = if negative { -magnitude } else { magnitude };
        // As in Java, hex and octal may spell the sign bit.
        let number = if radix == 10 { number.try_into().ok()? } else { number as i64 };
        Some(i32::try_from(number).ok().filter(|_| !long).map_or(Value::Long(number), Value::Int))
    }

    fn symbol(&mut self, first: char) -> Result<Token<'text>, Fault> {
        if let Some((_, token)) = SYMBOLS.iter().find(|(symbol, _)| self.take(symbol)) {
            return Ok(token.clone());
        }
        let expected = match first {
            '"' => "single quotes round a string",
            '!' => "`<>` or NOT",
            '&' | '|' => "AND or OR",
            _ => "a name, a value or an operator",
        };
        let found = quote(&first.to_string());
        Err(Fault::new(self.at, format!("expected {expected}, found {found}")))
    }
}

impl<'text> Iterator for Lexer<'text> {
    type Item = Result<(usize, Token<'text>, usize), Fault>;

    fn next(&mut self) -> Option<Self::Item> {
        self.spanned().transpose()
    }
}

/// Java's identifiers: letters, `_` and currency signs.
fn starts_name(character: char) -> bool {
    character.is_alphabetic() || matches!(character, '_' | '$' | '¢'..='¥' | '₠'..='₿')
}

fn continues_name(character: char) -> bool {
    starts_name(character) || character.is_numeric()
}
