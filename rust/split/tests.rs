use super::window::Window;
use super::*;

const ASCII: &[&str] = &[
    "a",
    "the",
    "Z",
    "HTTP",
    "s",
    "ll",
    "Re",
    " ",
    " ",
    " ",
    " the",
    "  ",
    "\t",
    "\n",
    "\r\n",
    "\x0B",
    "'",
    ".",
    "(",
    "/",
    "_",
    "#",
    "1",
    "234",
    "\0",
    "        ",
    "--------",
    "\n\n\n\n\n\n\n\n",
];
const OTHERS: &str = "\u{85}\u{A0}\u{3000}\u{200B}\u{200D}\u{378}’éÉſǅʰ中ก٣²。€\u{301}\u{903}\
    \u{20E3}\u{FE0E}\u{FE0F}❤😀ℹ\u{1F3FD}🇯🇵\u{1FFFD}\u{323B0}ʕ";

/// Text from a few of the parts above, so that rare neighbours and long runs do occur.
fn awkward_text(rng: &mut fastrand::Rng) -> String {
    let mut parts: Vec<String> = Vec::new();
    parts.extend((0..rng.usize(2..14)).map(|_| ASCII[rng.usize(..ASCII.len())].into()));
    let others: Vec<char> = OTHERS.chars().collect();
    parts.extend((0..rng.usize(..3).pow(3)).map(|_| others[rng.usize(..others.len())].into()));
    (0..rng.usize(..90)).map(|_| parts[rng.usize(..parts.len())].as_str()).collect()
}

fn words<'a>(main: &Pattern, text: &'a str) -> Vec<&'a str> {
    let splitter = Splitter { options: Default::default(), main: main.clone(), by_script: None };
    let ends = splitter.word_ends(text.as_bytes()).unwrap();
    ends.iter().scan(0, |start, &end| Some(&text[std::mem::replace(start, end)..end])).collect()
}

#[test]
fn scanners_agree_with_the_regex_engine() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (pattern, scans) in named() {
        let plain = Pattern::General(General::new(pattern, Dialect::Regex).unwrap().into());
        let scanners = scans.map(|scan| Pattern::Named(scan, text::classes(Dialect::Regex)));
        for _ in 0..20_000 {
            let text = awkward_text(&mut rng);
            let expected = words(&plain, &text);
            for scanner in &scanners {
                assert_eq!(words(scanner, &text), expected, "{pattern}");
            }
        }
    }
}

#[test]
fn portable_window_finds_every_range() {
    for start in [0, 64, 100, 192] {
        let bytes: [u8; 64] = std::array::from_fn(|i| (start + i) as u8);
        // SAFETY: `Portable` needs no special instruction.
        let window = unsafe { window::Portable::load(&bytes) };
        for (low, high) in (0..128).flat_map(|low| (low..128).map(move |high| (low, high))) {
            let inside = |i: &usize| (low..=high).contains(&bytes[*i]);
            assert_eq!(
                window.between(low, high),
                (0..64).filter(inside).map(|i| 1 << i).sum::<u64>()
            );
        }
    }
}

#[test]
fn gaps_are_words() {
    assert_eq!(words(&Pattern::new(r"\d+", Dialect::Regex).unwrap(), "a12b"), ["a", "12", "b"]);
}

#[test]
fn invalid_bytes_split_like_punctuation() {
    let splitter = Splitter::new(patterns::GPT2_REGEX).unwrap();
    assert_eq!(splitter.word_ends(b"ab\xFF.\xE4\xB8cd").unwrap(), [2, 6, 8]);
}
