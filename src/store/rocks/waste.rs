//! Where in the bodies family records have died, and roughly how many bytes of them.

use std::{collections::BTreeMap, ops::Range};

use super::keys::{self, Key};

/// A region is this many bits of pack numbers, or of milliseconds.
const REGION_BITS: u32 = 12;

/// For records whose size is not at hand, but whose neighbours are mostly dead too.
pub const ALL: u64 = u64::MAX;

/// A stretch of the keys of one kind, or all of them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Region(u8, Option<u64>);

impl Region {
    pub fn around(kind: u8, number: u64) -> Self {
        Self(kind, Some(number >> REGION_BITS))
    }

    pub fn whole(kind: u8) -> Self {
        Self(kind, None)
    }

    pub fn keys(self) -> Range<Key> {
        let key = |region: u64| keys::numbered(self.0, &[region.saturating_mul(1 << REGION_BITS)]);
        self.1.map_or_else(|| keys::all(self.0), |region| key(region)..key(region + 1))
    }
}

#[derive(Clone, Default)]
pub struct Waste(pub BTreeMap<Region, u64>);

impl Waste {
    pub fn add(&mut self, region: Region, bytes: u64) {
        let sum = self.0.entry(region).or_default();
        *sum = sum.saturating_add(bytes);
    }

    pub fn absorb(&mut self, other: Self) {
        other.0.into_iter().for_each(|(region, bytes)| self.add(region, bytes));
    }

    /// Of the records whose size is known.
    pub fn bytes(&self) -> u64 {
        self.0.values().filter(|&&bytes| bytes != ALL).sum()
    }
}
