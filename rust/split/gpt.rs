//! The grammars of OpenAI's patterns, and of the script-specific partner of GPT-4o's.

use super::scanner::Grammar;
use super::text::*;
use super::window::{Masks, after, before, first, in_a_row, runs_from};

/// `[^\s\p{L}\p{N}]`
const OTHER: Class = SIGN | MARK | CONTROL;

#[derive(Default)]
pub struct Gpt2;

impl Grammar for Gpt2 {
    #[inline(always)]
    fn word_end(&mut self, text: Text, at: usize) -> usize {
        let body = text.maybe_space(at);
        contraction(text, at, false)
            .or_else(|| text.some(body, LETTER))
            .or_else(|| text.some(body, NUMBER))
            .or_else(|| text.some(body, OTHER))
            .unwrap_or_else(|| leave_last_blank(text, at, text.any(at, WHITESPACE)))
    }

    #[inline(always)]
    fn starts(m: &Masks) -> (u64, u64) {
        let bodies = (first(m.letter) | first(m.digit) | first(m.other)) & !after(m.space);
        let whitespace = first(m.whitespace) | m.whitespace & !before(m.whitespace);
        (bodies | whitespace, m.apostrophe & before(m.letter))
    }
}

/// GPT-4's pattern. cl100k's differs only in keeping the text's last whitespace whole.
#[derive(Default)]
pub struct Gpt4<const CL100K: bool>;

impl<const CL100K: bool> Grammar for Gpt4<CL100K> {
    #[inline(always)]
    fn word_end(&mut self, text: Text, at: usize) -> usize {
        contraction(text, at, true)
            .or_else(|| text.some(text.one(at, OTHER | BLANK).unwrap_or(at), LETTER))
            .or_else(|| text.some(at, WHITESPACE).filter(|&end| CL100K && end == text.bytes.len()))
            .unwrap_or_else(|| non_word(text, at, b"\r\n"))
    }

    #[inline(always)]
    fn starts(m: &Masks) -> (u64, u64) {
        let (starts, doubt) = shared_starts(m);
        (starts, doubt | m.apostrophe & before(m.letter))
    }
}

#[derive(Default)]
pub struct Gpt4o;

impl Grammar for Gpt4o {
    #[inline(always)]
    fn word_end(&mut self, text: Text, at: usize) -> usize {
        // A mark may lead a word too, but it ends up in the same word as a letter of it.
        let body = text.one(at, SIGN | CONTROL | BLANK).unwrap_or(at);
        match text.cased_word(body, CASELESS | MARK) {
            Some(end) => contraction(text, end, true).unwrap_or(end),
            None => non_word(text, at, b"\r\n/"),
        }
    }

    #[inline(always)]
    fn starts(m: &Masks) -> (u64, u64) {
        let (starts, doubt) = shared_starts(m);
        let joins = m.apostrophe & after(m.letter) | m.slash & after(m.newline);
        (starts | m.upper & after(m.lower), doubt | joins)
    }
}

/// `SCRIPT_SPECIFIC_GPT4O_REGEX`: each letter is a word.
#[derive(Default)]
pub struct Gpt4oLetters;

impl Grammar for Gpt4oLetters {
    #[inline(always)]
    fn word_end(&mut self, text: Text, at: usize) -> usize {
        text.marked(text.maybe_space(at), LETTER).unwrap_or_else(|| non_word(text, at, b"\r\n/"))
    }

    #[inline(always)]
    fn starts(_: &Masks) -> (u64, u64) {
        (0, u64::MAX) // Its scripts are not ASCII.
    }
}

/// `'(?:[sdmt]|ll|ve|re)`
#[inline(always)]
fn contraction(text: Text, at: usize, any_case: bool) -> Option<usize> {
    let rest = text.bytes[at..].strip_prefix(b"'")?;
    let letter = |i| rest.get(i).map(|b: &u8| if any_case { b.to_ascii_lowercase() } else { *b });
    match (letter(0)?, letter(1)) {
        (b's' | b'd' | b'm' | b't', _) => Some(at + 2),
        (b'l', Some(b'l')) | (b'v' | b'r', Some(b'e')) => Some(at + 3),
        _ => text.char(at + 1, 'ſ').filter(|_| any_case),
    }
}

/// `\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[trailing]*|\s*[\r\n]+|\s+(?!\S)|\s+`
#[inline(always)]
fn non_word(text: Text, at: usize, trailing: &[u8]) -> usize {
    if let Some(end) = up_to(3, at, |at| text.one(at, NUMBER)) {
        return end;
    }
    if let Some(end) = text.some(text.maybe_space(at), OTHER) {
        return end + text.bytes[end..].iter().take_while(|b| trailing.contains(b)).count();
    }
    let end = text.any(at, WHITESPACE);
    match text.bytes[at..end].iter().rposition(|byte| matches!(byte, b'\r' | b'\n')) {
        Some(newline) => at + newline + 1,
        None => leave_last_blank(text, at, end),
    }
}

/// `\s+(?!\S)|\s+`, for the whitespace in `at..end`.
#[inline(always)]
fn leave_last_blank(text: Text, at: usize, end: usize) -> usize {
    Some(text.back(end)).filter(|&last| last > at && end < text.bytes.len()).unwrap_or(end)
}

/// What GPT-4 and GPT-4o have in common.
#[inline(always)]
fn shared_starts(m: &Masks) -> (u64, u64) {
    let others = first(m.other) & !after(m.space);
    let letters = first(m.letter) & !after(m.blank | others);
    let digits = first(m.digit) | first(m.digit) << 3 & in_a_row(m.digit, 4);
    let seven_digits = in_a_row(m.digit, 4) & in_a_row(m.digit, 4) << 3;

    let whitespace = m.whitespace & !runs_from(after(m.other), m.newline);
    let indents = m.blank & after(m.newline);
    let last_blanks = m.blank & !before(m.whitespace);
    // An indent on an empty line is no start, but only its end shows that.
    let blank_lines = after(runs_from(indents, m.blank)) & m.newline;

    let starts = others | letters | digits | first(whitespace) | indents | last_blanks;
    (starts, seven_digits | blank_lines)
}
