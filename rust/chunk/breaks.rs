//! Places to cut that need no knowledge of a language. Each search gives the last among `ends`.

use std::ops::{Range, RangeInclusive};

pub type Ends = RangeInclusive<usize>;

/// The start of the character that holds the byte `at`. A byte that is not UTF-8 is a character.
pub fn char_at_or_before(text: &[u8], at: usize) -> usize {
    if text.get(at).is_none_or(|byte| byte & 0xC0 != 0x80) {
        return at.min(text.len());
    }
    (at.saturating_sub(3)..at).find(|&start| start + char_len(text, start) > at).unwrap_or(at)
}

/// The end of the character that holds the byte `at`.
pub fn char_after(text: &[u8], at: usize) -> usize {
    let start = char_at_or_before(text, at);
    text.len().min(start + char_len(text, start))
}

fn char_len(text: &[u8], at: usize) -> usize {
    char_at(text, at).map_or(1, char::len_utf8)
}

fn char_at(text: &[u8], at: usize) -> Option<char> {
    text[at..text.len().min(at + 4)].utf8_chunks().next()?.valid().chars().next()
}

/// The characters before `end`, last first, each with the place where it ends.
fn chars_before(text: &[u8], mut end: usize) -> impl Iterator<Item = (usize, char)> {
    std::iter::from_fn(move || {
        let start = char_at_or_before(text, end.checked_sub(1)?);
        let letter = char_at(text, start).unwrap_or(char::REPLACEMENT_CHARACTER);
        Some((std::mem::replace(&mut end, start), letter))
    })
}

fn chars_among(text: &[u8], ends: &Ends) -> impl Iterator<Item = (usize, char)> {
    chars_before(text, *ends.end()).take_while(|(end, _)| end >= ends.start())
}

fn line_ends(text: &[u8], ends: &Ends) -> impl Iterator<Item = usize> {
    let first = *ends.start();
    memchr::memrchr_iter(b'\n', &text[first - 1..*ends.end()]).map(move |offset| first + offset)
}

pub fn line(text: &[u8], ends: &Ends) -> Option<usize> {
    line_ends(text, ends).next()
}

pub fn blank(text: &[u8], ends: &Ends) -> Option<usize> {
    let is_ink = |byte: &&u8| !matches!(byte, b' ' | b'\t' | b'\r' | b'\x0C');
    line_ends(text, ends).find(|&end| text[..end - 1].iter().rfind(is_ink) == Some(&b'\n'))
}

/// After a full stop or the like, any closing quotes, and as much of the space as is allowed.
pub fn sentence(text: &[u8], ends: &Ends) -> Option<usize> {
    let closes = |letter: char| "\"')]*_”’»」』）".contains(letter);
    let is_sentence_end = |end: usize| {
        let next = char_at(text, end).unwrap_or(' ');
        match chars_before(text, end).take(4).find(|&(_, letter)| !closes(letter)) {
            // A small letter after it suggests an abbreviation.
            Some((_, '.' | '!' | '?' | '…' | '؟' | '۔' | '।' | '።' | '။' | '។')) => {
                let after = char_at(text, char_after(text, end));
                is_space(next) && !after.is_some_and(char::is_lowercase)
            }
            Some((_, '。' | '！' | '？')) => !closes(next) && !"。！？".contains(next),
            _ => false,
        }
    };
    let (end, _) = chars_among(text, ends).find(|&(end, _)| is_sentence_end(end))?;
    Some(end + text[end..*ends.end()].iter().take_while(|&&byte| byte == b' ').count())
}

/// Beside a space, or after the commas of scripts that have no spaces.
pub fn word(text: &[u8], ends: &Ends) -> Option<usize> {
    let is_word_end = |&(end, last): &(usize, char)| match (last, char_at(text, end)) {
        ('\r', Some('\n')) => false,
        (_, next) => is_space(last) || "，、；：".contains(last) || next.is_some_and(is_space),
    };
    chars_among(text, ends).find(is_word_end).map(|(end, _)| end)
}

/// The first start of a line in `range`, or else of a word, or else the range's own start.
pub fn first_opening(text: &[u8], range: Range<usize>) -> usize {
    let after = |gap: u8| range.clone().find(|&at| text[at - 1] == gap);
    after(b'\n').or_else(|| after(b' ')).unwrap_or(range.start)
}

fn is_space(letter: char) -> bool {
    letter.is_whitespace() && !matches!(letter, '\u{A0}' | '\u{2007}' | '\u{202F}')
}
