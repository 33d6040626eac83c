//! The ways in which texts mark their blocks.

use super::blocks::Fences;
use super::lexer::lines;

/// How a text marks its blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// By indentation, as in Python, Ruby and YAML.
    Indented,
    /// By braces, as in C, Rust and JavaScript.
    Braced,
    /// By headings and fences.
    Markdown,
    /// It has none.
    Text,
}

impl Language {
    /// A guess from the start of a text. Prose counts as Markdown, which it mostly is.
    pub fn of(text: &[u8]) -> Self {
        let (mut indented, mut braced, mut fences) = (0, 0, Fences::default());
        for (_, line) in lines(&text[..text.len().min(1 << 16)]) {
            let line = line.trim_ascii();
            if fences.holds(line) {
                continue;
            }
            let starts = |word: &str| line.starts_with(word.as_bytes());
            match line {
                [b'{'] | [.., b')', b';' | b'{'] | [.., b'}', b';'] => braced += 1,
                // Not after `=` or `:`, where it may open a dictionary.
                [.., last, b' ', b'{'] if !b"=:,".contains(last) => braced += 1,
                [.., b':'] if ["def ", "async def ", "class ", "elif "].into_iter().any(starts) => {
                    indented += 4;
                }
                _ if starts("def ") || starts("\"\"\"") => indented += 2,
                _ => {}
            }
        }
        match indented.max(braced) {
            0 => Self::Markdown,
            most if most == indented => Self::Indented,
            _ => Self::Braced,
        }
    }
}
