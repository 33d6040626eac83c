"""Plain byte-level BPE, by a list of merges (GPT-2, Llama 3, flat SuperBPE) or by ranks (tiktoken).

Wherever a token forms, the merges inside it happen as they do when its bytes are encoded alone.
So of all the pairs that make a token, only one ever joins, and ranks can be turned into merges.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from math import inf
from typing import Any, ClassVar

from hfbound.conversion.base.alphabet import ALPHABET, byte_decode
from hfbound.conversion.description.model import Model, Pair, bytes_without_token
from hfbound.conversion.description.superbpe import COLON_SPACE, MAX_WORDS, count_words

_WORTH_THE_LIBRARY = 10_000


@dataclass
class Merges(Model):
    """The two neighbours that come earliest in a list of merges join first."""

    TYPE: ClassVar[str] = "HfboundMerges"

    merges: Sequence[Sequence[str]]
    ignore_merges: bool = False
    """Whether a word that is a token is that token, even if no merge leads there."""
    names: dict[str, str] = field(default_factory=dict)
    """The entries of the stock vocabulary that stand for no bytes, by id. No text gives them."""
    record: dict[str, Any] = field(default_factory=dict)
    """What else the stock file holds that only writing it back needs."""

    @property
    def family(self) -> str:
        return "bpe"

    @property
    def summary(self) -> str:
        return "a byte-level BPE tokenizer"

    @property
    def takes_whole_words(self) -> bool:
        return self.ignore_merges

    @cached_property
    def missing_bytes(self) -> bytes:
        return bytes_without_token(self.vocab)

    @property
    def losses(self) -> list[str]:
        missing = self.missing_bytes.hex(" ")
        return [f"these bytes have no token, and are dropped: {missing}"] if missing else []

    def kept_text(self, text: str) -> str:
        return text.encode().translate(None, self.missing_bytes).decode(errors="replace")

    def as_merges(self) -> list[Pair]:
        return [(left, right) for left, right in self.merges]

    def canonical(self) -> "Merges":
        return replace(self, record={})

    def facts(self) -> dict[str, Any]:
        return {"merges": len(self.merges), "losses": self.losses}

    def training_options(self) -> dict[str, Any]:
        tokens = [byte_decode(token) for token in dict.fromkeys(map("".join, self.merges))]
        # The second pass began with the first token that goes on from a letter to another word.
        spanning = (rank for rank, token in enumerate(tokens) if re.search(rb"[A-Za-z,] \S", token))
        late = tokens[next(spanning, len(tokens)) :]
        options = {"kind": "superbpe", "flat": True}
        options |= {"vocab_size": 256 + len(tokens) - len(late), "supermerges": len(late)}
        if not late:  # Its own split already cuts text into words.
            return options | {"pattern": "none", "max_words": 0, "allow_colon_space": True}
        if max(map(count_words, late)) > MAX_WORDS:
            options["max_words"] = 0
        return options | {"allow_colon_space": any(COLON_SPACE.encode() in token for token in late)}


@dataclass
class Ranks(Model):
    """tiktoken's BPE: the two neighbours whose joined bytes have the lowest id join first."""

    TYPE: ClassVar[str] = "HfboundRanks"
    replaces_surrogates: ClassVar[bool] = True

    @property
    def family(self) -> str:
        return "tiktoken"

    @property
    def summary(self) -> str:
        return "a byte-level BPE tokenizer from a tiktoken rank file"

    @property
    def takes_whole_words(self) -> bool:
        return True

    def as_merges(self) -> list[Pair]:
        return from_ranks({token: rank for rank, token in enumerate(self.vocab) if token})


class MergeList:
    """A list of merges, applied as the `tokenizers` library applies it."""

    def __init__(self, pairs: Iterable[Pair] = ()) -> None:
        self.ranks: dict[Pair, float] = {pair: rank for rank, pair in enumerate(pairs)}

    def pairs(self) -> list[Pair]:
        return sorted(self.ranks, key=self.ranks.__getitem__)

    def encode(self, word: str) -> list[str]:
        get = self.ranks.get
        return _join(word, lambda left, right: get((left, right), inf))

    def encode_many(self, words: Iterable[str]) -> dict[str, list[str]]:
        """Each word's tokens. The library starts slower than `encode`, but runs faster."""
        words = dict.fromkeys(words)
        if len(words) < _WORTH_THE_LIBRARY:
            return {word: self.encode(word) for word in words}
        from tokenizers.models import BPE

        pairs = self.pairs()
        tokens = {*ALPHABET, *chain.from_iterable(pairs), *map("".join, pairs)}
        vocab = {token: id_ for id_, token in enumerate(tokens)}
        tokenize = BPE(vocab, pairs, cache_capacity=0).tokenize
        return {word: [token.value for token in tokenize(word)] for word in words}


def from_ranks(ranks: Mapping[str, float]) -> list[Pair]:
    """The merges of a model that ranks tokens, as tiktoken and SentencePiece do, not pairs."""
    last_steps = (join_tokens(token, ranks, 2) for token in sorted(ranks, key=ranks.__getitem__))
    return [(parts[0], parts[1]) for parts in last_steps if len(parts) == 2]


def join_tokens(word: str, ranks: Mapping[str, float], until: int = 1) -> list[str]:
    """BPE in which the two neighbours that make the token of lowest rank join first."""
    return _join(word, lambda left, right: ranks.get(left + right, inf), until)


def _join(word: str, rank: Callable[[str, str], float], until: int = 1) -> list[str]:
    """Join the pair of lowest rank, leftmost first, while more than `until` parts are left."""
    parts = list(word)
    ranks = list(map(rank, parts, parts[1:]))
    while len(parts) > until and (lowest := min(ranks)) < inf:
        at = ranks.index(lowest)
        parts[at] = joined = parts[at] + parts.pop(at + 1)
        del ranks[at]
        if at:
            ranks[at - 1] = rank(parts[at - 1], joined)
        if at < len(ranks):
            ranks[at] = rank(joined, parts[at + 1])
    return parts
