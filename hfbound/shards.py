"""Whole corpora as ids: `write` makes shards, `TokenDataset` serves them, `decode` reads them."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from hfbound._corpus import Corpus, Sources
from hfbound._shards import count as counting
from hfbound._shards import decoding, writer
from hfbound._shards.count import Count
from hfbound._shards.reader import TokenDataset
from hfbound._shards.settings import settings_of, tokenizer_from
from hfbound.conversion.base.files import StrPath

__all__ = ["Count", "TokenDataset", "count", "decode", "write"]


def write(
    corpus: Sources,
    tokenizer: Any,
    out: StrPath,
    *,
    format: str = "safetensors",
    eos: int | str | None = "default",
    dtype: str = "auto",
    shard_tokens: int | str = 100_000_000,
    threads: int | None = None,
    text_field: str = "text",
    skip_bad: bool = False,
    overwrite: bool = False,
    bos: int | str | None = "default",
    match_special: bool = False,
    encoding: str | None = None,
    input_format: str | None = None,
    separator: str | None = None,
) -> dict[str, Any]:
    """Encode a corpus into the folder `out`, as `hfbound encode -o` does, and give the manifest.

    `tokenizer` is a path, a hub id, or a tokenizer of hfbound, tokenizers or transformers. By
    default each document ends with its end-of-text token, and starts with its BOS if it adds one.
    `eos` and `bos` also take `"none"`, `"auto"`, a special token or an id. With `match_special`,
    special tokens in the text get their ids. An unfinished run is resumed.

    >>> from hfbound import shards
    >>> texts = iter(["one of the best", "This is a test"])
    >>> manifest = shards.write(texts, "boundless.model", "tokens")
    >>> manifest["documents"]
    2
    >>> shards.TokenDataset("tokens", length=4)[0]["input_ids"].shape
    (4,)
    """
    documents = Corpus(corpus, text_field, skip_bad, encoding, input_format, separator)
    loaded, folder = tokenizer_from(tokenizer), Path(out).expanduser()
    shape = (format, dtype, shard_tokens, bos, eos, match_special)
    settings = settings_of(loaded, documents.reading, *shape)
    if not match_special:
        documents = Corpus(documents, eos=loaded.ends_of_text(settings.eos_id))
    return writer.write(documents, loaded, folder, settings, threads, overwrite).document()


def decode(shards: StrPath, tokenizer: Any) -> Iterator[str]:
    """Each document's text in a folder of shards or in one shard, without its BOS and EOS.

    >>> from hfbound import shards
    >>> _ = shards.write(iter(["one of the best"]), "boundless.model", "few-tokens")
    >>> list(shards.decode("few-tokens", "boundless.model"))
    ['one of the best']
    """
    text = bytearray()
    for data, is_end in decoding.decode(os.fspath(shards), tokenizer_from(tokenizer), bare=True):
        text += data
        if is_end:
            yield text.decode(errors="replace")
            text.clear()


def count(paths: StrPath | Iterable[StrPath], tokenizer: Any, **options: Any) -> list[Count]:
    """The `path`, `tokens` and `bytes` of each file, as `hfbound count` gives them.

    Its flags are keywords, and `ignore=False` stands for `--no-ignore`. A file is one text, unless
    `text_field`, `input_format` or `separator` asks for its documents.
    """
    names = [paths] if isinstance(paths, str | os.PathLike) else paths
    return counting.count(names, tokenizer_from(tokenizer), **options)[0]
