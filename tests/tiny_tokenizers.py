"""Small ordinary Hugging Face tokenizers, trained on the spot."""

import json
from functools import cache

from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers
from tokenizers.processors import TemplateProcessing

TEXT = """It is one of the best. By the way, this is a test of the tokens: 1234567 and 89.
def add(a, b):
    return a + b  # Café, naïve, 中文, 😀

The end of the line is not the end of the text, and that's one of the things to know.
"""

STOCK_KINDS = ("byte-level", "wordpiece", "metaspace")


@cache
def stock_json(kind):
    """With truncation, padding and a template, which ordinary ids must ignore."""
    special = ["<|endoftext|>", "<s>", "<unk>"]
    options = {"vocab_size": 360, "special_tokens": special, "show_progress": False}
    if kind == "byte-level":
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(initial_alphabet=alphabet, **options)
    elif kind == "wordpiece":
        tokenizer = Tokenizer(models.WordPiece(unk_token="<unk>"))
        tokenizer.normalizer = normalizers.BertNormalizer()
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        tokenizer.decoder = decoders.WordPiece()
        trainer = trainers.WordPieceTrainer(**options)
    else:
        tokenizer = Tokenizer(models.BPE(unk_token="<unk>"))
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
        tokenizer.decoder = decoders.Metaspace()
        trainer = trainers.BpeTrainer(**options)
    tokenizer.train_from_iterator([TEXT], trainer)
    tokenizer.post_processor = TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    tokenizer.enable_truncation(4)
    tokenizer.enable_padding(length=9)
    return tokenizer.to_str()


def write_stock(folder, kind="byte-level"):
    folder.mkdir(exist_ok=True)
    (folder / "tokenizer.json").write_text(stock_json(kind), encoding="utf-8")
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": "<|endoftext|>"}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return folder
