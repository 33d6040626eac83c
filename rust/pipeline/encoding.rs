//! Encodings as the pipeline gives them, with all but the ids made on demand.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use tokenizers::{
    InputSequence, Offsets, PaddingDirection, PaddingStrategy, PostProcessor, PostProcessorWrapper,
    Token, TruncationDirection, TruncationStrategy,
};

use super::{Encoder, Tokenizer};
use crate::error::{Result, Stop, fail};
use crate::parallel;

/// More is a mistake, and running out of memory would end the process.
const MAX_PADDING: usize = 1 << 28;

/// One text, whole or already cut into words.
pub enum Sequence<T> {
    /// Plain text.
    Text(T),
    /// Words, which are each encoded alone.
    Words(Vec<T>),
}

/// A sequence, and the second of a pair if there is one.
pub struct Input<T>(pub Sequence<T>, pub Option<Sequence<T>>);

impl<T: AsRef<str>> Sequence<T> {
    fn texts(&self) -> &[T] {
        match self {
            Self::Text(text) => std::slice::from_ref(text),
            Self::Words(words) => words,
        }
    }

    fn for_pipeline(&self) -> InputSequence<'_> {
        match self {
            Self::Text(text) => text.as_ref().into(),
            Self::Words(words) => words.iter().map(T::as_ref).collect::<Vec<_>>().into(),
        }
    }
}

impl<T: AsRef<str>> Input<T> {
    fn sequences(&self) -> impl Iterator<Item = &Sequence<T>> {
        std::iter::once(&self.0).chain(&self.1)
    }

    /// The size of its text.
    pub fn bytes(&self) -> usize {
        self.sequences().flat_map(Sequence::texts).map(|text| text.as_ref().len()).sum()
    }
}

/// The ids that a post-processor puts around one sequence, if it does nothing else to it.
#[derive(Clone, Default)]
pub(super) struct Frame {
    before: Vec<u32>,
    after: Vec<u32>,
}

