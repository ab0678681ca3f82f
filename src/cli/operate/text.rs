//! Values as people read them.

use std::{borrow::Cow, fmt::Write, time::Duration};

use chrono::{DateTime, Local};

use crate::message::Timestamp;

/// A terminal would act on it, or would reorder the line.
fn is_active(it: char) -> bool {
    it.is_control() || matches!(it, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn replace_active(text: &str, write: impl Fn(&mut String, char)) -> Cow<'_, str> {
    if !text.contains(is_active) {
        return text.into();
    }
    let mut safe = String::new();
    text.chars().for_each(|it| if is_active(it) { write(&mut safe, it) } else { safe.push(it) });
    safe.into()
}

/// As one line.
pub fn escaped(text: &str) -> Cow<'_, str> {
    replace_active(text, |safe, it| safe.extend(it.escape_default()))
}

/// Keeps line ends and tabs.
pub fn escaped_lines(text: &str) -> Cow<'_, str> {
    replace_active(text, |safe, it| match it {
        '\n' | '\t' => safe.push(it),
        _ => safe.extend(it.escape_default()),
    })
}

/// The same value. Compact JSON has such characters only in its strings.
pub fn escaped_json(json: &str) -> Cow<'_, str> {
    replace_active(json, |safe, it| _ = write!(safe, "\\u{:04x}", it as u32))
}

pub fn shortened(text: String, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).to_string()
}

/// In this machine's time zone.
pub fn time(time: Timestamp) -> String {
    let date = time.try_into().ok().and_then(DateTime::from_timestamp_millis);
    // The last years that chrono knows would overflow in an eastern zone.
    match date.filter(|_| time < 1 << 48) {
        Some(date) => date.with_timezone(&Local).format("%Y-%m-%d %H:%M:%S").to_string(),
        None => time.to_string(),
    }
}

pub fn span(from: Timestamp, to: Timestamp) -> String {
    humantime::format_duration(Duration::from_secs(to.saturating_sub(from) / 1000)).to_string()
}

pub fn or_dash(text: Option<String>) -> String {
    text.unwrap_or_else(|| "-".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    const ACTIVE: &str = "è\u{1b}[2J\r\n\t\u{7f}\u{9b}\u{202e}😀";

    #[test]
    fn what_a_terminal_would_act_on_is_spelled_out() {
        assert_eq!(escaped(ACTIVE), r"è\u{1b}[2J\r\n\t\u{7f}\u{9b}\u{202e}😀");
        assert_eq!(escaped_lines("a\n\tb\r"), "a\n\tb\\r");
    }

    #[test]
    fn escaped_json_has_the_same_value() {
        let json = serde_json::to_string(ACTIVE).unwrap();
        let safe = escaped_json(&json);
        assert!(!safe.contains(is_active));
        assert_eq!(serde_json::from_str::<String>(&safe).unwrap(), ACTIVE);
    }

    #[test]
    fn a_time_that_is_no_date_is_shown_as_a_number() {
        assert_eq!(time(i64::MAX as u64), i64::MAX.to_string());
    }
}
