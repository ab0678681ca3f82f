//! Equalities that a LIKE or a range implies, so that the index can hash those too. They let some
//! messages through that the selector then turns down.

use std::collections::BTreeMap;

use super::{
    compile::Node,
    keys::{Key, KeyKind, Membership, band_of},
    operand::Operand,
    syntax::Comparison,
};

/// Each length of prefix in use costs a lookup for each message.
const PREFIX_BYTES: usize = 48;

/// One end of a range of a slot's values.
enum End {
    Low(f64),
    High(f64),
}

/// For a LIKE that starts with plain text, or a BETWEEN.
pub fn of(condition: &Node) -> Option<Membership> {
    match condition {
        Node::Like(value, like) => {
            let (Node::Slot(slot), prefix) = (&**value, like.prefix()) else { return None };
            let prefix = &prefix[..prefix.floor_char_boundary(PREFIX_BYTES)];
            let (kind, keys) = (KeyKind::Prefix(prefix.len()), [Key::Text(prefix.into())]);
            (!prefix.is_empty()).then(|| Membership {
                slot: *slot,
                kind,
                keys: keys.into_iter().collect(),
            })
        }
        Node::Between { value, bounds, negated: false } => {
            let Node::Slot(slot) = **value else { return None };
            bands(slot, number(&bounds[0])?, number(&bounds[1])?)
        }
        _ => None,
    }
}

/// For each name that the terms of an AND bound from both sides.
pub fn of_all(terms: &[Node]) -> impl Iterator<Item = Membership> {
    let mut ranges = BTreeMap::new();
    for (slot, end) in terms.iter().filter_map(end) {
        let (low, high) = ranges.entry(slot).or_insert((f64::NEG_INFINITY, f64::INFINITY));
        match end {
            End::Low(limit) => *low = limit.max(*low),
            End::High(limit) => *high = limit.min(*high),
        }
    }
    ranges.into_iter().filter_map(|(slot, (low, high))| bands(slot, low, high))
}

fn end(term: &Node) -> Option<(usize, End)> {
    let Node::Compare(left, comparison, right) = term else { return None };
    let is_left_less = matches!(comparison, Comparison::Less | Comparison::AtMost);
    let (slot, limit, is_high) = match (&**left, &**right) {
        _ if !comparison.is_order() => return None,
        (Node::Slot(slot), limit) => (slot, number(limit)?, is_left_less),
        (limit, Node::Slot(slot)) => (slot, number(limit)?, !is_left_less),
        _ => return None,
    };
    Some((*slot, if is_high { End::High(limit) } else { End::Low(limit) }))
}

fn number(node: &Node) -> Option<f64> {
    let (literal, is_negated) =
        if let Node::Negate(it) = node { (&**it, true) } else { (node, false) };
    let Node::Literal(value) = literal else { return None };
    let Operand::Number(number) = Operand::of(value)? else { return None };
    Some(if is_negated { number.negated() } else { number }.to_double())
}

/// Bands are at least as wide as the range, so it touches two at most.
fn bands(slot: usize, low: f64, high: f64) -> Option<Membership> {
    // A comparison may round either side to a float first.
    let slack = |end: f64| end.abs() * f64::from(f32::EPSILON) + f64::from(f32::MIN_POSITIVE);
    let (low, high) = (low - slack(low), high + slack(high));
    let scale = Some((high - low).log2().ceil()).filter(|scale| scale.abs() < 1000.0)? as i32;
    let keys = (band_of(low, scale)..=band_of(high, scale)).map(Key::Integer).collect();
    Some(Membership { slot, kind: KeyKind::Band(scale), keys })
}
