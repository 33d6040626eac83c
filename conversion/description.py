"""One plain description of a tokenizer: what readers and trainers make, and all else consumes.

Tokens are spelled in the byte alphabet. A token's id is its place in `vocab`, where the empty
string marks an id with no bytes. The fields are also the keys of the native `tokenizer.json`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

MAX_ID = (1 << 24) - 2
MAX_TOKEN_BYTES = (1 << 16) - 1


@dataclass
class Splitter:
    """How text is cut into words. With a `script_pattern`, runs of `scripts` use that instead."""

    TYPE: ClassVar[str] = "HfboundSplit"

    pattern: str
    script_pattern: str | None = None
    scripts: list[str] | None = None
    dialect: str = "regex"
    """`regex` (Python's module, with Unicode 17) or `tiktoken` (with Unicode 16)."""


@dataclass
class Boundless:
    """BoundlessBPE, SuperBPE, and their first pass alone (PickyBPE or plain BPE)."""

    TYPE: ClassVar[str] = "HfboundBoundless"

    vocab: list[str]
    operations: Sequence[Sequence[str]]
    """In clock order: `(left, right)` is a merge and `(token,)` a deletion."""
    supermerges: Sequence[Sequence[str]]
    blowup: bool
    record: dict[str, Any]
    """What the source file holds besides, which only writing it back needs; see `boundless`."""


@dataclass
class Phrases:
    """GreedyPhrase: longest match, then templates over the ids."""

    TYPE: ClassVar[str] = "HfboundPhrases"

    vocab: list[str]
    templates: list[list[int | None]] = field(default_factory=list)
    """Frames of ids, with None for a slot. Their own ids count up from `first_template`."""
    first_template: int = 0


@dataclass
class Pieces:
    """BufferPiece: a SentencePiece model over bytes."""

    TYPE: ClassVar[str] = "HfboundPieces"

    algorithm: str
    """`unigram` or `bpe`."""
    vocab: list[str]
    """Pieces that never match text, such as `<s>`, are empty here."""
    scores: list[float]
    user_defined: list[int]
    remove_extra_whitespaces: bool
    add_dummy_prefix: bool
    whitespace_as_suffix: bool
    record: str
    """The source file in base64, for writing it back."""


@dataclass
class Ranks:
    """tiktoken: a token's rank is its id."""

    TYPE: ClassVar[str] = "HfboundRanks"

    vocab: list[str]


Model = Boundless | Phrases | Pieces | Ranks


@dataclass
class Description:
    """A whole tokenizer."""

    model: Model
    splitter: Splitter | None = None
    """With `Phrases` and `Pieces` it changes no id, and only numbers the words."""
    special_tokens: dict[str, int] = field(default_factory=dict)
    """Plain text (not spelled) to id."""
    added_tokens: dict[str, int] = field(default_factory=dict)
    """Like `special_tokens`, but matched in ordinary text too."""
    roles: dict[str, str] = field(default_factory=dict)
    """Such as `{"eos_token": "</s>"}`."""

    @property
    def family(self) -> str:
        """`word`, `boundless`, `superbpe`, `greedyphrase`, `bufferpiece` or `tiktoken`."""
        if isinstance(self.model, Boundless):
            return str(self.model.record["kind"])
        names = {Phrases: "greedyphrase", Pieces: "bufferpiece", Ranks: "tiktoken"}
        return names[type(self.model)]

    @property
    def losses(self) -> list[str]:
        """The ways in which decoding may not give the text back."""
        if not isinstance(self.model, Pieces):
            return []
        spaces = ["runs of spaces collapse and outer spaces are dropped"]
        return ["text is normalised to NFC", *spaces * self.model.remove_extra_whitespaces]


def default_roles(special_tokens: dict[str, int]) -> dict[str, str]:
    """The roles in a format that names none: `<|endoftext|>` ends a text."""
    return {"eos_token": "<|endoftext|>"} if "<|endoftext|>" in special_tokens else {}
