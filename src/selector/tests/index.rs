//! The index looks at few subscribers besides those that match.

use std::sync::Arc;

use super::{message, selector};
use crate::{
    message::Message,
    selector::{Selector, SelectorIndex},
};

const SUBSCRIBERS: usize = 2000;

/// Each subscriber has the selector with its own number in place of `#`.
fn subscribed(template: &str) -> SelectorIndex<usize> {
    let mut index = SelectorIndex::default();
    for key in 0..SUBSCRIBERS {
        index.insert(key, Some(Arc::new(selector(&template.replace('#', &key.to_string())))));
    }
    index
}

fn matching(index: &SelectorIndex<usize>, message: &Message) -> Vec<usize> {
    let mut found = Vec::new();
    index.matching(message, |key| found.push(key));
    found.sort();
    found
}

#[test]
fn equalities_that_do_not_hold_are_never_looked_at() {
    let properties = message([
        ("kind", "order".into()),
        ("team", "t77".into()),
        ("rival", "t77".into()),
        ("n", 77.into()),
        ("digits", "77".into()),
        ("price", 77.5.into()),
        ("flag77", true.into()),
    ]);
    let message = Message { correlation_id: Some("c77".into()), ..properties };
    let templates = [
        "team = 't#'",
        "# = n",
        "price = #.5",
        "flag# = TRUE",
        "JMSCorrelationID = 'c#'",
        "JMSCorrelationID = 'c#' OR other# = 1",
        "team IN ('t#', 'u#')",
        "team = 't#' OR rival = 't#'",
        "kind = 'order' AND team = 't#' AND price > 1",
        "(kind = 'order' AND n = #) OR (kind = 'refund' AND team = 't#')",
        "convert_string_expressions:digits = #",
    ];
    for template in templates {
        let index = subscribed(template);
        assert_eq!(matching(&index, &message), [77], "{template}");
        let mut looked_at = 0;
        index.candidates(&message, |_, _| looked_at += 1);
        // The first to subscribe cannot know that everyone will share `kind = 'order'`.
        assert!(looked_at <= 2, "{template}: {looked_at}");
    }
}

#[test]
fn only_the_neighbours_of_a_prefix_or_a_range_that_holds_are_looked_at() {
    let message =
        message([("town", "tö77.north".into()), ("n", 773.into()), ("debt", (-77.2).into())]);
    let templates = [
        "town LIKE 'tö#.%'",
        "town LIKE 'tö#._orth' OR other LIKE '#%'",
        "n BETWEEN #0 AND #9",
        "n >= #0 AND n < #9",
        "n > 0 AND #9 > n AND #0 <= n",
        "debt BETWEEN -#.5 AND -#.0",
    ];
    for template in templates {
        // A leading zero would be octal.
        let mut index = SelectorIndex::default();
        for key in 1..SUBSCRIBERS {
            index.insert(key, Some(Arc::new(selector(&template.replace('#', &key.to_string())))));
        }
        assert_eq!(matching(&index, &message), [77], "{template}");
        let mut looked_at = 0;
        index.candidates(&message, |_, _| looked_at += 1);
        assert!(looked_at <= 4, "{template}: {looked_at}");
    }
}

#[test]
fn a_range_is_found_by_every_value_that_it_takes_however_that_is_rounded() {
    let ends =
        "-1e308 -16777217 -1 0 0.1f 0.1 1 16777215 16777217 16777219f 9007199254740993 1e308";
    let ends: Vec<_> = ends.split(' ').collect();
    let texts = ends
        .iter()
        .flat_map(|low| ends.iter().map(move |high| format!("n BETWEEN {low} AND {high}")));
    let texts = texts.flat_map(|text| [format!("convert_string_expressions:{text}"), text]);
    let selectors: Vec<_> = texts.map(|text| Arc::new(selector(&text))).collect();
    let mut index = SelectorIndex::default();
    selectors.iter().enumerate().for_each(|(key, it)| index.insert(key, Some(it.clone())));
    for end in &ends {
        let middle: f64 = end.trim_end_matches('f').parse().unwrap();
        for near in [middle - 1.0, middle.next_down(), middle, middle.next_up(), middle + 1.0] {
            for value in
                [near.into(), (near as f32).into(), (near as i64).into(), near.to_string().into()]
            {
                let message = message([("n", value)]);
                let takers =
                    (0..selectors.len()).filter(|&key| selectors[key].matches(&message, 0));
                assert_eq!(matching(&index, &message), Vec::from_iter(takers), "{near}");
            }
        }
    }
}

#[test]
fn selectors_that_share_their_readings_each_get_their_own_fields() {
    let mut index = SelectorIndex::default();
    for key in 0..100 {
        let text = format!("p{} > {key} AND p{} <= 50", key % 10, key / 10);
        index.insert(key, Some(Arc::new(selector(&text))));
    }
    let message = message((0..10).map(|n| (format!("p{n}"), (10 * n).into())));
    let wanted = Vec::from_iter((0..60).filter(|key| key % 10 * 10 > *key));
    assert_eq!(matching(&index, &message), wanted);
}

#[test]
fn a_float_finds_each_integer_that_rounds_to_it() {
    let mut index = SelectorIndex::default();
    for (key, text) in ["n = 16777216", "n = 16777217", "n = 16777218"].into_iter().enumerate() {
        index.insert(key, Some(Arc::new(selector(text))));
    }
    assert_eq!(matching(&index, &message([("n", 16_777_216_f32.into())])), [0, 1]);
}

#[test]
fn a_selector_with_too_many_alternatives_to_file_still_matches() {
    let alternatives: Vec<_> = (0..100).map(|n| format!("p{n} = 1")).collect();
    let mut index = SelectorIndex::default();
    index.insert(0, Some(Arc::new(selector(&alternatives.join(" OR ")))));
    assert_eq!(matching(&index, &message([("p99", 1.into())])), [0]);
    assert_eq!(matching(&index, &message([("p99", 2.into())])), [0; 0]);
}

#[test]
fn a_selector_is_let_go_with_its_subscriber() {
    let shared: Arc<Selector> = Arc::new(selector("a = 1 OR (b = 2 AND c)"));
    let mut index = SelectorIndex::default();
    index.insert(0, Some(Arc::clone(&shared)));
    // Subscribers come and go on other threads than the one that parsed their selectors.
    std::thread::scope(|scope| _ = scope.spawn(|| index.remove(0)));
    assert_eq!(Arc::strong_count(&shared), 1);
}
