//! The texts in JSON records. Whatever is unusual is left to the plain readers in Python, which
//! also word the errors. Strings are read here: `serde_json` would take a third of encoding's
//! time.

use std::ops::Range;

use serde::de::IgnoredAny;

/// The texts of some records, in one buffer.
pub struct Texts {
    pub bytes: Vec<u8>,
    /// For each record, where its text is; `None` if it has no string in the field.
    pub places: Vec<Option<Range<usize>>>,
}

pub fn texts(mut block: &[u8], field: &str) -> Texts {
    let (mut bytes, mut places) = (Vec::with_capacity(block.len() + WINDOW), Vec::new());
    while !block.is_empty() {
        let end = memchr::memchr(b'\n', block).map_or(block.len(), |at| at + 1);
        let line = simdutf8::basic::from_utf8(&block[..end]).ok();
        let found = line.and_then(|line| record(line, field, &mut bytes));
        places.push(found.and_then(|(text, rest)| skip_blanks(rest).is_empty().then_some(text)));
        block = &block[end..];
    }
    Texts { bytes, places }
}

/// The texts of the records that `block` starts with, and how many bytes those take up.
///
/// A record is taken with the `separator` after it, and only if another is seen to follow. So the
/// caller can go on from there, in the state in which it began.
pub fn leading_texts(block: &[u8], field: &str, separator: &str) -> (Texts, usize) {
    let valid = simdutf8::compat::from_utf8(block).map_or_else(|bad| bad.valid_up_to(), str::len);
    let mut rest = simdutf8::basic::from_utf8(&block[..valid]).unwrap_or_default();
    let (mut bytes, mut places) = (Vec::with_capacity(valid + WINDOW), Vec::new());
    while let Some((text, more)) = record(rest, field, &mut bytes)
        && let Some(next) = skip_blanks(more).strip_prefix(separator)
        && after(next, '{').is_some()
    {
        places.push(Some(text));
        rest = next;
    }
    (Texts { bytes, places }, valid - rest.len())
}

/// Append the text of the record that `json` starts with. Give where it is, and what follows.
fn record<'a>(json: &'a str, field: &str, out: &mut Vec<u8>) -> Option<(Range<usize>, &'a str)> {
    let (mut rest, mut text) = (after(json, '{')?, None);
    loop {
        let start = out.len();
        rest = after(string(rest, out)?, ':')?;
        let is_text = &out[start..] == field.as_bytes();
        out.truncate(start);
        if is_text {
            rest = string(rest, out)?;
            text = Some(start..out.len());
        } else {
            let mut values = serde_json::Deserializer::from_str(rest).into_iter::<IgnoredAny>();
            values.next()?.ok()?;
            rest = &rest[values.byte_offset()..];
        }
        match after(rest, ',') {
            Some(more) => rest = more,
            None => return text.zip(after(rest, '}')),
        }
    }
}

fn skip_blanks(text: &str) -> &str {
    text.trim_start_matches([' ', '\t', '\r', '\n'])
}

fn after(text: &str, mark: char) -> Option<&str> {
    skip_blanks(text).strip_prefix(mark)
}

const WINDOW: usize = 64;

/// Append the string that `text` starts with, and give what follows it.
fn string<'a>(text: &'a str, out: &mut Vec<u8>) -> Option<&'a str> {
    let text = after(text, '"')?;
    let (bytes, mut at) = (text.as_bytes(), 0);
    loop {
        let (start, mut marks) = (at, specials(bytes.get(at..)?));
        while marks != 0 {
            let special = start + marks.trailing_zeros() as usize;
            marks &= marks - 1;
            if special >= at {
                copy(&bytes[at..], special - at, out);
                match bytes.get(special)? {
                    b'\\' => at = special + escape(&bytes[special..], out)?,
                    b'"' => return Some(&text[special + 1..]),
                    _ => return None,
                }
            }
        }
        let plain = (start + WINDOW).saturating_sub(at);
        copy(&bytes[at..], plain, out);
        at += plain;
    }
}

/// A bit for each quote, backslash and control character in a window, and for each byte it lacks.
#[inline(always)]
fn specials(bytes: &[u8]) -> u64 {
    let mut flags = bytes.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; WINDOW];
        padded[..bytes.len()].copy_from_slice(bytes);
        padded
    });
    for flag in &mut flags {
        *flag = u8::from((*flag == b'"') | (*flag == b'\\') | (*flag < 0x20));
    }
    // The product gathers the low bits of eight bytes in its top byte.
    let gather = |eight| u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rev().fold(0, |bits, &eight| bits << 8 | gather(eight))
}

/// Append at most a window's bytes. A copy of fixed size has no branches.
#[inline(always)]
fn copy(bytes: &[u8], len: usize, out: &mut Vec<u8>) {
    let end = out.len() + len;
    match bytes.first_chunk::<WINDOW>() {
        Some(window) => out.extend_from_slice(window),
        None => out.extend_from_slice(&bytes[..len]),
    }
    out.truncate(end);
}

/// Append what the escape at the start of `bytes` stands for, and give its length.
#[inline(always)]
fn escape(bytes: &[u8], out: &mut Vec<u8>) -> Option<usize> {
    const MEANINGS: [u8; 256] = {
        let (mut table, letters, mut i) = ([0; 256], b"\"\\/bfnrt", 0);
        while i < letters.len() {
            table[letters[i] as usize] = b"\"\\/\x08\x0C\n\r\t"[i];
            i += 1;
        }
        table
    };
    let meaning = MEANINGS[usize::from(*bytes.get(1)?)];
    if meaning != 0 {
        out.push(meaning);
        return Some(2);
    }
    let unit = |at: usize| {
        let digits = bytes.get(at..at + 6)?.strip_prefix(br"\u")?;
        digits.iter().try_fold(0, |code, &digit| Some(code << 4 | char::from(digit).to_digit(16)?))
    };
    let (code, len) = match unit(0)? {
        high @ 0xD800..0xDC00 => {
            let low = unit(6).filter(|low| (0xDC00..0xE000).contains(low))?;
            (0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00), 12)
        }
        code => (code, 6),
    };
    let (letter, mut utf8) = (char::from_u32(code)?, [0; 4]);
    let end = out.len() + letter.encode_utf8(&mut utf8).len();
    out.extend_from_slice(&utf8);
    out.truncate(end);
    Some(len)
}
