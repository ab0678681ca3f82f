//! Our numbers and names as PostgreSQL takes them.

use std::ops::Range;

use crate::store::Position;

/// PostgreSQL has no unsigned numbers. A time that is too late for it is as good as never.
pub fn signed(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

/// A lane, and a number in it.
pub fn split(position: Position) -> (i16, i64) {
    (position.lane() as i16, position.number() as i64)
}

pub fn join(lane: i16, number: i64) -> Position {
    Position::new(lane as usize, number as u64)
}

/// Each lane of a span, with the numbers at which the span starts and ends there.
pub fn by_lane(span: &Range<Position>) -> impl Iterator<Item = (i16, i64, i64)> + use<> {
    let ((first, start), (last, end)) = (split(span.start), split(span.end));
    let piece = move |lane| {
        (lane, if lane == first { start } else { 0 }, if lane == last { end } else { i64::MAX })
    };
    (first..=last).map(piece).filter(|(_, start, end)| start < end)
}

/// Its text cannot hold a zero.
pub fn text(name: impl ToString) -> String {
    name.to_string().replace('\0', "\u{fffd}")
}
