"""What every kind of model can be asked. The answers given here are those of plain BPE."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar

from hfbound.conversion.base.alphabet import ALPHABET, UTF8_BYTES
from hfbound.conversion.base.errors import OptionError

MAX_ID = (1 << 24) - 2
MAX_TOKEN_BYTES = (1 << 16) - 1

Pair = tuple[str, str]

Frame = list[int | None]
"""The ids that a template stands for, with None for each slot."""


@dataclass
class Model(ABC):
    """The rules that turn bytes into ids. Its fields are also its keys in a native file."""

    TYPE: ClassVar[str]
    """Its `type` in a native file, by which the engine knows it."""
    splits_words: ClassVar[bool] = True
    """Whether its ids depend on how the splitter cuts text into words."""
    is_greedy: ClassVar[bool] = False
    """Whether it takes the longest token at each place, and never looks back."""
    replaces_surrogates: ClassVar[bool] = False
    """Whether it reads a lone surrogate as U+FFFD, rather than refuse the text."""

    vocab: list[str]
    """Tokens by id, written in the byte alphabet. The empty string marks an id with no bytes."""

    @property
    @abstractmethod
    def family(self) -> str:
        """The name that users know it by, such as `superbpe`."""

    @property
    @abstractmethod
    def summary(self) -> str:
        """What it is, in words that follow "This is" in a model card."""

    @property
    def size(self) -> int:
        """The largest id + 1."""
        return len(self.vocab)

    @property
    def frames(self) -> dict[int, Frame]:
        """The templates, by id."""
        return {}

    @property
    def word_joins(self) -> Sequence[Sequence[str]]:
        """The pairs of tokens that it joins across the splitter's words."""
        return ()

    @property
    def superwords(self) -> set[str]:
        """The tokens that only those joins make."""
        return set()

    @property
    def passing_tokens(self) -> list[str]:
        """Tokens that exist only while a text is encoded, and so have no id."""
        return []

    @property
    def is_plain_bpe(self) -> bool:
        """Whether all that it does is join neighbours inside a word, and never undo that."""
        does_more = self.word_joins or self.passing_tokens or self.normalises or self.keeps_score
        return not (does_more or self.is_greedy)

    @property
    def takes_whole_words(self) -> bool:
        """Whether a word that is a token is that token, even if no merge leads there."""
        return False

    @property
    def missing_bytes(self) -> bytes:
        """Bytes that text can hold and no token can, and which it therefore drops."""
        return b""

    @property
    def losses(self) -> list[str]:
        """The ways in which decoding may not give the text back."""
        return []

    @property
    def normalises(self) -> bool:
        """Whether it rewrites text first. If so, a text's two ends are not like its middle."""
        return False

    @property
    def keeps_score(self) -> bool:
        """Whether its choices depend on a score that runs from the start of the text."""
        return False

    @property
    def special_ids_in_text(self) -> list[int]:
        """The ids of special tokens that the model itself finds in ordinary text."""
        return []

    def with_reserved_as_text(self, on: bool = True) -> "Model":
        """A model like this one that finds none of them or, if not `on`, all that it can."""
        raise OptionError(f"the option 'reserved_as_text' does not apply to a {self.family} model")

    def as_merges(self) -> list[Pair]:
        """The list of merges on which plain BPE comes nearest to this model. It may be empty."""
        return []

    def canonical(self) -> "Model":
        """Without the details that change no id, and that a portable file does not keep."""
        return self

    def equivalents(self) -> "list[Model]":
        """The other models that a portable file cannot tell from this one, by one setting."""
        return []

    def kept_text(self, text: str) -> str:
        """What decoding the ids of `text` gives."""
        return text

    def facts(self) -> dict[str, Any]:
        """What `hfbound inspect` shows of its rules."""
        return {}

    def training_options(self) -> dict[str, Any]:
        """The options of `hfbound.train` for a model like this one, apart from its splitter."""
        return {"kind": "word", "vocab_size": self.size}

    def saved(self) -> dict[str, Any]:
        """As a native file holds it."""
        return {"type": self.TYPE} | {each.name: getattr(self, each.name) for each in fields(self)}


def bytes_without_token(vocab: Iterable[str]) -> bytes:
    """The bytes that UTF-8 text can hold, and for which this vocabulary has no token."""
    singles = set(ALPHABET).intersection(vocab)
    return bytes(byte for byte in UTF8_BYTES if ALPHABET[byte] not in singles)


def trimmed(vocab: list[str]) -> list[str]:
    """Without the ids at its end that have no bytes."""
    size = len(vocab)
    while size and not vocab[size - 1]:
        size -= 1
    return vocab[:size]
