//! The heart of BPE training: sequences, and the counts of their pairs as tokens merge and split.
//!
//! Each pair knows its places, so an operation costs only as much as it changes, however long
//! the sequences are.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use hashbrown::hash_map::Entry;
use hashbrown::{HashMap, HashSet};
use smallvec::SmallVec;

use super::progress::Progress;
use super::sequences::{END, Sequences, Weights};
use super::tokens::Tokens;
use crate::error::Result;

pub type Pair = [u32; 2];

/// A token's symbol is in the first of its cells. The rest have this bit, and the second and the
/// last also hold its width.
const INSIDE: u32 = 1 << 31;

#[derive(Default)]
struct Seen {
    /// Overlaps are counted, so for a symbol and itself this is only an upper bound.
    count: u64,
    /// Every place where the pair is, and some where it was.
    places: SmallVec<[u32; 4]>,
}

/// The greatest is the most frequent, and then the first by bytes.
type Candidate = (u64, Reverse<[Arc<[u8]>; 2]>, Pair);

pub struct Pairs {
    pub tokens: Tokens,
    cells: Vec<u32>,
    weights: Weights,
    occurrences: Vec<u64>,
    seen: HashMap<Pair, Seen>,
    /// Every pair whose count reaches `floor` is here with at least that count, or is in `grown`.
    /// Most pairs are too rare ever to enter.
    queue: BinaryHeap<Candidate>,
    floor: u64,
    grown: HashSet<Pair>,
    max_token_bytes: usize,
    /// Where each token was put, if [`Pairs::split`] will need that.
    places: Option<HashMap<u32, Vec<u32>>>,
}

impl Pairs {
    pub fn new(
        Sequences { cells, weights }: Sequences,
        tokens: Tokens,
        max_token_bytes: usize,
        progress: &Progress,
    ) -> Result<Self> {
        progress.begin("counting pairs", cells.len());
        let mut pairs = Self {
            occurrences: vec![0; tokens.len()],
            tokens,
            cells,
            weights,
            seen: HashMap::new(),
            queue: BinaryHeap::new(),
            floor: u64::MAX,
            grown: HashSet::new(),
            max_token_bytes,
            places: None,
        };
        for place in 1..pairs.cells.len() {
            progress.reach(place)?;
            if pairs.cells[place] != END {
                let weight = pairs.weights.at(place);
                pairs.occurrences[pairs.cells[place] as usize] += weight;
                pairs.add(place, place + 1, weight);
            }
        }
        Ok(pairs)
    }

    /// Call this before the first merge if tokens will be split. The first cells must be bytes.
    pub fn allow_splits(&mut self) {
        self.places = Some(HashMap::new());
    }

    pub fn occurrences(&self, symbol: u32) -> u64 {
        self.occurrences.get(symbol as usize).copied().unwrap_or(0)
    }

    /// The pair to merge next, with the number of merges that it makes. It must then be merged.
    pub fn pop_best(&mut self) -> Option<(Pair, u64)> {
        for pair in std::mem::take(&mut self.grown) {
            self.enqueue(pair, self.seen.get(&pair).map_or(0, |seen| seen.count));
        }
        loop {
            while let Some((bound, _, pair)) = self.queue.pop() {
                match self.exact_count(pair) {
                    count if count == bound => return Some((pair, count)),
                    count => self.enqueue(pair, count),
                }
            }
            if self.floor == 1 {
                return None;
            }
            let highest = self.seen.values().map(|seen| seen.count).max()?;
            self.floor = (highest.min(self.floor) / 4).max(1);
            let frequent = self.seen.iter().filter(|(_, seen)| seen.count >= self.floor);
            self.queue = frequent.filter_map(|(&p, seen)| self.candidate(p, seen.count)).collect();
        }
    }

    /// Join the pair everywhere. Gives the token, and whether a sequence became just that.
    pub fn merge(&mut self, pair: Pair, progress: &Progress) -> Result<(u32, bool)> {
        let (token, mut made_whole) = (self.tokens.join(pair), false);
        self.occurrences.resize(self.tokens.len(), 0);
        for places in self.take_places(pair).chunks(64) {
            progress.check()?;
            // These reads do not wait for each other, and leave the cells in the cache.
            std::hint::black_box(places.iter().fold(0, |all, &p| all ^ self.cells[p as usize]));
            for &place in places {
                if let Some(end) = self.end_of(pair, place as usize) {
                    let start = place as usize;
                    self.rewrite(start, end, &[(token, end - start)]);
                    made_whole |= self.cells[start - 1] == END && self.cells[end] == END;
                }
            }
        }
        Ok((token, made_whole))
    }

