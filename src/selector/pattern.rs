//! Regular expressions: Java's syntax on an engine that does not backtrack, at a bounded cost.

use std::iter;

use regex::{Captures, Regex, RegexBuilder};

use super::limits::{Budget, MAX_REGEX_BYTES};

const MAX_PATTERN_BYTES: usize = 8 << 10;
const MAX_NESTING: u32 = 50;
/// The engine does not tell a pattern's size, only whether it is within a limit: these are tried.
const SIZES: [usize; 5] = [2 << 10, 8 << 10, 32 << 10, 128 << 10, 512 << 10];
/// A search may spend a step on each byte of text for this many bytes of the size.
const SIZE_PER_STEP: usize = 128;

#[derive(Debug)]
pub struct Pattern {
    regex: Regex,
    steps_per_byte: usize,
    /// How far past its match a search can have looked.
    overshoot: usize,
}

impl Pattern {
    /// Takes what it costs out of `room`, even if it fails.
    pub fn new(java: &str, room: &mut usize) -> Result<Self, String> {
        if java.len() > MAX_PATTERN_BYTES {
            return Err(format!("a regular expression is longer than {MAX_PATTERN_BYTES} bytes"));
        }
        let mut charge = |bytes| {
            *room = room.saturating_sub(bytes);
            let full =
                || format!("the regular expressions take over {MAX_REGEX_BYTES} bytes in all");
            if *room == 0 { Err(full()) } else { Ok(()) }
        };
        let (source, parsing) = (translate(java), parsing_cost(java));
        for size in SIZES {
            charge(size + parsing)?;
            let mut builder = RegexBuilder::new(&source);
            match builder.size_limit(size).dfa_size_limit(4 * size).nest_limit(MAX_NESTING).build()
            {
                Ok(regex) => {
                    // A search keeps the place of each group for each state.
                    charge((regex.captures_len() - 1) * size / 2)?;
                    let repeats = java.contains(['*', '+', '{']);
                    let overshoot = if repeats { usize::MAX } else { 4 * java.len() };
                    return Ok(Self { regex, steps_per_byte: size / SIZE_PER_STEP, overshoot });
                }
                Err(regex::Error::CompiledTooBig(_)) => {}
                Err(error) => {
                    // The lines before the last repeat the whole pattern.
                    let report = error.to_string();
                    let cause = report.lines().last().unwrap_or("").trim_start_matches("error: ");
                    return Err(format!("expected a regular expression: {cause}"));
                }
            }
        }
        Err("a regular expression is too large once compiled".into())
    }

    pub fn is_found(&self, text: &str, budget: &Budget) -> Option<bool> {
        budget.work(text.len().saturating_mul(self.steps_per_byte))?;
        Some(self.regex.is_match(text))
    }

    /// Each match in turn, ending early if the budget does.
    pub fn each<'a>(&self, text: &'a str, budget: &Budget) -> impl Iterator<Item = Captures<'a>> {
        let charge = |bytes: usize| budget.work(bytes.saturating_mul(self.steps_per_byte));
        let mut matches = charge(text.len()).map(|()| self.regex.captures_iter(text));
        iter::from_fn(move || {
            let found = matches.as_mut()?.next()?;
            // The next search reads that part again, which can make the whole quadratic.
            charge(1 + self.overshoot.min(text.len() - found.get_match().end()))?;
            Some(found)
        })
    }
}

/// Stands for the work done before the engine checks any size. The worst is folding the case of a
/// class that reaches beyond ASCII, which visits each of its characters.
fn parsing_cost(java: &str) -> usize {
    let has_i = |flags: &str| flags.chars().take_while(char::is_ascii_alphabetic).any(|c| c == 'i');
    let folds = java.split("(?").skip(1).any(has_i);
    let beyond_ascii = ["[^", ":^", r"\x", r"\u", r"\U", r"\p", r"\P", r"\D", r"\S", r"\W"];
    let wide = !java.is_ascii() || beyond_ascii.iter().any(|sign| java.contains(sign));
    let classes = ["[", r"\p", r"\P", r"\D", r"\S", r"\W"].map(|class| java.matches(class).count());
    64 * java.len()
        + classes.iter().sum::<usize>() * if folds && wide { 192 << 10 } else { 1 << 10 }
}

/// Rewrites what Java spells differently: `\Q...\E`, classes that it keeps to ASCII, `\<` and `\>`.
fn translate(java: &str) -> String {
    const POSIX: &str = "Alnum Alpha Blank Cntrl Digit Graph Lower Print Punct Space Upper XDigit";
    let mut source = String::new();
    let mut rest = java;
    while let Some((plain, escaped)) = rest.split_once('\\') {
        source.push_str(plain);
        let mut characters = escaped.chars();
        let Some(letter) = characters.next() else { return source + "\\" };
        rest = characters.as_str();
        let not = if letter.is_ascii_uppercase() { "^" } else { "" };
        let ascii = |class: &str| format!("[[:{not}{}:]]", class.to_ascii_lowercase());
        let posix = (rest.strip_prefix('{').and_then(|name| name.split_once('}')))
            .filter(|(name, _)| POSIX.split(' ').any(|known| known == *name));
        source += &match (letter, posix) {
            ('d' | 'D', _) => ascii("digit"),
            ('s' | 'S', _) => ascii("space"),
            ('w' | 'W', _) => ascii("word"),
            ('p' | 'P', Some((class, after))) => {
                rest = after;
                ascii(class)
            }
            ('Q', _) => {
                let (quoted, after) = rest.split_once(r"\E").unwrap_or((rest, ""));
                rest = after;
                regex::escape(quoted)
            }
            ('<' | '>', _) => letter.into(),
            _ => format!("\\{letter}"),
        };
    }
    source + rest
}
