//! ActiveMQ's selector functions.

use std::{borrow::Cow, ops::RangeInclusive};

use regex::Captures;

use super::{
    limits::{Budget, MAX_REGEX_BYTES},
    operand::{Number, Operand, Rules},
    pattern::Pattern,
    syntax::Comparison,
};
use crate::message::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Regex,
    Replace,
    Split,
    MakeList,
    InList,
}

impl Function {
    pub const NAMES: &str = "REGEX, REPLACE, SPLIT, MAKELIST or INLIST";

    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "REGEX" => Self::Regex,
            "REPLACE" => Self::Replace,
            "SPLIT" => Self::Split,
            "MAKELIST" => Self::MakeList,
            "INLIST" => Self::InList,
            _ => return None,
        })
    }

    /// How many arguments it takes, and how to tell a user so.
    pub fn signature(self) -> (RangeInclusive<usize>, &'static str) {
        match self {
            Self::Regex => (2..=2, "REGEX(pattern, value)"),
            Self::Replace => (3..=3, "REPLACE(value, pattern, replacement)"),
            Self::Split => (2..=3, "SPLIT(value, pattern) or SPLIT(value, pattern, limit)"),
            Self::MakeList => (0..=usize::MAX, "MAKELIST(value, ...)"),
            Self::InList => (2..=2, "INLIST(list, value)"),
        }
    }

    pub fn is_condition(self) -> bool {
        matches!(self, Self::Regex | Self::InList)
    }

    /// Which argument is a regular expression.
    pub fn pattern_position(self) -> Option<usize> {
        match self {
            Self::Regex => Some(0),
            Self::Replace | Self::Split => Some(1),
            Self::MakeList | Self::InList => None,
        }
    }

    /// `literal` is the pattern argument, if that could be compiled beforehand.
    pub fn call<'a>(
        self,
        mut arguments: impl Iterator<Item = Option<Operand<'a>>>,
        literal: Option<&Pattern>,
        rules: &Rules,
    ) -> Option<Operand<'a>> {
        let budget = &rules.budget;
        let mut late = None;
        let mut text = || arguments.next()??.into_text();
        match self {
            Self::Regex => {
                let Some((source, value)) = text().zip(text()) else {
                    return Some(Operand::Bool(false));
                };
                let pattern = resolve(literal, &source, &mut late, budget)?;
                pattern.is_found(&value, budget).map(Operand::Bool)
            }
            Self::Replace => {
                let (value, pattern) = (text()?, resolve(literal, &text()?, &mut late, budget)?);
                Some(Operand::Text(replace(&value, pattern, &text()?, budget)?.into()))
            }
            Self::Split => {
                let (value, pattern) = (text()?, resolve(literal, &text()?, &mut late, budget)?);
                let limit = match arguments.next() {
                    None => 0,
                    Some(Some(Operand::Number(Number::Int(limit)))) => limit.into(),
                    Some(Some(Operand::Number(Number::Long(limit)))) => limit,
                    Some(_) => return None,
                };
                split(&value, pattern, limit, budget).map(Operand::List)
            }
            Self::MakeList => {
                let items: Vec<_> = arguments.flatten().collect();
                budget.allocate(size_of_val(&*items))?;
                Some(Operand::List(items))
            }
            Self::InList => {
                let (list, value) = (arguments.next()??, arguments.next()??);
                contains(&list, &value, rules).map(Operand::Bool)
            }
        }
    }
}

/// The literal pattern, or else one that comes from the message, compiled into `late`.
fn resolve<'p>(
    literal: Option<&'p Pattern>,
    source: &str,
    late: &'p mut Option<Pattern>,
    budget: &Budget,
) -> Option<&'p Pattern> {
    const STEPS_PER_COMPILED_BYTE: usize = 16;
    literal.or_else(|| {
        budget.scan(source.len())?;
        let mut room = MAX_REGEX_BYTES;
        *late = Pattern::new(source, &mut room).ok();
        budget.work((MAX_REGEX_BYTES - room) * STEPS_PER_COMPILED_BYTE)?;
        late.as_ref()
    })
}

fn contains(list: &Operand, value: &Operand, rules: &Rules) -> Option<bool> {
    let equals = |item: &Operand| rules.compare(item, Comparison::Equal, value) == Some(true);
    match list {
        Operand::List(items) => Some(items.iter().any(equals)),
        Operand::Other(Value::List(items)) => {
            rules.budget.work(items.len())?;
            Some(items.iter().filter_map(Operand::of).any(|item| equals(&item)))
        }
        _ => None,
    }
}

/// Java's `String.replaceAll`.
fn replace(text: &str, pattern: &Pattern, replacement: &str, budget: &Budget) -> Option<String> {
    let (mut result, mut copied) = (String::new(), 0);
    for groups in pattern.each(text, budget) {
        budget.append(&mut result, &text[copied..groups.get_match().start()])?;
        budget.work(replacement.len())?;
        let mut rest = replacement;
        while !rest.is_empty() {
            budget.append(&mut result, expand_first(&mut rest, &groups)?)?;
        }
        copied = groups.get_match().end();
    }
    budget.append(&mut result, &text[copied..])?;
    Some(result)
}

/// Takes `$1`, `${name}`, an escaped character or a plain stretch off the front of a replacement.
fn expand_first<'a>(rest: &mut &'a str, groups: &Captures<'a>) -> Option<&'a str> {
    let group = if let Some(named) = rest.strip_prefix("${") {
        let (name, after) = named.split_once('}')?;
        *rest = after;
        groups.name(name)
    } else if let Some(numbered) = rest.strip_prefix('$') {
        // Digits belong to the number for as long as there is such a group.
        let number = |digits| {
            let number: usize = numbered.get(..digits)?.parse().ok()?;
            (number < groups.len()).then_some((number, digits))
        };
        let (number, digits) = (1..=4).map_while(number).last()?;
        *rest = &numbered[digits..];
        groups.get(number)
    } else {
        let plain = rest.strip_prefix('\\').unwrap_or(rest);
        let first = plain.chars().next()?.len_utf8();
        let end = plain[first..].find(['$', '\\']).map_or(plain.len(), |more| first + more);
        *rest = &plain[end..];
        return Some(&plain[..end]);
    };
    Some(group.map_or("", |group| group.as_str()))
}

/// Java's `String.split`: a positive limit caps the pieces, and 0 drops the empty ones at the end.
fn split<'a>(
    text: &str,
    pattern: &Pattern,
    limit: i64,
    budget: &Budget,
) -> Option<Vec<Operand<'a>>> {
    let piece = |piece: &str| {
        budget.allocate(size_of::<Operand>() + piece.len())?;
        Some(Operand::Text(Cow::Owned(piece.into())))
    };
    let cuts = usize::try_from(limit.saturating_sub(1)).unwrap_or(usize::MAX);
    let separators = pattern.each(text, budget).map(|groups| groups.get_match().range());
    let (mut pieces, mut start) = (Vec::new(), 0);
    for separator in separators.filter(|separator| separator.end > 0).take(cuts) {
        pieces.push(piece(&text[start..separator.start])?);
        start = separator.end;
    }
    pieces.push(piece(&text[start..])?);
    let is_empty = |piece: &mut Operand| matches!(piece, Operand::Text(text) if text.is_empty());
    while limit == 0 && !text.is_empty() && pieces.pop_if(is_empty).is_some() {}
    Some(pieces)
}
