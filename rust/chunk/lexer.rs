//! Just enough lexing to tell a program's structure from its strings and comments.

use std::ops::Range;

use super::Language;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Blank,
    Comment,
    Code,
    /// It starts inside a string, or after a backslash.
    Continued,
}

pub struct Line<'a> {
    pub range: Range<usize>,
    pub kind: Kind,
    pub indent: usize,
    /// Without the space around it, or a comment at its end.
    pub code: &'a [u8],
}

/// Each line with its end, after any byte order mark.
pub fn lines(text: &[u8]) -> impl Iterator<Item = (Range<usize>, &[u8])> {
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', text).map(|at| at + 1);
    ends.chain((!text.ends_with(b"\n")).then_some(text.len())).map(move |end| {
        let (range, line) = (start..end, &text[start..end]);
        start = end;
        (range, line.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(line))
    })
}

/// Call `each` with every line, and the braces and round brackets in its code.
pub fn lex<'a>(text: &'a [u8], language: Language, mut each: impl FnMut(Line<'a>, &[u8])) {
    let mut lexer = Lexer { language, closer: b"", brackets: Vec::new() };
    let mut is_joined = false;
    for (range, line) in lines(text) {
        let rest = line.trim_ascii_start();
        let width = |&byte: &u8| if byte == b'\t' { 8 } else { usize::from(byte == b' ') };
        let indent = line[..line.len() - rest.len()].iter().map(width).sum();
        let is_continued = is_joined || !matches!(lexer.closer, b"" | b"*/");
        let code = lexer.code_of(rest.trim_ascii_end());
        let kind = match (rest, code) {
            _ if is_continued => Kind::Continued,
            ([], _) => Kind::Blank,
            (_, []) => Kind::Comment,
            _ => Kind::Code,
        };
        is_joined = code.ends_with(b"\\");
        each(Line { range, kind, indent, code }, &lexer.brackets);
    }
}

struct Lexer {
    language: Language,
    /// What ends the string or comment that is open.
    closer: &'static [u8],
    brackets: Vec<u8>,
}

const MATTERS: [bool; 256] = {
    let (mut table, bytes, mut i) = ([false; 256], b"\"'`#/\\{}()", 0);
    while i < bytes.len() {
        table[bytes[i] as usize] = true;
        i += 1;
    }
    table
};

impl Lexer {
    /// Empty if the line holds only comments.
    fn code_of<'a>(&mut self, line: &'a [u8]) -> &'a [u8] {
        self.brackets.clear();
        let is_braced = self.language == Language::Braced;
        let (mut at, mut code) = (0, None::<Range<usize>>);
        while at < line.len() {
            let (start, is_comment) = (at, self.closer == b"*/");
            at += match line[at..] {
                _ if !self.closer.is_empty() => self.close(&line[at..]),
                [b'#', ..] if !is_braced => break,
                [b'/', b'/', ..] if is_braced => break,
                [b'/', b'*', ..] if is_braced => self.open(b"*/"),
                [b'"', b'"', b'"', ..] => self.open(b"\"\"\""),
                [b'\'', b'\'', b'\'', ..] if !is_braced => self.open(b"'''"),
                [b'`', ..] if is_braced => self.open(b"`"),
                [b'\'', ..] if is_braced && is_lifetime(line, at) => 1,
                // These strings end with their line, so that a stray quote does little harm.
                [b'"' | b'\'', ..] => 1 + end_of(&line[at + 1..], &line[at..=at]).unwrap_or(0),
                [b'\\', _, ..] => 2,
                [bracket @ (b'{' | b'}' | b'(' | b')'), ..] => {
                    self.brackets.push(bracket);
                    1
                }
                _ => 1 + line[at + 1..].iter().take_while(|&&b| !MATTERS[usize::from(b)]).count(),
            };
            if !is_comment && self.closer != b"*/" {
                code = Some(code.map_or(start, |code| code.start)..at);
            }
        }
        line[code.unwrap_or_default()].trim_ascii()
    }

    fn open(&mut self, closer: &'static [u8]) -> usize {
        self.closer = closer;
        closer.len()
    }

    fn close(&mut self, rest: &[u8]) -> usize {
        end_of(rest, self.closer).inspect(|_| self.closer = b"").unwrap_or(rest.len())
    }
}

/// Just after the first `closer` that no backslash escapes.
fn end_of(text: &[u8], closer: &[u8]) -> Option<usize> {
    let mut at = 0;
    loop {
        at += memchr::memchr2(closer[0], b'\\', text.get(at..)?)?;
        if text[at..].starts_with(closer) {
            return Some(at + closer.len());
        }
        at += if text[at] == b'\\' && closer != b"*/" { 2 } else { 1 };
    }
}

/// Whether the quote at `at` is like those of `&'a str` and `<'a, 'b>`.
fn is_lifetime(line: &[u8], at: usize) -> bool {
    let name = line[at + 1..].iter().take_while(|b| b.is_ascii_alphabetic() || **b == b'_').count();
    let (before, after) = (line[..at].last(), line.get(at + 1 + name));
    name > 0
        && after != Some(&b'\'')
        && (matches!(before, Some(b'&' | b'<')) || after == Some(&b'>'))
}
