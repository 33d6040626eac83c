//! What reading a corpus and writing shards need to be fast.

use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::tokenizer::{Core, effort};
use super::{guard, jsonl, run};
use crate::{Part, Syntax};

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Joins>()?;
    module.add_function(wrap_pyfunction!(contains, module)?)?;
    module.add_function(wrap_pyfunction!(encode_part, module)?)?;
    module.add_function(wrap_pyfunction!(jsonl_texts, module)?)?;
    module.add_function(wrap_pyfunction!(json_texts, module)?)?;
    module.add_function(wrap_pyfunction!(scan_text, module)?)
}

#[pyclass(frozen, module = "hfbound._native")]
struct Joins(crate::Joins);

#[pymethods]
impl Joins {
    #[staticmethod]
    fn of(pattern: &str, dialect: &str) -> PyResult<Option<Self>> {
        Ok(guard(|| {
            let syntax: Syntax = serde_json::from_value(dialect.into())?;
            Ok(crate::Joins::of(pattern, syntax).map(Self))
        })?)
    }

    fn has(&self, left: char, right: char) -> bool {
        self.0.has(left, right)
    }
}

#[pyfunction]
#[pyo3(signature = (core, text, more_before, more_after, score, special_as_text=true))]
fn encode_part<'py>(
    core: &Bound<'py, Core>,
    text: &[u8],
    more_before: bool,
    more_after: bool,
    score: f32,
    special_as_text: bool,
) -> PyResult<(Bound<'py, PyArray1<u32>>, f32)> {
    let (py, tokenizer) = (core.py(), core.get().snapshot());
    py.import("numpy")?; // Without it, making an array would panic.
    let (ids, score) = run(py, effort(&tokenizer, text.len()), |stop| {
        tokenizer.encode_part(text, Part { more_before, more_after, score }, special_as_text, stop)
    })?;
    Ok((ids.into_pyarray(py), score))
}

type Texts<'py> = Vec<Option<Bound<'py, PyBytes>>>;

/// For each line, the string in its `field`, or `None`.
#[pyfunction]
fn jsonl_texts<'py>(py: Python<'py>, block: &[u8], field: &str) -> PyResult<Texts<'py>> {
    Ok(as_list(py, run(py, block.len(), |_| Ok(jsonl::texts(block, field)))?))
}

/// The strings in `field` of the records that `block` starts with, and the size of those records.
#[pyfunction]
fn json_texts<'py>(
    py: Python<'py>,
    block: &[u8],
    field: &str,
    separator: &str,
) -> PyResult<(Texts<'py>, usize)> {
    let (texts, size) =
        run(py, block.len(), |_| Ok(jsonl::leading_texts(block, field, separator)))?;
    Ok((as_list(py, texts), size))
}

fn as_list(py: Python<'_>, jsonl::Texts { bytes, places }: jsonl::Texts) -> Texts<'_> {
    places.into_iter().map(|place| place.map(|text| PyBytes::new(py, &bytes[text]))).collect()
}

/// How many bytes of `text` are UTF-8, from its start, and how many newlines it has.
#[pyfunction]
fn scan_text(text: &[u8]) -> (usize, usize) {
    let valid = simdutf8::compat::from_utf8(text).map_or_else(|bad| bad.valid_up_to(), str::len);
    (valid, memchr::memchr_iter(b'\n', text).count())
}

/// Python's `part in text`, but with vector instructions, so that searching a corpus costs little.
#[pyfunction]
fn contains(text: &[u8], part: &[u8]) -> bool {
    memchr::memmem::find(text, part).is_some()
}
