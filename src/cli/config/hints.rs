//! Adds the likely fix to a mistake.

use strsim::jaro_winkler;

/// How alike two names must be for one to be taken as a slip for the other.
const ALIKE: f64 = 0.8;

/// Names a character that word processors and web pages put in, and that looks like another.
pub fn look_alike(line: &str) -> Option<String> {
    let (odd, plain) = line.trim_end_matches('\r').chars().find_map(|it| match it {
        '\r' => Some((it, "a line feed")),
        '\u{2018}'..='\u{201F}' => Some((it, "a straight quote")),
        '\u{200B}'..='\u{200F}' => Some((it, "nothing")),
        _ => (it.is_whitespace() && !it.is_ascii()).then_some((it, "a plain space")),
    })?;
    Some(format!("the line has the character U+{:04X}: replace it with {plain}", u32::from(odd)))
}

/// `is_top_level` says whether a key is one that belongs above all tables.
pub fn with_hint(problem: String, is_top_level: impl Fn(&str) -> bool) -> String {
    // Serde's form: unknown field `wrong`, expected one of `right`, `other`
    let mut quoted = problem.split('`').skip(1).step_by(2);
    let Some(wrong) = quoted.next().filter(|_| problem.starts_with("unknown ")) else {
        return match problem.contains("expected a sequence") {
            true => format!("{problem}: put it between [ and ]"),
            false => problem,
        };
    };
    let start = problem.split_once("`, expected").map_or(&*problem, |it| it.0);
    let likeness = quoted.map(|right| (jaro_winkler(&wrong.to_lowercase(), right), right));
    match likeness.max_by(|one, other| one.0.total_cmp(&other.0)) {
        _ if problem.starts_with("unknown field") && is_top_level(wrong) => {
            format!("{start}`: it belongs at the top of the file, above the first [table]")
        }
        Some((likeness, right)) if likeness >= ALIKE => {
            format!("{start}`: did you mean `{right}`?")
        }
        _ => problem,
    }
}
