//! A cache of each word's ids, of a fixed size.
//!
//! The layout follows gigatoken's: a short word is its own 128-bit key, two entries share a cache
//! line, and the lines of a whole batch are requested before the first is read.

use std::hash::BuildHasher;

use bytemuck::{Pod, Zeroable};
use hashbrown::DefaultHashBuilder;

use super::pages::Pages;
use crate::Result;
use crate::split::BATCH;

const SET_BITS: u32 = 17;
const SHORT_BYTES: usize = 15;
/// Longer words seldom come again.
const MAX_WORD_BYTES: usize = 256;
const MAX_SPILL_BYTES: usize = 8 << 20;
/// The last id of an entry carries the count in its top bits, which only a lone id uses.
const COUNT_SHIFT: u32 = 28;
const SPILLED: u32 = 15;

type Key = [u64; 2];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Entry {
    /// A short word and its length, or the hash of a long one.
    key: Key,
    /// Up to four ids, or else where to find the ids, their number, and where to find the word.
    ids: [u32; 4],
}

pub struct WordCache {
    sets: Pages<[Entry; 2]>,
    spilled_ids: Vec<u32>,
    spilled_words: Vec<u8>,
    hasher: DefaultHashBuilder,
    /// The keys of the current batch, and the set in which each belongs.
    lookups: Box<[(Key, usize); BATCH]>,
}

impl WordCache {
    pub fn new() -> Result<Self> {
        Ok(Self {
            sets: Pages::zeroed(1 << SET_BITS)?,
            spilled_ids: Vec::new(),
            spilled_words: Vec::new(),
            hasher: Default::default(),
            lookups: Box::new([Default::default(); BATCH]),
        })
    }

    /// Append the ids of the words between `bounds`. `compute` appends those of a new word.
    pub fn encode(
        &mut self,
        text: &[u8],
        bounds: &[usize],
        out: &mut Vec<u32>,
        mut compute: impl FnMut(&[u8], &mut Vec<u32>) -> Result<()>,
    ) -> Result<()> {
        if 4 * self.spilled_ids.len() + self.spilled_words.len() > MAX_SPILL_BYTES {
            *self = Self::new()?;
        }
        let sets = &mut self.sets[..1 << SET_BITS];
        for (lookup, word) in self.lookups.iter_mut().zip(bounds.windows(2)) {
            let key = key(&text[word[0]..], word[1] - word[0], &self.hasher);
            *lookup = (key, set_of(key));
            prefetch(&sets[lookup.1]);
        }
        for (&(key, set), word) in self.lookups.iter().zip(bounds.windows(2)) {
            let set = &mut sets[set % (1 << SET_BITS)];
            let entry = &set[usize::from(!same(set[0].key, key))];
            let (is_hit, count) = (same(entry.key, key), entry.ids[3] >> COUNT_SHIFT);
            if is_hit && count != SPILLED {
                // Writing all four and dropping the rest needs no branch.
                let [a, b, c, d] = entry.ids;
                let len = out.len() + count as usize;
                out.extend_from_slice(&[a, b, c, d % (1 << COUNT_SHIFT)]);
                out.truncate(len);
                continue;
            }
            let word = &text[word[0]..word[1]];
            let [ids_at, count, word_at, _] = entry.ids.map(|n| n as usize);
            if is_hit && self.spilled_words[word_at..].starts_with(word) {
                out.extend_from_slice(&self.spilled_ids[ids_at..][..count]);
                continue;
            }
            let start = out.len();
            compute(word, out)?;
            let (found, mut ids) = (&out[start..], [0; 4]);
            if found.len() <= 4 && word.len() <= SHORT_BYTES {
                ids = std::array::from_fn(|i| found.get(i).copied().unwrap_or(0));
                ids[3] |= (found.len() as u32) << COUNT_SHIFT;
            } else if word.len() <= MAX_WORD_BYTES {
                let places = [self.spilled_ids.len(), found.len(), self.spilled_words.len()];
                ids[..3].copy_from_slice(&places.map(|n| n as u32));
                ids[3] = SPILLED << COUNT_SHIFT;
                self.spilled_ids.extend(found);
                self.spilled_words.extend(word);
            } else {
                continue;
            }
            *set = [Entry { key, ids }, set[0]];
        }
        Ok(())
    }
}

#[inline(always)]
fn same(a: Key, b: Key) -> bool {
    (a[0] ^ b[0]) | (a[1] ^ b[1]) == 0
}

/// The key of the word that is the first `len` bytes of `rest`. An empty entry's key is none.
#[inline(always)]
fn key(rest: &[u8], len: usize, hasher: &DefaultHashBuilder) -> Key {
    const MASKS: [u128; SHORT_BYTES + 1] = {
        let (mut masks, mut len) = ([0; _], 0);
        while len <= SHORT_BYTES {
            masks[len] = (1 << (8 * len)) - 1;
            len += 1;
        }
        masks
    };
    if len > SHORT_BYTES {
        return [hasher.hash_one(&rest[..len]), !(len as u64)];
    }
    let block = rest.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; 16];
        padded[..len].copy_from_slice(&rest[..len]);
        padded
    });
    let word = u128::from_le_bytes(block) & MASKS[len];
    [word as u64, (word >> 64) as u64 | (len as u64) << 56]
}

#[inline(always)]
fn set_of([low, high]: Key) -> usize {
    let product =
        u128::from(low ^ 0x9E37_79B9_7F4A_7C15) * u128::from(high ^ 0xD6E8_FEB8_6659_FD93);
    ((product >> 64) as u64 ^ product as u64) as usize % (1 << SET_BITS)
}

#[inline(always)]
fn prefetch<T>(_place: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has the instruction, and it reads and writes nothing.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(_place).cast());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_what_was_computed_and_stays_bounded() {
        let compute = |word: &[u8], out: &mut Vec<u32>| {
            out.extend(word.iter().step_by(2).map(|&byte| u32::from(byte) + word.len() as u32));
            Ok(())
        };
        let (mut cache, mut rng) = (WordCache::new().unwrap(), fastrand::Rng::with_seed(2));
        for _ in 0..3000 {
            let mut bounds = vec![0];
            for _ in 0..100 {
                let longest = [4, 20, 300][rng.usize(..3)];
                bounds.push(bounds[bounds.len() - 1] + rng.usize(1..longest));
            }
            let letters = rng.u8(1..4);
            let text: Vec<u8> = (0..bounds[100]).map(|_| rng.u8(..letters)).collect();
            let (mut cached, mut plain) = (Vec::new(), Vec::new());
            cache.encode(&text, &bounds, &mut cached, compute).unwrap();
            bounds.windows(2).for_each(|w| compute(&text[w[0]..w[1]], &mut plain).unwrap());
            assert_eq!(cached, plain);
            assert!(
                4 * cache.spilled_ids.len() + cache.spilled_words.len()
                    < MAX_SPILL_BYTES + (1 << 20)
            );
        }
    }
}
