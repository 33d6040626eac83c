"""transformers' own tokenizer tests, on our class. `.ci/run` puts this in that project's sdist."""

import tempfile
import unittest
from pathlib import Path
from pydoc_data.topics import topics

import hfbound

from . import test_tokenization_common


class HfboundTokenizerTest(test_tokenization_common.TokenizerTesterMixin, unittest.TestCase):
    tokenizer_class = hfbound.HfboundTokenizerFast

    @classmethod
    def setUpClass(cls):
        folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        hfbound.train(iter(topics.values()), vocab_size=3000).export(folder / "example.model")
        roles = {"bos": "<s>", "eos": "</s>", "pad": "<pad>"}
        hfbound.convert(folder / "example.model", folder, "native", **roles)
        cls.from_pretrained_id = str(folder)
        super().setUpClass()
