//! What BufferPiece does to text before it looks for pieces: NFC, then SentencePiece's spaces.

use std::ops::Range;

use unicode_normalization::char::canonical_combining_class;
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

/// SentencePiece's settings for spaces.
#[derive(Clone, Copy)]
pub struct Spaces {
    pub remove_extra: bool,
    pub add_before: bool,
    pub add_after: bool,
}

/// Whether NFC leaves this character alone, and treats what comes before it on its own.
fn is_stable(letter: char) -> bool {
    letter < '\u{300}'
        || canonical_combining_class(letter) == 0
            && is_nfc_quick([letter].into_iter()) == IsNormalized::Yes
}

/// Call `each` with each stretch of `text` that NFC changes, and what it becomes.
fn nfc_changes(text: &[u8], mut each: impl FnMut(Range<usize>, &str)) {
    let text = crate::split::mask_invalid(text);
    let mut at = 0;
    // Characters from U+0300 on start with a byte from 0xCC on.
    while let Some(skipped) = text.as_bytes()[at..].iter().position(|&byte| byte >= 0xCC) {
        at += skipped;
        let len = text[at..].find(is_stable).unwrap_or(text.len() - at);
        if len > 0 {
            let start = text[..at].char_indices().next_back().map_or(0, |(start, _)| start);
            let (stretch, range) = (&text[start..at + len], start..at + len);
            let composed: String = stretch.nfc().collect();
            if composed != stretch {
                // Neither composes. A space may yet collapse, and `~` may mask an invalid byte.
                let kept = usize::from(stretch.starts_with([' ', '~']));
                each(range.start + kept..range.end, &composed[kept..]);
            }
        }
        at += len.max(text[at..].chars().next().map_or(1, char::len_utf8));
    }
}

impl Spaces {
    pub fn normalise(self, text: &[u8]) -> Vec<u8> {
        let mut out = Vec::with_capacity(text.len() + 1);
        self.rewrite(text, &mut out, |out, _, bytes, _| out.extend_from_slice(bytes));
        out
    }

    /// For each byte of the normalised text, the bytes of `text` that it came from.
    pub fn origins(self, text: &[u8]) -> Vec<Range<usize>> {
        let mut origins = Vec::new();
        self.rewrite(text, &mut origins, |origins, from, bytes, is_copy| {
            let origin =
                |i| if is_copy { from.start + i..from.start + i + 1 } else { from.clone() };
            origins.extend((0..bytes.len()).map(origin));
        });
        origins
    }

    /// `emit` gets each stretch of the result, where it came from, and whether it is a copy.
    fn rewrite<T>(
        self,
        text: &[u8],
        out: &mut T,
        emit: impl Fn(&mut T, Range<usize>, &[u8], bool),
    ) {
        let mut kept = 0..text.len();
        if self.remove_extra {
            kept.start = text.iter().take_while(|&&byte| byte == b' ').count();
            kept.end -= text[kept.start..].iter().rev().take_while(|&&byte| byte == b' ').count();
        }
        if kept.is_empty() {
            return;
        }
        let copy = |out: &mut T, mut range: Range<usize>| {
            while self.remove_extra
                && let Some(found) = memchr::memmem::find(&text[range.clone()], b"  ")
            {
                let first = range.start + found;
                let end = first + text[first..range.end].iter().take_while(|&&b| b == b' ').count();
                emit(out, range.start..first, &text[range.start..first], true);
                emit(out, first..end, b" ", false);
                range.start = end;
            }
            emit(out, range.clone(), &text[range], true);
        };
        if self.add_before {
            emit(out, kept.start..kept.start, b" ", false);
        }
        let mut at = kept.start;
        nfc_changes(&text[kept.clone()], |changed, composed| {
            let changed = kept.start + changed.start..kept.start + changed.end;
            copy(out, at..changed.start);
            at = changed.end;
            emit(out, changed, composed.as_bytes(), false);
        });
        copy(out, at..kept.end);
        if self.add_after {
            emit(out, kept.end..kept.end, b" ", false);
        }
    }
}
