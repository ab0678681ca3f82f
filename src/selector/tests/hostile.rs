//! Selectors built to explode are refused, or answered within their budget.

use std::{sync::Arc, thread};

use super::{message, refusal, selector};
use crate::{
    message::Message,
    selector::{
        Selector, SelectorIndex, evaluate,
        limits::{MAX_DEPTH, MAX_TEXT_BYTES},
    },
};

/// `None` if the budget ran out.
fn outcome(text: &str, message: &Message) -> Option<bool> {
    evaluate::matches(&selector(text).program, &evaluate::Subject::new(message, 0)).0
}

fn letters(count: usize) -> Message {
    message([("s", "a".repeat(count).into())])
}

fn chain(count: usize, joint: &str, term: impl Fn(usize) -> String) -> String {
    (0..count).map(term).collect::<Vec<_>>().join(joint)
}

/// Each way to nest: what opens a level, the middle, what closes a level, and the end.
const NESTINGS: [[&str; 4]; 9] = [
    ["(", "t", ")", ""],
    ["NOT ", "t", "", ""],
    ["- ", "n", "", " = 1"],
    ["", "t", " = t", ""],
    ["", "t", " IS NULL", " = FALSE"],
    ["t AND (", "t", ")", ""],
    ["t AND (n = 2 OR (", "t", "))", ""],
    ["n * (", "n", ")", " = 1"],
    ["REPLACE(", "n", ", 'a', 'b')", " = '1'"],
];

fn nested([open, middle, close, end]: [&str; 4], levels: usize) -> String {
    [&open.repeat(levels), middle, &close.repeat(levels), end].concat()
}

#[test]
fn the_deepest_selectors_fit_in_half_a_default_stack() {
    let deepest = || {
        let message = message([("t", true.into()), ("n", 1.into())]);
        for nesting in NESTINGS {
            let accepted = |levels: &usize| Selector::parse(&nested(nesting, *levels)).is_ok();
            let levels = (0..=MAX_DEPTH).rev().step_by(2).find(accepted).unwrap();
            // The comparison is a level too, and only even counts are tried.
            let most = MAX_DEPTH / nesting[2].matches(')').count().max(1);
            assert!(levels >= most - 2, "{nesting:?} stops at {levels}");
            let mut index = SelectorIndex::default();
            index.insert((), Some(Arc::new(selector(&nested(nesting, levels)))));
            let mut found = false;
            index.matching(&message, |()| found = true);
            assert!(found, "{nesting:?}");
        }
    };
    thread::Builder::new().stack_size(1 << 20).spawn(deepest).unwrap().join().unwrap();
}

#[test]
fn nesting_past_the_limit_is_refused() {
    selector(&nested(NESTINGS[0], MAX_DEPTH));
    selector(&nested(NESTINGS[1], MAX_DEPTH));
    for nesting in NESTINGS {
        for levels in [MAX_DEPTH + 1, 50_000] {
            let refusal = refusal(&nested(nesting, levels));
            assert!(
                refusal.ends_with("nested more than 200 levels deep"),
                "{nesting:?}: {refusal}"
            );
        }
    }
}

#[test]
fn the_text_may_be_one_mebibyte_and_no_more() {
    let longest = format!("s = '{}'", "a".repeat(MAX_TEXT_BYTES - 6));
    assert_eq!(outcome(&longest, &letters(MAX_TEXT_BYTES - 6)), Some(true));
    for longer in [longest + " ", "€".repeat(MAX_TEXT_BYTES / 2)] {
        assert!(refusal(&longer).ends_with("the text is longer than 1048576 bytes"));
    }
}

#[test]
fn a_long_chain_is_one_level() {
    const TERMS: usize = 30_000;
    let last = TERMS as i32 - 1;
    let message = message([("n", last.into()), ("s", last.to_string().into())]);
    let chains = [
        chain(TERMS, " OR ", |n| format!("n = {n}")),
        chain(TERMS, " OR ", |n| format!("(n = {n} AND s = '{n}')")),
        chain(TERMS, " AND ", |n| format!("n >= {n}")),
        chain(TERMS, " AND ", |n| format!("p{n} IS NULL")),
        chain(TERMS, " + ", |_| "1".into()) + " = n + 1",
        format!("s IN ({})", chain(TERMS, ", ", |n| format!("'{n}'"))),
    ];
    for text in chains {
        assert_eq!(outcome(&text, &message), Some(true), "{text:.40}");
    }
}

#[test]
fn patterns_that_make_a_backtracker_explode_are_answered() {
    let like = format!("s LIKE '{}%b'", "%a_".repeat(500));
    for text in [&like, "REGEX('^(a+)+b$', s)", "REGEX('(a|aa)*(a|aa)*b', s)"] {
        assert_eq!(outcome(text, &letters(10_000)), Some(false), "{text:.40}");
    }
}

#[test]
fn regular_expressions_that_are_too_large_are_refused() {
    let regex = |pattern: &str| format!("REGEX('{pattern}', s)");
    let cases = [
        (regex("((a{99}){99}){99}"), "too large once compiled"),
        (regex(&"a".repeat(9000)), "longer than 8192 bytes"),
        (regex(&nested(["(", "a", ")", ""], 1000)), "nested"),
        (regex(&format!("(?i){}", r"\pL".repeat(2000))), "bytes in all"),
        (chain(20_000, " OR ", |n| regex(&format!("a{n}"))), "bytes in all"),
    ];
    for (text, problem) in cases {
        let refusal = refusal(&text);
        assert!(refusal.contains(problem), "{text:.40}: {refusal}");
    }
}

#[test]
fn work_past_the_budget_matches_nothing_even_when_negated() {
    let message = letters(100_000);
    let costly = [
        format!("s LIKE '%b{}%'", "_".repeat(10_000)),
        chain(20_000, " OR ", |_| "s <> s".into()),
        chain(20_000, " OR ", |n| format!("p{n}")),
        chain(1000, " + ", |_| "s".into()) + " = ''",
        "REGEX('[ab]{900}c', s)".into(),
        "REPLACE(s, 'a', s) = ''".into(),
        "INLIST(SPLIT(s, 'a.*b|a'), 'b')".into(),
    ];
    for text in costly {
        assert_eq!(outcome(&text, &message), None, "{text:.40}");
        assert!(!selector(&format!("({text}) IS NULL")).matches(&message, 0), "{text:.40}");
    }
}

#[test]
fn ordinary_work_on_a_large_property_is_within_the_budget() {
    for text in ["s LIKE '%out_of_stock%'", "s LIKE '%b%'", r"REGEX('\d+-\d+', s)", "s + s = s"] {
        assert_eq!(outcome(text, &letters(64 << 10)), Some(false), "{text}");
    }
}
