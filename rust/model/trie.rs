//! A double-array trie over bytes, for finding the tokens that start a text.
//!
//! The published ones keep the zero byte for themselves, are keyed by character, or report
//! matches by their end; SentencePiece's arithmetic needs them by their start.

use super::MAX_IDS;

const NO_ID: u32 = MAX_IDS as u32;

/// A node's child for `byte` is at `base ^ byte`, if that slot's label is `byte`. No two nodes
/// share a base, so the label is proof enough.
#[derive(Clone, Copy)]
pub struct Node {
    base: u32,
    /// The id above the label.
    entry: u32,
}

impl Node {
    /// The token that ends here.
    #[inline(always)]
    pub fn id(self) -> Option<u32> {
        Some(self.entry >> 8).filter(|&id| id != NO_ID)
    }
}

pub struct Trie(Vec<Node>);

impl Trie {
    /// If bytes occur twice, the later id wins.
    pub fn new<'a>(tokens: impl Iterator<Item = (&'a [u8], u32)>) -> Self {
        let mut tokens: Vec<_> = tokens.collect();
        tokens.sort_unstable();
        let mut builder = Builder::default();
        builder.grow();
        (builder.is_taken[0], builder.is_base[0]) = (true, true); // The root, and every leaf's base.
        let mut pending = vec![(0, 0, &tokens[..])];
        while let Some((slot, depth, tokens)) = pending.pop() {
            let (ending, longer) = tokens.split_at(tokens.partition_point(|t| t.0.len() == depth));
            if let Some(&(_, id)) = ending.last() {
                builder.nodes[slot].entry = id << 8 | builder.nodes[slot].entry & 0xFF;
            }
            let children = pending.len();
            let branches = longer.chunk_by(|a, b| a.0[depth] == b.0[depth]);
            pending.extend(
                branches.map(|branch| (usize::from(branch[0].0[depth]), depth + 1, branch)),
            );
            if !longer.is_empty() {
                let base = builder.claim(pending[children..].iter().map(|child| child.0));
                builder.nodes[slot].base = base as u32;
                pending[children..].iter_mut().for_each(|child| child.0 ^= base);
            }
        }
        Self(builder.nodes)
    }

    #[inline(always)]
    pub fn root(&self) -> Node {
        self.0[0]
    }

    #[inline(always)]
    pub fn child(&self, node: Node, byte: u8) -> Option<Node> {
        let child = self.0[(node.base ^ u32::from(byte)) as usize];
        (child.entry as u8 == byte).then_some(child)
    }

    /// The id and length of the longest token that starts `text`.
    #[inline(always)]
    pub fn longest(&self, text: &[u8]) -> Option<(u32, usize)> {
        let (mut node, mut best) = (self.root(), (NO_ID, 0));
        for (len, &byte) in (1..).zip(text) {
            let Some(child) = self.child(node, byte) else { break };
            node = child;
            let id = node.entry >> 8;
            best = std::hint::select_unpredictable(id != NO_ID, (id, len), best);
        }
        Some(best).filter(|&(_, len)| len > 0)
    }
}

#[derive(Default)]
struct Builder {
    nodes: Vec<Node>,
    is_taken: Vec<bool>,
    is_base: Vec<bool>,
    search_from: usize,
}

impl Builder {
    /// Add 256 slots. Their labels point at a base that no node gets, so they match nothing.
    fn grow(&mut self) {
        self.nodes.extend((0..256).map(|slot| Node { base: 0, entry: NO_ID << 8 | slot ^ 0xFF }));
        self.is_taken.extend([false; 256]);
        self.is_base.extend((0..256).map(|base| base == 0xFF));
    }

    /// Take slots for children with these labels, and give their base.
    fn claim(&mut self, labels: impl Iterator<Item = usize> + Clone) -> usize {
        let first = labels.clone().next().unwrap_or(0);
        // Old gaps are given up, which keeps building linear and a token's nodes close together.
        self.search_from = self.search_from.max(self.nodes.len().saturating_sub(512));
        let mut slot = self.search_from;
        let base = loop {
            if slot == self.nodes.len() {
                self.grow();
            }
            let base = slot ^ first;
            if self.is_taken[slot] {
                self.search_from += usize::from(slot == self.search_from);
            } else if !self.is_base[base]
                && labels.clone().all(|label| !self.is_taken[base ^ label])
            {
                break base;
            }
            slot += 1;
        };
        self.is_base[base] = true;
        for label in labels {
            self.is_taken[base ^ label] = true;
            self.nodes[base ^ label].entry = NO_ID << 8 | label as u32;
        }
        base
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn longest_match_equals_a_plain_search() {
        let mut rng = fastrand::Rng::with_seed(3);
        for letters in [1, 3, 255] {
            let mut word =
                || -> Vec<u8> { (0..rng.usize(1..7)).map(|_| rng.u8(..=letters)).collect() };
            let tokens: Vec<Vec<u8>> = (0..2000).map(|_| word()).collect();
            let trie = Trie::new(tokens.iter().map(Vec::as_slice).zip(0..));
            for token in &tokens {
                for text in [word(), [token.clone(), word()].concat()] {
                    let matches =
                        tokens.iter().zip(0..).filter(|(token, _)| text.starts_with(token));
                    let plain = matches.map(|(token, id)| (token.len(), id)).max();
                    assert_eq!(trie.longest(&text), plain.map(|(len, id)| (id, len)));
                }
            }
        }
    }
}
