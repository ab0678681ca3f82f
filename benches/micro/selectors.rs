//! Parsing a selector, evaluating it, and finding one subscriber of a thousand in a topic's index.

use std::{hint::black_box, sync::Arc};

use criterion::Criterion;
use postino::internals::{Selector, SelectorIndex};

use crate::order;

const SUBSCRIBERS: i32 = 1000;
const WANTED: i32 = 777;

/// With a number in place of `#`, each matches the order of that number and no other.
const KINDS: [(&str, &str); 4] = [
    ("equality", "team = 'team-#'"),
    ("like", "team LIKE 'te%-#'"),
    ("range", "price BETWEEN # AND #.5"),
    ("in", "team IN ('crew-#', 'gang-#', 'squad-#', 'team-#', 'unit-#')"),
];

fn parse(text: &str) -> Selector {
    Selector::parse(text).unwrap().expect("it is not blank")
}

pub fn bench(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("selectors");
    let message = order(WANTED);
    for (kind, template) in KINDS {
        let text = |number: i32| template.replace('#', &number.to_string());
        let own = text(WANTED);
        group.bench_function(format!("parse/{kind}"), |bencher| {
            bencher.iter(|| parse(black_box(&own)));
        });
        group.bench_function(format!("evaluate/{kind}"), |bencher| {
            let selector = parse(&own);
            assert!(!selector.matches(&order(WANTED + 1), 0));
            bencher.iter(|| assert!(selector.matches(black_box(&message), 0)));
        });

        let mut index = SelectorIndex::default();
        (0..SUBSCRIBERS).for_each(|key| index.insert(key, Some(Arc::new(parse(&text(key))))));
        group.bench_function(format!("index-{SUBSCRIBERS}/{kind}"), |bencher| {
            let mut found = Vec::new();
            bencher.iter(|| {
                found.clear();
                index.matching(black_box(&message), |key| found.push(key));
                assert_eq!(found, [WANTED]);
            });
        });
    }
}
