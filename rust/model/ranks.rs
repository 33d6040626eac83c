//! BPE that looks up the joined bytes of two parts: tiktoken's, and SentencePiece's.

use std::ops::Range;

use hashbrown::HashMap;
use serde::Deserialize;

use super::merge::{Merger, Rules, Step};
use super::vocab::Vocab;
use super::{NONE, Spelled};
use crate::Result;

#[derive(Deserialize)]
pub struct Description<'a> {
    #[serde(borrow)]
    pub vocab: Vec<Spelled<'a>>,
}

pub struct Ranks {
    /// Tokens of two to seven bytes, which most lookups ask for.
    short: HashMap<u64, u32>,
    /// Each id's rank; empty if that is the id itself.
    ranks: Vec<u32>,
}

/// Two to seven bytes and their length, as one number.
#[inline(always)]
fn short_key(bytes: &[u8]) -> u64 {
    let len = bytes.len();
    let value = match (bytes.first_chunk(), bytes.last_chunk()) {
        (Some(&head), Some(&tail)) => {
            u64::from(u32::from_le_bytes(head))
                | u64::from(u32::from_le_bytes(tail)) << (8 * (len - 4))
        }
        _ => {
            u64::from(bytes[0])
                | u64::from(bytes[1]) << 8
                | u64::from(bytes[len - 1]) << (8 * (len - 1))
        }
    };
    value | (len as u64) << 56
}

impl Ranks {
    pub fn new(vocab: &Vocab, ranks: Vec<u32>) -> Self {
        let short = || vocab.tokens().filter(|(token, _)| (2..8).contains(&token.len()));
        let mut table = HashMap::with_capacity(short().count());
        table.extend(short().map(|(token, id)| (short_key(token), id)));
        Self { short: table, ranks }
    }

    #[inline(always)]
    fn id(&self, bytes: &[u8], vocab: &Vocab) -> Option<u32> {
        match bytes.len() {
            ..2 => None,
            2..8 => self.short.get(&short_key(bytes)).copied(),
            _ => vocab.id(bytes),
        }
    }

    /// As tiktoken does: a word that is a token is that token, whether merges reach it or not.
    pub fn encode_word(
        &self,
        word: &[u8],
        vocab: &Vocab,
        merger: &mut Merger,
        out: &mut Vec<u32>,
    ) -> Result<()> {
        match self.id(word, vocab) {
            Some(id) => out.push(id),
            None => self.merge(word, vocab, merger, out)?,
        }
        Ok(())
    }

    pub fn merge(
        &self,
        word: &[u8],
        vocab: &Vocab,
        merger: &mut Merger,
        out: &mut Vec<u32>,
    ) -> Result<()> {
        let start = out.len();
        vocab.append_byte_ids(word, out)?;
        merger.merge(&Word { model: self, vocab, word }, out, start)
    }
}

struct Word<'a> {
    model: &'a Ranks,
    vocab: &'a Vocab,
    word: &'a [u8],
}

impl Rules for Word<'_> {
    #[inline(always)]
    fn step(&self, _: u32, right: u32, span: Range<usize>, _: u32) -> Step {
        if right == NONE {
            return Step::NONE;
        }
        let symbol = self.model.id(&self.word[span], self.vocab).unwrap_or(NONE);
        Step { rank: *self.model.ranks.get(symbol as usize).unwrap_or(&symbol), symbol }
    }
}
