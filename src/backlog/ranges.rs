//! A set kept as its runs, whose neighbours can be looked up in either direction.

use std::{collections::BTreeMap, ops::Range};

/// Runs never touch or overlap.
#[derive(Clone, Debug, PartialEq)]
pub struct Ranges<T>(BTreeMap<T, T>);

impl<T> Default for Ranges<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Copy + Ord> Ranges<T> {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn iter(&self) -> impl Iterator<Item = Range<T>> {
        self.0.iter().map(|(&start, &end)| start..end)
    }

    /// The last run that starts at or before this point.
    pub fn before(&self, point: T) -> Option<Range<T>> {
        self.0.range(..=point).next_back().map(|(&start, &end)| start..end)
    }

    /// The end of the run that holds this point.
    pub fn end_of(&self, point: T) -> Option<T> {
        self.before(point).map(|run| run.end).filter(|&end| end > point)
    }

    /// What the set holds from this point on.
    pub fn from(&self, point: T) -> impl Iterator<Item = Range<T>> {
        let first = self.end_of(point).map(|end| point..end);
        let later = self.0.range(point..).filter(move |&(&start, _)| start > point);
        first.into_iter().chain(later.map(|(&start, &end)| start..end))
    }

    #[cfg(any(feature = "admin", test))]
    pub fn within(&self, span: Range<T>) -> impl Iterator<Item = Range<T>> {
        let runs = self.from(span.start).take_while(move |run| run.start < span.end);
        runs.map(move |run| run.start..run.end.min(span.end))
    }

    pub fn insert(&mut self, Range { start, mut end }: Range<T>) {
        if start >= end {
            return;
        }
        let start =
            self.before(start).filter(|run| run.end >= start).map_or(start, |run| run.start);
        while let Some(run) = self.before(end).filter(|run| run.start > start) {
            self.0.remove(&run.start);
            end = end.max(run.end);
        }
        let joined = self.0.entry(start).or_insert(end);
        *joined = end.max(*joined);
    }

    pub fn remove(&mut self, Range { start, end }: Range<T>) {
        while start < end
            && let Some((&first, &last)) = self.0.range(..end).next_back()
            && last > start
        {
            if first < start {
                self.0.insert(first, start);
            } else {
                self.0.remove(&first);
            }
            if last > end {
                self.0.insert(end, last);
            }
        }
    }
}

impl<T: Copy + Ord> FromIterator<Range<T>> for Ranges<T> {
    fn from_iter<I: IntoIterator<Item = Range<T>>>(runs: I) -> Self {
        let mut ranges = Self::default();
        runs.into_iter().for_each(|run| ranges.insert(run));
        ranges
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_holds_what_an_array_of_flags_holds() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut ranges, mut flags) = (Ranges::default(), [false; 64]);
        for _ in 0..5000 {
            let (start, add) = (random.usize(..56), random.bool());
            let run = start..start + random.usize(..8);
            flags[run.clone()].fill(add);
            if add {
                ranges.insert(run)
            } else {
                ranges.remove(run)
            }

            let point = random.usize(..64);
            assert!(ranges.from(point).flatten().eq((point..64).filter(|&n| flags[n])));
            assert_eq!(ranges.len(), flags.split(|set| !set).filter(|run| !run.is_empty()).count());
        }
    }
}
