//! Encodings as the pipeline gives them, with all but the ids made on demand.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use tokenizers::{Offsets, PaddingDirection, PostProcessorWrapper, TruncationDirection};

use super::{Frame, Input, Sequence, Tokenizer};
use crate::error::{Result, Stop};

/// The result of encoding one [`Input`]. Offsets count characters.
pub struct Encoding<T> {
    /// The tokenizer as it was then.
    tokenizer: Arc<Tokenizer>,
    input: Input<T>,
    add_special_tokens: bool,
    ids: Vec<u32>,
    /// The ids that are not padding.
    real: Range<usize>,
    full: OnceLock<Box<tokenizers::Encoding>>,
}

impl<T: AsRef<str>> Encoding<T> {
    /// With either its ids or all of it.
    pub(super) fn new(
        tokenizer: Arc<Tokenizer>,
        input: Input<T>,
        add_special_tokens: bool,
        (ids, full): (Vec<u32>, OnceLock<Box<tokenizers::Encoding>>),
    ) -> Self {
        Self { tokenizer, input, add_special_tokens, real: 0..ids.len(), ids, full }
    }

    /// The ids.
    pub fn ids(&self) -> &[u32] {
        self.full.get().map_or(&self.ids, |full| full.get_ids())
    }

    /// 1 for each token, and 0 for padding.
    pub fn attention_mask(&self) -> Cow<'_, [u32]> {
        match self.full.get() {
            Some(full) => full.get_attention_mask().into(),
            None => (0..self.ids.len()).map(|i| u32::from(self.real.contains(&i))).collect(),
        }
    }

    /// Each token's type.
    pub fn type_ids(&self) -> Cow<'_, [u32]> {
        let of_padding = self.tokenizer.pipeline.get_padding().map_or(0, |p| p.pad_type_id);
        match self.full.get() {
            Some(full) => full.get_type_ids().into(),
            None => self.attention_mask().iter().map(|real| (1 - real) * of_padding).collect(),
        }
    }

    /// 2 for a pair, else 1.
    pub fn n_sequences(&self) -> usize {
        self.full.get().map_or(1, |full| full.n_sequences())
    }

    /// The characters that each token stands for.
    pub fn offsets(&self) -> Result<Cow<'_, [Offsets]>> {
        let Tokenizer { pipeline, frame, .. } = &*self.tokenizer;
        // Other post-processors may trim offsets, and a normalizer may reorder them.
        let is_unusual = pipeline.get_normalizer().is_some()
            || !matches!(
                pipeline.get_post_processor(),
                None | Some(PostProcessorWrapper::Template(_))
            );
        let (None, Sequence::Text(text), Some(frame), false) =
            (self.full.get(), &self.input.0, frame, is_unusual)
        else {
            return Ok(self.full()?.get_offsets().into());
        };
        let frame = if self.add_special_tokens { frame } else { &Frame::default() };
        let own = self.real.start + frame.before.len()..self.real.end - frame.after.len();
        let mut encoder = self.tokenizer.pipeline_encoder(&Stop::default());
        let spans = encoder.locate(text.as_ref().as_bytes())?.spans;
        let cuts_left =
            pipeline.get_truncation().is_some_and(|t| t.direction == TruncationDirection::Left);
        let cut = if cuts_left { spans.len() - own.len() } else { 0 };
        let mut offsets = vec![(0, 0); self.ids.len()];
        for (slot, span) in
            offsets[own].iter_mut().zip(in_characters(text.as_ref(), spans).skip(cut))
        {
            *slot = span;
        }
        Ok(offsets.into())
    }

    /// Everything else.
    pub fn full(&self) -> Result<&tokenizers::Encoding> {
        if let Some(full) = self.full.get() {
            return Ok(full);
        }
        let mut encoder = self.tokenizer.pipeline_encoder(&Stop::default());
        let mut full =
            self.tokenizer.encode_full(&mut encoder, &self.input, self.add_special_tokens)?;
        self.tokenizer.pad(&mut full, self.ids.len());
        Ok(self.full.get_or_init(|| full.into()))
    }

    pub(super) fn pad(&mut self, length: usize) {
        let Some(padding) = self.tokenizer.pipeline.get_padding() else { return };
        if let Some(full) = self.full.get_mut() {
            return self.tokenizer.pad(full, length);
        }
        let extra = length.saturating_sub(self.ids.len());
        self.ids.resize(self.ids.len() + extra, padding.pad_id);
        if matches!(padding.direction, PaddingDirection::Left) {
            self.ids.rotate_right(extra);
            self.real = extra..self.ids.len();
        }
    }
}

/// Byte spans, which start in order, as spans of the characters that they touch.
pub(super) fn in_characters(text: &str, spans: Vec<Range<usize>>) -> impl Iterator<Item = Offsets> {
    let count = |bytes: Range<usize>| bytes.filter(|&at| text.is_char_boundary(at)).count();
    let (is_ascii, mut counted, mut chars) = (text.is_ascii(), 0, 0);
    spans.into_iter().map(move |span| {
        if is_ascii {
            return (span.start, span.end);
        }
        chars += count(std::mem::replace(&mut counted, span.start)..span.start);
        (chars - usize::from(!text.is_char_boundary(span.start)), chars + count(span))
    })
}
