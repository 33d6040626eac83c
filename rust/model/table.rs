//! A fixed map from pairs of tokens to numbers.
//!
//! Half of BPE's lookups find nothing, at random. With a general hash map the wrong guesses cost
//! more than the memory does, so here a lookup reads one bucket and takes no branch on it.

use std::hash::BuildHasher;
use std::hint::select_unpredictable;

use bytemuck::{Pod, Zeroable};

use super::NONE;
use super::pages::Pages;
use crate::Result;

const SLOTS: usize = 5;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Bucket {
    keys: [u64; SLOTS],
    values: [u32; SLOTS],
    /// Whether a key that belongs here had to go on to the next bucket.
    overflows: u32,
}

pub struct Table {
    buckets: Pages<Bucket>,
    /// A bit for each key of each bucket. This fits a near cache, and answers most failing lookups.
    filters: Vec<u16>,
    /// Pairs of symbols below 256. Half of all lookups are of two bytes, and here they stay close.
    small: Vec<u32>,
    /// Random, so that no file can make its keys collide.
    seed: u64,
}

/// The key of two symbols.
#[inline(always)]
pub fn pair(left: u32, right: u32) -> u64 {
    u64::from(left) << 32 | u64::from(right)
}

#[inline(always)]
fn small_index(key: u64) -> Option<usize> {
    (key & !pair(0xFF, 0xFF) == 0).then_some((key >> 24 | key) as u16 as usize)
}

impl Table {
    /// Room for this many keys, and no more.
    pub fn with_capacity(keys: usize) -> Result<Self> {
        let empty = Bucket { keys: [u64::MAX; SLOTS], values: [NONE; SLOTS], overflows: 0 };
        let seed = hashbrown::DefaultHashBuilder::default().hash_one(keys);
        let mut buckets = Pages::zeroed(keys / 2 + 1)?;
        buckets.fill(empty);
        Ok(Self { filters: vec![0; buckets.len()], buckets, small: vec![NONE; 1 << 16], seed })
    }

    #[inline(always)]
    fn home(&self, key: u64) -> (usize, u16) {
        let product = u128::from(key ^ self.seed) * 0x9E37_79B9_7F4A_7C15;
        let hash = ((product >> 64) as u64 ^ product as u64).wrapping_mul(0xD6E8_FEB8_6659_FD93);
        ((((hash >> 32) * self.filters.len() as u64) >> 32) as usize, 1 << (hash >> 28 & 15))
    }

    /// Set a key's value, and give the one before or [`NONE`].
    pub fn insert(&mut self, key: u64, value: u32) -> u32 {
        if let Some(index) = small_index(key) {
            return std::mem::replace(&mut self.small[index], value);
        }
        let (mut index, bit) = self.home(key);
        self.filters[index] |= bit;
        loop {
            let bucket = &mut self.buckets[index];
            if let Some(slot) = bucket.keys.iter().position(|&k| k == key || k == u64::MAX) {
                bucket.keys[slot] = key;
                return std::mem::replace(&mut bucket.values[slot], value);
            }
            bucket.overflows = 1;
            index = (index + 1) % self.buckets.len();
        }
    }

    /// A key's value, or [`NONE`].
    #[inline(always)]
    pub fn get(&self, key: u64) -> u32 {
        if let Some(index) = small_index(key) {
            return self.small[index];
        }
        let (home, bit) = self.home(key);
        // Bucket 0 is always at hand, and cannot have a key that is nowhere.
        let mut index = select_unpredictable(self.filters[home] & bit != 0, home, 0);
        loop {
            let bucket = &self.buckets[index];
            let slots = bucket.keys.iter().zip(bucket.values);
            let value = slots.fold(NONE, |found, (&k, v)| select_unpredictable(k == key, v, found));
            if bucket.overflows == 0 || value != NONE {
                return value;
            }
            index = (index + 1) % self.buckets.len();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equals_a_hash_map() {
        let mut rng = fastrand::Rng::with_seed(5);
        for size in [0, 1, 7, 20_000] {
            let (mut table, mut plain) =
                (Table::with_capacity(size).unwrap(), hashbrown::HashMap::new());
            let mut key = || pair(rng.u32(200..400), rng.u32(200..400));
            for value in 0..size as u32 {
                let key = key();
                assert_eq!(table.insert(key, value), plain.insert(key, value).unwrap_or(NONE));
            }
            for key in (0..20_000).map(|_| key()) {
                assert_eq!(table.get(key), *plain.get(&key).unwrap_or(&NONE));
            }
        }
    }
}
