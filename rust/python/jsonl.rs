//! The texts in JSON Lines. Whatever is unusual is left to the plain reader in Python, which also
//! words the errors.

use std::fmt;
use std::ops::Range;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};

/// The texts of some lines, in one buffer.
#[derive(Default)]
pub struct Texts {
    pub bytes: Vec<u8>,
    /// For each line, where its text is; `None` if it is not an object with a string in the field.
    pub lines: Vec<Option<Range<usize>>>,
}

pub fn texts(block: &[u8], field: &str) -> Texts {
    let (mut bytes, mut lines) = (Vec::with_capacity(block.len()), Vec::new());
    let mut rest = block;
    while !rest.is_empty() {
        let end = memchr::memchr(b'\n', rest).map_or(rest.len(), |at| at + 1);
        let text = simdutf8::basic::from_utf8(&rest[..end]).ok().and_then(|line| {
            let mut parser = serde_json::Deserializer::from_str(line);
            let text = parser.deserialize_map(Row { field, out: &mut bytes }).ok()?;
            parser.end().ok().and(text)
        });
        lines.push(text);
        rest = &rest[end..];
    }
    Texts { bytes, lines }
}

struct Row<'a> {
    field: &'a str,
    out: &'a mut Vec<u8>,
}

impl<'de> Visitor<'de> for Row<'_> {
    type Value = Option<Range<usize>>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut text = None;
        while let Some(is_text) = map.next_key_seed(WithStr(|key: &str| key == self.field))? {
            if is_text {
                let start = self.out.len();
                map.next_value_seed(WithStr(|s: &str| self.out.extend_from_slice(s.as_bytes())))?;
                text = Some(start..self.out.len());
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(text)
    }
}

/// Reads a string into a function, which spares an allocation.
struct WithStr<F>(F);

impl<'de, T, F: FnOnce(&str) -> T> DeserializeSeed<'de> for WithStr<F> {
    type Value = T;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<T, D::Error> {
        parser.deserialize_str(self)
    }
}

impl<T, F: FnOnce(&str) -> T> Visitor<'_> for WithStr<F> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        Ok(self.0(text))
    }
}
