"""What the features need of a tokenizer, whichever library runs it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from hfbound.conversion.base.errors import TextError
from hfbound.conversion.description import Description, Token
from hfbound.conversion.folder.config import role_token, stop_ids
from hfbound.conversion.formats.stock import steps_of

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from hfbound._native import Core

    Arrays = tuple[NDArray[np.uint32], NDArray[np.int64]]

Span = tuple[int, int]

# What the well-known models end a document with, where their chat versions end a turn otherwise.
_END_OF_TEXT = (
    "<|endoftext|>",
    "<|end_of_text|>",
    "</s>",
    "<eos>",
    "<\uff5cend▁of▁sentence\uff5c>",
)


class AnyTokenizer(ABC):
    """These methods add, truncate and pad nothing. Special tokens are text, unless `special`."""

    name = ""
    """What the user called it."""
    config: dict[str, Any]
    """What belongs in `tokenizer_config.json`: roles, the chat template and so on."""

    @abstractmethod
    def ids(self, text: str | bytes, special: bool = False) -> list[int]: ...

    @abstractmethod
    def encode_arrays(
        self, texts: Iterable[str | bytes], threads: int | None = None, *, special: bool = False
    ) -> "Arrays":
        """As `Tokenizer.encode_arrays`."""

    @abstractmethod
    def locate(self, text: str | bytes, special: bool = False) -> tuple[list[int], list[Span]]:
        """The ids and the bytes that each stands for. Spans may overlap or leave gaps."""

    @abstractmethod
    def decode_bytes(self, ids: Iterable[int]) -> bytes:
        """Special tokens included. An unknown id is an error."""

    @abstractmethod
    def token_bytes(self, id_: int) -> bytes:
        """One token's bytes in the middle of a text; nothing for an unknown id."""

    @abstractmethod
    def ids_around(self) -> tuple[list[int], list[int]]:
        """What the post-processor would put before and after each text, such as BOS and EOS."""

    @abstractmethod
    def token_to_id(self, token: str) -> int | None: ...

    @abstractmethod
    def add_special_tokens(self, tokens: Sequence[str]) -> int: ...

    @abstractmethod
    def setting(self, name: str) -> Any:
        """A key of its `tokenizer.json`, such as `normalizer`."""

    @abstractmethod
    def fingerprint(self) -> str:
        """A SHA-256 of all that decides the ids, whichever file or folder it was read from."""

    @property
    @abstractmethod
    def core(self) -> "Core | None":
        """The Rust object that runs it, or None on the `tokenizers` library."""

    @property
    @abstractmethod
    def is_byte_level(self) -> bool:
        """Whether decoding works on the tokens' bytes."""

    @property
    @abstractmethod
    def family(self) -> str: ...

    @property
    @abstractmethod
    def description(self) -> Description | None:
        """None if only the `tokenizers` library can run it."""

    @property
    @abstractmethod
    def vocab_size(self) -> int:
        """The largest id + 1."""

    @property
    @abstractmethod
    def added_tokens(self) -> dict[int, Token]:
        """The special and added tokens, by id."""

    @property
    def special_tokens(self) -> dict[str, int]:
        return {t["content"]: id_ for id_, t in self.added_tokens.items() if t["special"]}

    def count(self, text: str | bytes, special: bool = False) -> int:
        return len(self.ids(text, special))

    def has_fingerprint(self, sha256: str) -> bool:
        """Whether this release, or an earlier one, gives this tokenizer that fingerprint."""
        return sha256 == self.fingerprint()

    def role_id(self, role: str) -> int | None:
        """The id of the token that has a role, such as `eos_token`."""
        token = role_token(self.config, role, self.special_tokens)
        return self.token_to_id(token) if token else None

    def eos_candidates(self) -> dict[int, str]:
        """Each id that might end a document, and what says so."""
        special = self.special_tokens
        found = stop_ids(self.config, special)
        if (own := self.role_id("eos_token")) is not None:  # It need not be a special token.
            found.setdefault(own, "the tokenizer's eos_token")
        usual = {special[token]: "by its name" for token in _END_OF_TEXT if token in special}
        if own not in usual or "eos_token" not in self.config:
            found |= {id_: why for id_, why in usual.items() if id_ not in found}
        return {id_: why for id_, why in found.items() if 0 <= id_ < self.vocab_size}

    def ends_of_text(self, chosen: int | None = None) -> list[str]:
        """The tokens that a text file might have between its documents."""
        ids = {*self.eos_candidates(), chosen}
        return [token["content"] for id_, token in self.added_tokens.items() if id_ in ids]

    def steps(self, part: str) -> list[dict[str, Any]]:
        """The components of the `normalizer`, `pre_tokenizer` or `decoder`, out of any Sequence."""
        return steps_of(self.setting(part))


def as_bytes(text: str | bytes) -> bytes:
    """Text as UTF-8."""
    try:
        return text.encode() if isinstance(text, str) else text
    except UnicodeEncodeError as error:
        raise TextError(f"the text has a lone surrogate: {error}") from None


def ids_around(encoding: Any) -> tuple[list[int], list[int]]:
    """The ids before and after those of the text itself, in an `Encoding` of a text with some."""
    ids, is_added = list(encoding.ids), encoding.special_tokens_mask
    start = [*is_added, 0].index(0)
    return ids[:start], ids[start + is_added.count(0) :]
