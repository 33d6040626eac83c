//! BoundlessBPE's second stage: joining words that are single tokens.

use std::ops::Range;

use hashbrown::HashMap;

use super::merge::{Merger, Rules, Step};
use crate::Result;

/// Marks the symbol of a word that is one token.
pub const SINGLE: u32 = 1 << 31;

#[inline(always)]
pub fn pair(left: u32, right: u32) -> u64 {
    u64::from(left) << 32 | u64::from(right)
}

pub struct Supermerges {
    steps: HashMap<u64, Step>,
    seams: Seams,
}

impl Supermerges {
    /// Each rule is `[left, right, result]`. `is_word` tells if a symbol can be a whole word.
    pub fn new(rules: &[[u32; 3]], symbols: usize, is_word: impl Fn(u32) -> bool) -> Self {
        let step = |(rank, &[left, right, symbol]): (usize, &[u32; 3])| {
            (pair(left, right), Step { rank: rank as u32, symbol })
        };
        let steps = rules.iter().enumerate().rev().map(step).collect();
        Self { steps, seams: Seams::new(rules, symbols, is_word) }
    }

    /// Join the marked symbols in `out[start..]`, and drop the marks.
    pub fn apply(&self, merger: &mut Merger, out: &mut Vec<u32>, start: usize) -> Result<()> {
        let (mut read, mut write, mut run) = (start, start, Vec::new());
        while read < out.len() {
            let mut end = read + 1;
            while end < out.len() && self.seams.may_join(out[end - 1], out[end]) {
                end += 1;
            }
            if end == read + 1 {
                out[write] = out[read] & !SINGLE;
                write += 1;
            } else {
                run.clear();
                run.extend(out[read..end].iter().map(|symbol| symbol & !SINGLE));
                merger.merge(self, &mut run, 0)?;
                for &symbol in &run {
                    out[write] = symbol;
                    write += 1;
                }
            }
            read = end;
        }
        out.truncate(write);
        Ok(())
    }
}

impl Rules for Supermerges {
    const EVERYWHERE: bool = true;

    #[inline(always)]
    fn step(&self, left: u32, right: u32, _: Range<usize>, _: u32) -> Step {
        *self.steps.get(&pair(left, right)).unwrap_or(&Step::NONE)
    }
}

/// The pairs of words between which some supermerge can join, and by chance a few more. Cutting
/// a run everywhere else changes nothing, and leaves runs that are mostly of one or two words.
struct Seams(Box<[u64; 1 << (Seams::BITS - 6)]>);

impl Seams {
    const BITS: u32 = 20;

    fn new(rules: &[[u32; 3]], symbols: usize, is_word: impl Fn(u32) -> bool) -> Self {
        let mut halves = vec![Vec::new(); symbols];
        for &[left, right, result] in rules {
            halves[result as usize].push([left, right]);
        }
        // The same bytes can be made in several ways, so a token can have several edge words.
        let mut budget = 1000 * rules.len();
        let mut edge_words = |token: u32, side: usize, found: &mut Vec<u32>| {
            found.clear();
            found.push(token);
            let mut next = 0;
            while let Some(&token) = found.get(next) {
                for half in &halves[token as usize] {
                    budget = budget.checked_sub(found.len().pow(2))?;
                    if !found.contains(&half[side]) {
                        found.push(half[side]);
                    }
                }
                next += 1;
            }
            found.retain(|&token| is_word(token));
            Some(())
        };
        let mut seams = Self(Box::new([0; _]));
        let (mut lasts, mut firsts) = (Vec::new(), Vec::new());
        for &[left, right, _] in rules {
            if edge_words(left, 1, &mut lasts).and(edge_words(right, 0, &mut firsts)).is_none() {
                seams.0.fill(u64::MAX); // Too tangled to work out, so never cut.
                break;
            }
            for (last, first) in lasts.iter().flat_map(|a| firsts.iter().map(move |b| (a, b))) {
                let bit = Self::bit(last | SINGLE, first | SINGLE);
                seams.0[bit / 64] |= 1 << (bit % 64);
            }
        }
        seams
    }

    #[inline(always)]
    fn bit(left: u32, right: u32) -> usize {
        (pair(left, right).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - Self::BITS)) as usize
    }

    #[inline(always)]
    fn may_join(&self, left: u32, right: u32) -> bool {
        let bit = Self::bit(left, right);
        (self.0[bit / 64] >> (bit % 64)) as u32 & (left & right) >> 31 != 0
    }
}
