//! Training.

use crate::Model;

/// The trainer that the `tokenizers` crate asks a [`Model`] for.
pub struct Trainer;

impl Trainer {
    pub(crate) fn like(_: &Model) -> Self {
        Self
    }
}

impl tokenizers::Trainer for Trainer {
    type Model = Model;

    fn should_show_progress(&self) -> bool {
        false
    }

    fn train(&self, _: &mut Model) -> tokenizers::Result<Vec<tokenizers::AddedToken>> {
        Err("this release cannot train".into())
    }

    fn feed<I, S, F>(&mut self, _: I, _: F) -> tokenizers::Result<()> {
        Err("this release cannot train".into())
    }
}
