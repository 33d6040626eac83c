//! The splitter alone.

use pyo3::prelude::*;

use super::values::Data;
use super::{guard, run};
use crate::split::dialect::translate;
use crate::{Dialect, SplitOptions};

#[pyclass(frozen, module = "hfbound._native")]
pub struct Splitter(pub crate::Splitter);

#[pymethods]
impl Splitter {
    #[new]
    #[pyo3(signature = (pattern, script_pattern=None, scripts=None, dialect="regex"))]
    fn new(
        pattern: String,
        script_pattern: Option<String>,
        scripts: Option<Vec<String>>,
        dialect: &str,
    ) -> PyResult<Self> {
        Ok(Self(guard(|| {
            let dialect: Dialect = serde_json::from_value(dialect.into())?;
            SplitOptions { pattern, script_pattern, scripts, dialect }.try_into()
        })?))
    }

    /// The pattern with every class spelled out, and whether it can match empty text.
    #[staticmethod]
    fn translate(pattern: &str, dialect: &str) -> PyResult<(String, bool)> {
        Ok(guard(|| {
            let translation = translate(pattern, serde_json::from_value(dialect.into())?, false)?;
            Ok((translation.pattern, translation.can_be_empty))
        })?)
    }

    #[getter]
    fn is_linear(&self) -> bool {
        self.0.is_linear()
    }

    fn word_ends(&self, py: Python, text: Data) -> PyResult<Vec<usize>> {
        run(py, text.as_ref().len(), |_| self.0.word_ends(text.as_ref()))
    }
}
