//! LIKE. Each stretch between two `%` takes the first place that fits and is never tried again.

use super::limits::Budget;

// Bytes that UTF-8 never holds, so a compiled pattern is no longer than its text.
const ONE: u8 = 0xFE;
const ANY: u8 = 0xFF;

#[derive(Debug)]
pub struct Like(Box<[u8]>);

impl Like {
    pub fn new(pattern: &str, escape: Option<char>) -> Self {
        let mut compiled = Vec::with_capacity(pattern.len());
        let mut characters = pattern.chars().peekable();
        while let Some(character) = characters.next() {
            let escapes = Some(character) == escape;
            let escaped =
                characters.next_if(|&next| escapes && [character, '_', '%'].contains(&next));
            match (escaped, character) {
                (None, '_') => compiled.push(ONE),
                (None, '%') => compiled.push(ANY),
                _ => compiled.extend(escaped.unwrap_or(character).encode_utf8(&mut [0; 4]).bytes()),
            }
        }
        compiled.dedup_by(|next, last| *next == ANY && *last == ANY);
        Self(compiled.into())
    }

    /// The plain text that the pattern starts with.
    pub fn prefix(&self) -> &str {
        self.0.utf8_chunks().next().map_or("", |chunk| chunk.valid())
    }

    pub fn matches(&self, text: &str, budget: &Budget) -> Option<bool> {
        budget.work(self.0.len())?;
        let found = self.fit(text, budget).is_some();
        (!budget.is_spent()).then_some(found)
    }

    fn fit(&self, text: &str, budget: &Budget) -> Option<()> {
        let mut stretches = self.0.split(|&byte| byte == ANY);
        let rest = strip(stretches.next()?, text)?;
        let Some(last) = stretches.next_back() else { return rest.is_empty().then_some(()) };
        let rest = stretches.try_fold(rest, |rest, stretch| pass(stretch, rest, budget))?;
        let is_continuation = |byte: u8| byte & 0xC0 == 0x80;
        let characters = last.iter().filter(|&&byte| !is_continuation(byte)).count();
        let start =
            rest.char_indices().rev().take(characters).last().map_or(rest.len(), |(at, _)| at);
        strip(last, &rest[start..]).map(drop)
    }
}

/// What is left of a text that starts with this stretch.
fn strip<'a>(stretch: &[u8], text: &'a str) -> Option<&'a str> {
    let mut at = 0;
    for &wanted in stretch {
        at += match wanted {
            ONE => text.get(at..)?.chars().next()?.len_utf8(),
            _ if text.as_bytes().get(at) == Some(&wanted) => 1,
            _ => return None,
        };
    }
    text.get(at..)
}

/// What is left of a text after the first place where this stretch fits.
fn pass<'a>(stretch: &[u8], text: &'a str, budget: &Budget) -> Option<&'a str> {
    if let Ok(plain) = str::from_utf8(stretch) {
        let end = text.find(plain).map(|start| start + plain.len());
        budget.work(end.unwrap_or(text.len()) / 4)?;
        return Some(&text[end?..]);
    }
    for (start, _) in text.char_indices() {
        budget.work(stretch.len())?;
        if let Some(rest) = strip(stretch, &text[start..]) {
            return Some(rest);
        }
    }
    None
}