    /// Replace the token everywhere by its parts.
    pub fn split(&mut self, token: u32, parts: &[u32]) {
        let parts: Vec<_> = parts.iter().map(|&part| (part, self.tokens[part].len())).collect();
        let places = self.places.as_mut().and_then(|places| places.remove(&token));
        for place in places.into_iter().flatten().map(|place| place as usize) {
            if self.cells[place] == token {
                self.rewrite(place, self.after(place), &parts);
            }
        }
    }

    fn candidate(&self, pair: Pair, count: u64) -> Option<Candidate> {
        let bytes = pair.map(|symbol| self.tokens[symbol].clone());
        let fits = bytes[0].len() + bytes[1].len() <= self.max_token_bytes;
        fits.then_some((count, Reverse(bytes), pair))
    }

    fn enqueue(&mut self, pair: Pair, count: u64) {
        if count >= self.floor {
            self.queue.extend(self.candidate(pair, count));
        }
    }

    /// `aaa` holds one `(a, a)`. Working that out only at the head of the queue spares every
    /// change a walk along the run.
    fn exact_count(&mut self, pair: Pair) -> u64 {
        let Some(seen) = self.seen.get(&pair) else { return 0 };
        if pair[0] != pair[1] {
            return seen.count;
        }
        let (mut places, mut count, mut free) = (self.take_places(pair), 0, 0);
        places.retain(|&mut place| {
            let Some(end) = self.end_of(pair, place as usize) else { return false };
            if place as usize >= free {
                (count, free) = (count + self.weights.at(place as usize), end);
            }
            true
        });
        self.seen.entry(pair).and_modify(|seen| seen.places = places);
        count
    }

    fn take_places(&mut self, pair: Pair) -> SmallVec<[u32; 4]> {
        let seen = self.seen.get_mut(&pair);
        let mut places = seen.map(|seen| std::mem::take(&mut seen.places)).unwrap_or_default();
        places.sort_unstable();
        places
    }

    /// Where the pair ends, if it is still at this place.
    #[inline]
    fn end_of(&self, [left, right]: Pair, place: usize) -> Option<usize> {
        let middle = (self.cells[place] == left).then(|| self.after(place))?;
        (self.cells[middle] == right).then(|| self.after(middle))
    }

    #[inline]
    fn after(&self, place: usize) -> usize {
        place + width(self.cells[place + 1])
    }

    /// Put tokens of the given widths in the place of those in `start..end`.
    #[inline]
    fn rewrite(&mut self, start: usize, end: usize, tokens: &[(u32, usize)]) {
        let weight = self.weights.at(start);
        let before = start - width(self.cells[start - 1]);
        self.remove(before, start, weight);
        let mut place = start;
        while place < end {
            let next = self.after(place);
            self.remove(place, next, weight);
            self.occurrences[self.cells[place] as usize] -= weight;
            self.cells[place] = INSIDE;
            place = next;
        }
        let mut last = before;
        place = start;
        for &(token, width) in tokens {
            self.cells[place] = token;
            if width > 1 {
                self.cells[place + 1] = INSIDE | width as u32;
                self.cells[place + width - 1] = INSIDE | width as u32;
                if let Some(places) = &mut self.places {
                    places.entry(token).or_default().push(place as u32);
                }
            }
            self.occurrences[token as usize] += weight;
            self.add(last, place, weight);
            (last, place) = (place, place + width);
        }
        self.add(last, end, weight);
    }

    #[inline]
    fn add(&mut self, left: usize, right: usize, weight: u64) {
        let pair = [self.cells[left], self.cells[right]];
        if !pair.contains(&END) {
            let seen = self.seen.entry(pair).or_default();
            seen.count += weight;
            seen.places.push(left as u32);
            if seen.count >= self.floor {
                self.grown.insert(pair);
            }
        }
    }

    #[inline]
    fn remove(&mut self, left: usize, right: usize, weight: u64) {
        let pair = [self.cells[left], self.cells[right]];
        if !pair.contains(&END)
            && let Entry::Occupied(mut seen) = self.seen.entry(pair)
        {
            seen.get_mut().count -= weight;
            if seen.get().count == 0 {
                seen.remove();
            }
        }
    }
}

/// A token's width, from the cell after its first or from its last.
#[inline]
fn width(cell: u32) -> usize {
    if cell & INSIDE == 0 { 1 } else { (cell & !INSIDE) as usize }
}
