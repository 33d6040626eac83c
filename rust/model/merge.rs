//! The loop that every kind of BPE here shares: apply the step of lowest rank, leftmost first.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::NONE;
use crate::error::{Result, Stop, fail};

/// Up to this many parts, looking at them all is quicker than keeping a heap.
const FEW: usize = 48;

/// What can happen to a part next: it and its right neighbour become `symbol`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    pub rank: u32,
    /// [`NONE`] if the part breaks up instead.
    pub symbol: u32,
}

impl Step {
    pub const NONE: Self = Self { rank: NONE, symbol: NONE };
}

pub trait Rules {
    /// Whether a step is applied everywhere before any that it makes possible.
    const EVERYWHERE: bool = false;

    /// The next step of `left`, followed by `right` ([`NONE`] at the end). Together they cover
    /// `span` of the input. `clock` is one more than the rank of the step before.
    fn step(&self, left: u32, right: u32, span: Range<usize>, clock: u32) -> Step;

    /// What a symbol breaks into, with the length of each.
    fn pieces(&self, _symbol: u32) -> &[(u32, u32)] {
        &[]
    }
}

/// A part lives at the index where it starts in the input.
#[derive(Clone, Copy)]
struct Part {
    symbol: u32,
    previous: u32,
    end: u32,
    becomes: u32,
}

/// Buffers that are kept between words.
#[derive(Default)]
pub struct Merger {
    parts: Vec<Part>,
    /// Each part's next rank, above its index, so that the smallest is the one to apply.
    keys: Vec<u64>,
    heap: BinaryHeap<Reverse<u64>>,
    /// Parts whose steps wait until the current one has been applied everywhere.
    waiting: Vec<u32>,
    pub stop: Stop,
}

const IDLE: u64 = (NONE as u64) << 32;

impl Merger {
    /// Replace the symbols in `symbols[start..]` by what the rules make of them.
    #[inline]
    pub fn merge(
        &mut self,
        rules: &impl Rules,
        symbols: &mut Vec<u32>,
        start: usize,
    ) -> Result<()> {
        match symbols.len() - start {
            ..2 => Ok(()),
            2..=FEW => self.run::<_, false>(rules, symbols, start),
            len if len >= NONE as usize => {
                fail!("a word of {len} bytes is over the limit of 4 GiB")
            }
            len => {
                let result = self.run::<_, true>(rules, symbols, start);
                if len > 1 << 16 {
                    *self = Self { stop: self.stop.clone(), ..Default::default() };
                }
                result
            }
        }
    }

    fn run<R: Rules, const HEAP: bool>(
        &mut self,
        rules: &R,
        symbols: &mut Vec<u32>,
        start: usize,
    ) -> Result<()> {
        self.parts.clear();
        self.parts.extend((0u32..).zip(symbols.drain(start..)).map(|(at, symbol)| Part {
            symbol,
            previous: at.wrapping_sub(1),
            end: at + 1,
            becomes: NONE,
        }));
        let len = self.parts.len() as u32;
        self.keys.clear();
        self.keys.resize(len as usize, IDLE);
        self.heap.clear();
        self.waiting.clear();
        (0..len).for_each(|at| self.plan::<R, HEAP>(rules, at, 0));

        let mut clock = 0;
        loop {
            let key = self.lowest::<HEAP>();
            let (rank, at) = ((key >> 32) as u32, key as u32);
            if R::EVERYWHERE && !self.waiting.is_empty() && rank != clock - 1 {
                while let Some(at) = self.waiting.pop() {
                    self.plan::<R, HEAP>(rules, at, 0);
                }
            } else if rank == NONE {
                break;
            } else {
                if HEAP {
                    self.stop.check()?;
                }
                clock = rank + 1;
                self.apply::<R, HEAP>(rules, at, clock);
            }
        }
        let mut at = 0;
        while let Some(part) = self.parts.get(at) {
            symbols.push(part.symbol);
            at = part.end as usize;
        }
        Ok(())
    }

    #[inline(always)]
    fn lowest<const HEAP: bool>(&mut self) -> u64 {
        if !HEAP {
            return self.keys.iter().fold(IDLE, |lowest, &key| lowest.min(key));
        }
        while let Some(&Reverse(key)) = self.heap.peek() {
            if self.keys[key as u32 as usize] == key {
                return key;
            }
            self.heap.pop();
        }
        IDLE
    }

    #[inline(always)]
    fn apply<R: Rules, const HEAP: bool>(&mut self, rules: &R, at: u32, clock: u32) {
        let part = self.parts[at as usize];
        if part.becomes == NONE {
            let mut start = at;
            for &(symbol, len) in rules.pieces(part.symbol) {
                self.place(start, symbol, start + len);
                start += len;
            }
            let mut start = at;
            while start < part.end {
                self.plan::<R, HEAP>(rules, start, clock);
                start = self.parts[start as usize].end;
            }
        } else {
            self.keys[part.end as usize] = IDLE;
            self.place(at, part.becomes, self.parts[part.end as usize].end);
            self.plan::<R, HEAP>(rules, at, clock);
        }
        if at > 0 {
            self.plan::<R, HEAP>(rules, part.previous, clock);
        }
    }

    #[inline(always)]
    fn place(&mut self, at: u32, symbol: u32, end: u32) {
        let part = &mut self.parts[at as usize];
        (part.symbol, part.end) = (symbol, end);
        if let Some(next) = self.parts.get_mut(end as usize) {
            next.previous = at;
        }
    }

    /// Work out the next step of the part at `at`.
    #[inline(always)]
    fn plan<R: Rules, const HEAP: bool>(&mut self, rules: &R, at: u32, clock: u32) {
        let part = self.parts[at as usize];
        let next = self.parts.get(part.end as usize);
        let (right, end) = next.map_or((NONE, part.end), |next| (next.symbol, next.end));
        let mut step = rules.step(part.symbol, right, at as usize..end as usize, clock);
        if R::EVERYWHERE && step.rank < clock {
            self.waiting.push(at);
            step = Step::NONE;
        }
        let key = u64::from(step.rank) << 32 | u64::from(at);
        (self.keys[at as usize], self.parts[at as usize].becomes) = (key, step.symbol);
        if HEAP && step.rank != NONE {
            self.heap.push(Reverse(key));
        }
    }
}
