//! Cutting text into words.

mod boundless;
pub(crate) mod dialect;
mod general;
mod gpt;
mod joins;
pub mod patterns;
mod scanner;
mod scripts;
#[cfg(test)]
mod tests;
mod text;
mod unicode;
mod window;

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::general::General;
pub use self::joins::Joins;
use self::scanner::{Grammar, Scan};
use self::scripts::Scripts;
use self::text::{Class, Text};
use crate::error::{Error, Result};

/// Whose reading of a pattern to follow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Dialect {
    /// Python's `regex` module, with Unicode 17.
    #[default]
    Regex,
    /// tiktoken, with Unicode 16.
    Tiktoken,
}

/// How text is cut into words.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SplitOptions {
    /// Words are its matches, and the gaps between them.
    pub pattern: String,
    /// If given, text is first cut into runs of one script, and runs of `scripts` use this.
    pub script_pattern: Option<String>,
    /// Names of Unicode scripts.
    pub scripts: Option<Vec<String>>,
    /// Whose reading of the patterns to follow.
    #[serde(default)]
    pub dialect: Dialect,
}

/// Cuts text into words; a `tokenizers` pre-tokenizer.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Saved", into = "Saved")]
pub struct Splitter {
    options: SplitOptions,
    main: Pattern,
    by_script: Option<(Scripts, Pattern)>,
}

impl TryFrom<SplitOptions> for Splitter {
    type Error = Error;

    fn try_from(options: SplitOptions) -> Result<Self> {
        let compile = |pattern| Pattern::new(pattern, options.dialect);
        let by_script = match &options.script_pattern {
            Some(pattern) => {
                let listed = options.scripts.as_deref().unwrap_or_default();
                Some((Scripts::new(listed)?, compile(pattern)?))
            }
            None => None,
        };
        Ok(Self { main: compile(&options.pattern)?, by_script, options })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type")]
enum Saved {
    HfboundSplit(SplitOptions),
}

impl TryFrom<Saved> for Splitter {
    type Error = Error;

    fn try_from(Saved::HfboundSplit(options): Saved) -> Result<Self> {
        options.try_into()
    }
}

impl From<Splitter> for Saved {
    fn from(splitter: Splitter) -> Self {
        Self::HfboundSplit(splitter.options)
    }
}

impl Splitter {
    /// A splitter with one pattern, in the dialect of Python's `regex` module.
    pub fn new(pattern: &str) -> Result<Self> {
        SplitOptions { pattern: pattern.into(), ..Default::default() }.try_into()
    }

    /// Whether its patterns all have scanners, so that it takes linear time.
    pub fn is_linear(&self) -> bool {
        let partner = self.by_script.iter().map(|(_, pattern)| pattern);
        partner.chain([&self.main]).all(|pattern| matches!(pattern, Pattern::Named(..)))
    }

    /// Give `sink` the words of `text` in order, a few hundred at a time, as byte offsets: each
    /// two neighbours bound a word. A byte that is not UTF-8 splits like punctuation.
    pub fn batches(&self, text: &[u8], sink: &mut dyn FnMut(&[usize]) -> Result<()>) -> Result<()> {
        let text = mask_invalid(text);
        let mut bounds = Bounds { offsets: [0; _], len: 1, sink };
        match &self.by_script {
            None => self.main.split(&text, 0, &mut bounds)?,
            Some((scripts, partner)) => scripts.runs(&text, |run, is_listed| {
                let pattern = if is_listed { partner } else { &self.main };
                pattern.split(&text[run.clone()], run.start, &mut bounds)
            })?,
        }
        bounds.flush()
    }

    /// The byte offset at which each word ends.
    pub fn word_ends(&self, text: &[u8]) -> Result<Vec<usize>> {
        let mut ends = Vec::new();
        self.batches(text, &mut |bounds| {
            ends.extend(&bounds[1..]);
            Ok(())
        })?;
        Ok(ends)
    }
}

/// Text of the same length, with `~` for each byte that is not UTF-8.
pub(crate) fn mask_invalid(bytes: &[u8]) -> Cow<'_, str> {
    simdutf8::basic::from_utf8(bytes).map(Cow::from).unwrap_or_else(|_| {
        let mask = |invalid: &[u8]| &"~~~"[..invalid.len()];
        bytes.utf8_chunks().flat_map(|chunk| [chunk.valid(), mask(chunk.invalid())]).collect()
    })
}

/// The most words in one batch.
pub(crate) const BATCH: usize = 320;

/// Word bounds on their way to the sink.
struct Bounds<'a> {
    offsets: [usize; BATCH + 1],
    len: usize,
    sink: &'a mut dyn FnMut(&[usize]) -> Result<()>,
}

impl Bounds<'_> {
    #[inline(always)]
    fn push(&mut self, end: usize) -> Result<()> {
        self.offsets[self.len] = end;
        self.advance(1)
    }

    /// Push `start + i` for each set bit `i`. Writing in eights spares most branches.
    #[inline(always)]
    fn push_bits(&mut self, start: usize, mut bits: u64) -> Result<()> {
        let count = bits.count_ones() as usize;
        let (eights, _) = self.offsets[self.len..][..64].as_chunks_mut::<8>();
        for eight in &mut eights[..count.div_ceil(8).max(2)] {
            for offset in eight {
                *offset = start + bits.trailing_zeros() as usize;
                bits &= bits.wrapping_sub(1);
            }
        }
        self.advance(count)
    }

    #[inline(always)]
    fn advance(&mut self, count: usize) -> Result<()> {
        self.len += count;
        if self.len + 64 > self.offsets.len() { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let len = std::mem::replace(&mut self.len, 1);
        (self.sink)(&self.offsets[..len])?;
        self.offsets[0] = self.offsets[len - 1];
        Ok(())
    }
}

#[derive(Clone, Debug)]
enum Pattern {
    Named(Scan, &'static [Class]),
    General(Arc<General>),
}

/// A named pattern, and its scanners: the best for this processor, then the portable one.
type Named = (&'static str, [Scan; 2]);

fn named() -> [Named; 8] {
    fn row<G: Grammar>(pattern: &'static str) -> Named {
        (pattern, [scanner::best::<G>(), scanner::portable::<G>])
    }
    [
        row::<gpt::Gpt2>(patterns::GPT2_REGEX),
        row::<gpt::Gpt4<false>>(patterns::GPT4_REGEX),
        row::<gpt::Gpt4<true>>(patterns::CL100K_REGEX),
        row::<gpt::Gpt4o>(patterns::GPT4O_REGEX),
        row::<gpt::Gpt4oLetters>(patterns::SCRIPT_SPECIFIC_GPT4O_REGEX),
        row::<boundless::WordLevel<false>>(patterns::WORD_LEVEL_REGEX),
        row::<boundless::WordLevel<true>>(patterns::SCRIPT_SPECIFIC_REGEX),
        row::<boundless::Ultimate>(patterns::ULTIMATE_PATTERN),
    ]
}

impl Pattern {
    fn new(pattern: &str, dialect: Dialect) -> Result<Self> {
        Ok(match named().into_iter().find(|(text, _)| *text == pattern) {
            Some((_, [best, _])) => Self::Named(best, text::classes(dialect)),
            None => Self::General(General::new(pattern, dialect)?.into()),
        })
    }

    /// Push the word ends in `text`, which starts at `offset` of a larger one.
    fn split(&self, text: &str, offset: usize, bounds: &mut Bounds) -> Result<()> {
        match self {
            Self::Named(scan, classes) => scan(Text::new(text, classes), offset, bounds),
            Self::General(general) => general.split(text, offset, bounds),
        }
    }
}
