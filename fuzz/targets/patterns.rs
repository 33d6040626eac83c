//! Any pattern is refused, or cuts text into words that tile it.
#![no_main]

libfuzzer_sys::fuzz_target!(|pattern: &str| {
    let text = "ab A1\n é中,";
    if let Ok(ends) = hfbound::Splitter::new(pattern).and_then(|s| s.word_ends(text.as_bytes())) {
        assert!(ends[0] > 0 && ends.is_sorted_by(|a, b| a < b) && ends.last() == Some(&text.len()));
    }
});