impl Frame {
    pub(super) fn of(processor: Option<&PostProcessorWrapper>) -> Option<Self> {
        let Some(processor) = processor else { return Some(Self::default()) };
        let probe = Token::new(u32::MAX, String::new(), (0, 0));
        let framed = processor
            .process(tokenizers::Encoding::from_tokens(vec![probe], 0), None, true)
            .ok()?;
        let parts: Vec<_> = framed.get_ids().split(|&id| id == u32::MAX).collect();
        let [before, after] = parts[..] else { return None };
        let has_one_type = framed.get_type_ids().iter().all(|&kind| kind == 0);
        has_one_type.then(|| Self { before: before.into(), after: after.into() })
    }
}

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

    fn pad(&mut self, length: usize) {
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

impl Tokenizer {
    /// What the pipeline's `encode_batch_char_offsets` gives.
    pub fn encode_batch<T: AsRef<str> + Send + Sync>(
        self: &Arc<Self>,
        inputs: Vec<Input<T>>,
        add_special_tokens: bool,
        stop: &Stop,
    ) -> Result<Vec<Encoding<T>>> {
        let groups = parallel::groups(&inputs, Input::bytes);
        let threads = if groups.len() > 1 { parallel::default_threads() } else { 1 };
        let encode = |encoder: &mut Encoder, input: &Input<T>| {
            Ok(match self.encode_ids(encoder, input, add_special_tokens)? {
                Some(ids) => (ids, OnceLock::new()),
                None => {
                    let full = self.encode_full(encoder, input, add_special_tokens)?;
                    (Vec::new(), Box::new(full).into())
                }
            })
        };
        let results = parallel::map(
            &groups,
            threads,
            || self.pipeline_encoder(stop),
            |encoder, group| {
                group.iter().map(|input| encode(encoder, input)).collect::<Result<Vec<_>>>()
            },
        )?;
        let assemble = |(input, (ids, full)): (_, (Vec<u32>, _))| {
            let (tokenizer, real) = (self.clone(), 0..ids.len());
            Encoding { tokenizer, input, add_special_tokens, ids, real, full }
        };
        let mut encodings: Vec<_> =
            inputs.into_iter().zip(results.into_iter().flatten()).map(assemble).collect();

        if let Some(padding) = self.pipeline.get_padding() {
            let length = match padding.strategy {
                PaddingStrategy::Fixed(length) => length,
                PaddingStrategy::BatchLongest => {
                    encodings.iter().map(|e| e.ids().len()).max().unwrap_or(0)
                }
            };
            let multiple = padding.pad_to_multiple_of.unwrap_or(1).max(1);
            let Some(length @ ..=MAX_PADDING) = length.checked_next_multiple_of(multiple) else {
                fail!("padding to {length} tokens is over the limit of {MAX_PADDING}");
            };
            encodings.iter_mut().for_each(|encoding| encoding.pad(length));
        }
        Ok(encodings)
    }

    fn pipeline_encoder(&self, stop: &Stop) -> Encoder<'_> {
        self.encoder(self.pipeline.get_encode_special_tokens(), stop)
    }

    fn pad(&self, encoding: &mut tokenizers::Encoding, length: usize) {
        if let Some(p) = self.pipeline.get_padding() {
            encoding.pad(length, p.pad_id, p.pad_type_id, &p.pad_token, p.direction);
        }
    }

    /// The ids before padding, if they follow from the text's own by cutting and framing.
    fn encode_ids<T: AsRef<str>>(
        &self,
        encoder: &mut Encoder,
        input: &Input<T>,
        add_special_tokens: bool,
    ) -> Result<Option<Vec<u32>>> {
        let (Input(Sequence::Text(text), None), Some(frame)) = (input, &self.frame) else {
            return Ok(None);
        };
        let frame = if add_special_tokens { frame } else { &Frame::default() };
        let mut ids = Vec::with_capacity(text.as_ref().len() / 3 + 8);
        ids.extend(&frame.before);
        encoder.append_ids(text.as_ref().as_bytes(), &mut ids)?;
        if let Some(truncation) = self.pipeline.get_truncation()
            && let Some(excess @ 1..) =
                (ids.len() + frame.after.len()).checked_sub(truncation.max_length)
        {
            let own = frame.before.len()..ids.len();
            if excess + truncation.stride >= own.len()
                || truncation.strategy == TruncationStrategy::OnlySecond
            {
                return Ok(None);
            }
            ids.drain(match truncation.direction {
                TruncationDirection::Left => own.start..own.start + excess,
                TruncationDirection::Right => own.end - excess..own.end,
            });
            ids.shrink_to(truncation.max_length);
        }
        ids.extend(&frame.after);
        Ok(Some(ids))
    }

    fn encode_full<T: AsRef<str>>(
        &self,
        encoder: &mut Encoder,
        input: &Input<T>,
        add_special_tokens: bool,
    ) -> Result<tokenizers::Encoding> {
        let pipeline = &self.pipeline;
        if let (Some(truncation), Some(processor)) =
            (pipeline.get_truncation(), pipeline.get_post_processor())
            && let added = processor.added_tokens(input.1.is_some())
            && add_special_tokens
            && added > truncation.max_length
        {
            fail!("max_length {} leaves no room for {added} special tokens", truncation.max_length);
        }
        let as_text = pipeline.get_encode_special_tokens();
        let mut texts = input.sequences().flat_map(Sequence::texts);
        if texts.any(|text| self.segments(text.as_ref().as_bytes(), as_text).is_none()) {
            let input: tokenizers::EncodeInput = match &input.1 {
                Some(second) => (input.0.for_pipeline(), second.for_pipeline()).into(),
                None => input.0.for_pipeline().into(),
            };
            return Ok(pipeline.encode_char_offsets(input, add_special_tokens)?);
        }
        let first = self.encode_sequence(encoder, &input.0, 0)?;
        let second = input.1.as_ref().map(|second| self.encode_sequence(encoder, second, 1));
        Ok(pipeline.post_process(first, second.transpose()?, add_special_tokens)?)
    }

    fn encode_sequence<T: AsRef<str>>(
        &self,
        encoder: &mut Encoder,
        sequence: &Sequence<T>,
        type_id: u32,
    ) -> Result<tokenizers::Encoding> {
        let mut tokens = Vec::new();
        for (index, text) in (0..).zip(sequence.texts()) {
            let text = text.as_ref();
            let found = encoder.locate(text.as_bytes())?;
            let offsets = in_characters(text, found.spans);
            for ((id, offsets), word) in found.ids.into_iter().zip(offsets).zip(found.words) {
                let word = if matches!(sequence, Sequence::Text(_)) { word } else { index };
                tokens.push((id, self.model().name_of(id), offsets, Some(word), type_id));
            }
        }
        Ok(tokens.into_iter().collect())
    }
}

/// Byte spans, which start in order, as spans of the characters that they touch.
fn in_characters(text: &str, spans: Vec<Range<usize>>) -> impl Iterator<Item = Offsets> {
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
