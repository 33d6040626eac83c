"""How text is cut into words. The fields are also the keys in a native file."""

import re
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar

from hfbound.conversion.base import patterns

PREFIX_SPACE = {
    "type": "Metaspace",
    "replacement": " ",
    "prepend_scheme": "always",
    "split": False,
}

# Escapes and sets are matched too, so that what is inside them is not taken for something else.
_SHORT_PROPERTY = re.compile(r"(\\[pP])([a-z])|\\.", re.DOTALL)
_FLAGS_AND_MINUS = re.compile(r"(\(\?[imsu]*)-(?=[:)])|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]", re.DOTALL)


@dataclass
class Splitter:
    """Words are a pattern's matches. With a `script_pattern`, runs of `scripts` use that one."""

    TYPE: ClassVar[str] = "HfboundSplit"

    pattern: str
    script_pattern: str | None = None
    scripts: list[str] | None = None
    dialect: str = "regex"
    """`regex` (Python's module, with Unicode 17) or `tiktoken` (with Unicode 16)."""
    add_prefix_space: bool = False
    """Whether a text that does not start with a space gets one before it is cut."""

    def options(self) -> dict[str, Any]:
        """The fields that say where to cut, as the engine's trainers and splitters take them."""
        return {key: value for key, value in vars(self).items() if key != "add_prefix_space"}

    def with_prefix_space(self, on: bool) -> "Splitter":
        """A copy that adds the space, or does not."""
        return replace(self, add_prefix_space=on)

    def canonical(self) -> "Splitter":
        """With its scripts in order, and none if it makes no use of them."""
        return replace(self, scripts=sorted(self.scripts or ()) if self.script_pattern else None)

    def facts(self) -> dict[str, Any]:
        """What `hfbound inspect` shows of it."""
        facts: dict[str, Any] = {"pattern": patterns.name_of(self.pattern) or self.pattern}
        if self.script_pattern:
            facts["script_pattern"] = patterns.name_of(self.script_pattern) or self.script_pattern
            facts["scripts"] = self.scripts
        return facts


@dataclass
class Steps:
    """A stock pre-tokenizer: each step cuts the pieces that the one before it left."""

    TYPE: ClassVar[str] = "HfboundSteps"

    steps: list[dict[str, Any]]
    """As the `tokenizers` library saves them, with no `Sequence`, and with `ByteLevel` last."""

    @property
    def add_prefix_space(self) -> bool:
        """Whether a text that does not start with a space gets one before it is cut."""
        return any(step == PREFIX_SPACE or step.get("add_prefix_space") for step in self.steps)

    def with_prefix_space(self, on: bool) -> "Steps":
        """A copy that adds the space, or does not."""
        *earlier, byte_level = (step for step in self.steps if step != PREFIX_SPACE)
        if on and earlier:  # ByteLevel's own option would add a space to every piece.
            return Steps([dict(PREFIX_SPACE), *earlier, byte_level])
        return Steps([*earlier, {**byte_level, "add_prefix_space": on}])

    def canonical(self) -> "Steps":
        return self

    def facts(self) -> dict[str, Any]:
        """What `hfbound inspect` shows of it."""
        return {"splitting": [step["type"] for step in self.steps]}


AnySplitter = Splitter | Steps


def unambiguous(pattern: str) -> str:
    r"""Write `\pl` as `\pL`, and `(?i-:a)` as `(?i:a)`.

    That is how the engine reads them, since tokenizers that release 0.1.0 stored may hold them.
    Python's `regex` reads the first as two letters, and refuses the second.
    """
    pattern = _SHORT_PROPERTY.sub(lambda m: m[1] + m[2].upper() if m[1] else m[0], pattern)
    return _FLAGS_AND_MINUS.sub(lambda m: m[1] or m[0], pattern).removeprefix("(?)")


def ambiguity(pattern: str) -> str | None:
    """Why a new pattern in the dialect of Python's `regex` is refused, if it has one of those."""
    if (clear := unambiguous(pattern)) == pattern:
        return None
    return f"the pattern is not supported: Python's regex reads it in another way; write {clear!r}"


def saved_splitter(splitter: AnySplitter | None) -> dict[str, Any] | None:
    """As a native file holds it."""
    if splitter is None:
        return None
    saved = {"type": splitter.TYPE, **asdict(splitter)}
    if not splitter.add_prefix_space:  # Release 0.1.0 does not know this key.
        saved.pop("add_prefix_space", None)
    return saved


def splitter_from(saved: dict[str, Any] | None) -> AnySplitter | None:
    """The inverse of `saved_splitter`."""
    if saved is None:
        return None
    fields = dict(saved)
    return Steps(**fields) if fields.pop("type") == Steps.TYPE else Splitter(**fields)
