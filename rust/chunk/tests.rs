use super::*;

/// A token a byte.
struct Bytes;

impl Measure for Bytes {
    fn count(&mut self, text: &[u8]) -> Result<usize> {
        Ok(text.len())
    }

    fn starts(&mut self, text: &[u8]) -> Result<Vec<usize>> {
        Ok((0..text.len()).collect())
    }
}

/// Its counts go up and down as a text grows, and its places are of little use.
struct Erratic;

impl Measure for Erratic {
    fn count(&mut self, text: &[u8]) -> Result<usize> {
        Ok(text.len().div_ceil(4) + text.last().map_or(0, |&byte| usize::from(byte % 4)))
    }

    fn starts(&mut self, text: &[u8]) -> Result<Vec<usize>> {
        Ok((0..self.count(text)?).map(|i| (i * 7) % text.len()).collect())
    }
}

fn check(text: &[u8], measure: &mut impl Measure, options: Options) {
    let mut done = 0;
    for Chunk { range, tokens, cut } in chunk(text, measure, options).unwrap() {
        assert!(range.start <= done && done < range.end);
        assert!(measure.count(&text[range.start..done]).unwrap() <= options.overlap);
        assert_eq!(tokens, measure.count(&text[range.clone()]).unwrap());
        assert!(tokens <= options.budget);
        assert_eq!(cut == Cut::Eof, range.end == text.len());
        if cut == Cut::Hard {
            let longer = &text[range.start..char_after(text, range.end)];
            assert!(measure.count(longer).unwrap() > options.budget);
        }
        let lossy = |bytes| String::from_utf8_lossy(bytes).replace('\u{FFFD}', "");
        assert_eq!(lossy(&text[..range.end]) + &lossy(&text[range.end..]), lossy(text));
        done = range.end;
    }
    assert_eq!(done, text.len());
}

#[test]
fn any_text_is_covered_within_the_budget() {
    let parts = "\n|\n|\r\n|  |\t|def f():|@a|else|{|}|(|)|;|'|\"|\"\"\"|`|```|/*|*/|//|\\|# |===|\
                 a|B. |中|。|😀|\u{FEFF}";
    let mut parts: Vec<&[u8]> = parts.split('|').map(str::as_bytes).collect();
    parts.extend([&b"|"[..], b"\xFF", b"\xE4\xB8", b"\x80"]);
    let languages = [Language::Indented, Language::Braced, Language::Markdown, Language::Text];
    let mut boundaries = vec![Boundary::None, Boundary::Line, Boundary::Auto(None)];
    boundaries.extend(languages.map(|language| Boundary::Auto(Some(language))));
    let mut random = fastrand::Rng::with_seed(6);
    for _ in 0..20_000 {
        let text: Vec<_> =
            (0..random.usize(..60)).map(|_| parts[random.usize(..parts.len())]).collect();
        let budget = random.usize(4..40);
        let options = Options {
            budget,
            boundary: boundaries[random.usize(..boundaries.len())],
            tolerance: random.bool().then(|| random.f64()),
            overlap: if random.bool() { random.usize(..budget) } else { 0 },
        };
        check(&text.concat(), &mut Bytes, options);
        check(&text.concat(), &mut Erratic, options);
    }
}
