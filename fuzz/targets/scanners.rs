//! Each named pattern's scanner against the general regex engine.
#![no_main]

use std::sync::LazyLock;

use hfbound::Splitter;
use hfbound::patterns::*;

static PAIRS: LazyLock<[[Splitter; 2]; 8]> = LazyLock::new(|| {
    let named = [
        GPT2_REGEX,
        GPT4_REGEX,
        CL100K_REGEX,
        GPT4O_REGEX,
        SCRIPT_SPECIFIC_GPT4O_REGEX,
        WORD_LEVEL_REGEX,
        SCRIPT_SPECIFIC_REGEX,
        ULTIMATE_PATTERN,
    ];
    // In a group, a pattern is no longer known by name.
    named.map(|pattern| [pattern, &format!("(?:{pattern})")].map(|p| Splitter::new(p).unwrap()))
});

/// Bytes from 0x80 on stand for these, which random UTF-8 would hardly ever hold.
const RARE: &str = "\u{85}\u{A0}\u{3000}\u{200B}\u{200D}\u{378}’éÉſǅʰ中ก٣²。€\u{301}\u{903}\
    \u{20E3}\u{FE0E}\u{FE0F}❤😀ℹ\u{1F3FD}🇯🇵\u{1FFFD}";

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let rare: Vec<char> = RARE.chars().collect();
    let letter =
        |&byte: &u8| if byte < 0x80 { byte.into() } else { rare[byte as usize % rare.len()] };
    let text: String = data.iter().map(letter).collect();
    for [fast, plain] in &*PAIRS {
        assert_eq!(fast.word_ends(text.as_bytes()), plain.word_ends(text.as_bytes()), "{text:?}");
    }
});
