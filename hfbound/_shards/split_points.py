"""Safe split points: where a long text can be cut, so that its parts give the ids of the whole.

A place is a *barrier* if nothing in the tokenizer can reach across it: no pattern reads the two
characters in a row (see rust/split/regex/joins.rs), no token of the vocabulary lies over it, and no
added token is near. Between two barriers, text is split and matched as it would be in the whole. A
barrier is a *split point* if, judged on such a stretch around it, it also ends a word and lies
inside no template. `Cutter` searches for one, by the rules that `cutter_of` gives it.
"""

import json
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice, pairwise
from typing import Any

import regex

from hfbound._native import Joins, scan_text
from hfbound._native import Splitter as CompiledSplitter
from hfbound._protocol import AnyTokenizer
from hfbound._tokenizer import LibraryTokenizer, Tokenizer
from hfbound.conversion.base import patterns
from hfbound.conversion.base.alphabet import byte_decode
from hfbound.conversion.description import (
    Description,
    Model,
    Phrases,
    Splitter,
    Steps,
    Token,
)
from hfbound.conversion.description.splitter import PREFIX_SPACE

_Step = dict[str, Any]
_Test = Callable[[str, str], bool]

_LETTER_OF_A_SCRIPT = r"(?![\p{Common}\p{Inherited}])\p{L}"
_ENDS_IN_SCRIPT = regex.compile(_LETTER_OF_A_SCRIPT).match
_STARTS_IN_SCRIPT = regex.compile(rf"\p{{Common}}*{_LETTER_OF_A_SCRIPT}").match

_BY_CHARACTER = {"NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "BertNormalizer"}
_AT_SPACES = {"Whitespace", "WhitespaceSplit", "BertPreTokenizer"}
_LLAMA_2 = [
    {"type": "Prepend", "prepend": "▁"},
    {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
]
# The pattern that `extend` writes around its base's; see rust/split/joined.rs.
_EXTENDED = regex.compile(
    r"""
    (?P<link> (?: \(\?! (?P<unjoined>.+?) \) )?
        (?P<word> \(\?:\(\?: (?P<base>.+?) \)\|\(\?:\(\?! (?P=base) \)\[\\s\\S\]\)\+\) ) )
    \(\?:\(\?: (?P<joints> \(\?<= .+? ) \) (?P=link) \)\{0,999\} (?: \| (?P=word) )?
    """,
    regex.VERBOSE | regex.DOTALL,
)

_SEARCH_CHARS = 8192
_MOST_BARRIERS = 256


class Tokens:
    """Byte strings that the model may form, and which a barrier must not divide."""

    def __init__(self, tokens: Iterable[bytes] = ()) -> None:
        self._sorted = sorted({token for token in tokens if len(token) > 1})
        self.longest = max(map(len, self._sorted), default=0)

    def lie_across(self, left: bytes, right: bytes) -> bool:
        for before in range(1, min(self.longest, len(left) + 1)):
            stem, at = left[-before:], 0
            for after in range(1, len(right) + 1):
                start = stem + right[:after]
                at = bisect_left(self._sorted, start, at)
                if at == len(self._sorted) or not self._sorted[at].startswith(start):
                    break
                if self._sorted[at] == start:
                    return True
        return False


@dataclass
class Cutter:
    """What has to hold at a split point."""

    patterns: list[Joins] = field(default_factory=list)
    tokens: Tokens = field(default_factory=Tokens)
    added: list[str] = field(default_factory=list)
    normalise: Callable[[str], str] | None = None
    """What becomes of text before the model sees it."""
    conditions: list[_Test] = field(default_factory=list)
    """Further demands of a barrier, on the text just before and after it."""
    checks: list[_Test] = field(default_factory=list)
    """The demands of a split point, on the text from the barrier before it and to the one after."""
    must_end_word: bool = False
    gap: int = 0
    """The bytes to drop at a cut: 1 for a space that the tokenizer puts before any text."""

    def find(self, data: bytes) -> int | None:
        """A split point in the first few kB of `data`, before any byte that is not UTF-8."""
        longest = max([self.tokens.longest, *map(len, self.added)])
        margin = (longest + 16) * (4 if self.normalise else 1)
        start = next((at for at, byte in enumerate(data) if byte & 0xC0 != 0x80), 0)
        data = data[start : start + 4 * (_SEARCH_CHARS + 2 * margin)]
        text = data[: scan_text(data)[0]].decode()
        barriers: list[int] = []
        for at in islice(self._barriers(text, margin), _MOST_BARRIERS):
            # The checks know nothing of added tokens, so their stretch must hold none.
            if barriers and any(token in text[barriers[-1] : at] for token in self.added):
                barriers = []
            barriers.append(at)
            if len(barriers) >= 3 and len(barriers) % 2:
                cut = barriers[len(barriers) // 2]
                if all(check(text[barriers[0] : cut], text[cut:at]) for check in self.checks):
                    return start + len(text[:cut].encode())
        return None

    def _barriers(self, text: str, margin: int) -> Iterator[int]:
        for at in range(margin, min(len(text) - margin, margin + _SEARCH_CHARS)):
            if any(pattern.has(text[at - 1], text[at]) for pattern in self.patterns):
                continue
            left, right = text[at - margin : at], text[at : at + margin]
            if all(holds(left, right) for holds in self.conditions) and self._is_clear(left, right):
                yield at

    def _is_clear(self, left: str, right: str) -> bool:
        """Whether the added tokens and the vocabulary keep away from the place between the two."""
        nearby = left + right
        if self.normalise:
            # What lies beyond the two may change their far ends, up to a stable character.
            first = next((i for i, char in enumerate(left) if is_stable(char)), len(left))
            last = next((i for i in reversed(range(len(right))) if is_stable(right[i])), 0)
            # A digit at the ends keeps the spaces there from counting as outer ones.
            left = self.normalise(f"0{left[first:]}")[1:]
            right = self.normalise(f"0{right[:last]}0")[1:-1]
            if min(len(left), len(right)) <= self.tokens.longest:
                return False
        if self.added:
            # An added token may take the whitespace around it, however much that is.
            if not left.strip() or not right.strip():
                return False
            if any(token in nearby or token in left + right for token in self.added):
                return False
        return not self.tokens.lie_across(left.encode(), right.encode())


def is_stable(char: str) -> bool:
    """Whether Unicode's normal forms, in any version, keep it apart from what comes before."""
    if char.isascii():
        return True
    is_jamo = "\u1100" <= char <= "\u11ff"
    is_plain = unicodedata.category(char)[0] in "LNP" and char <= "\uffff" and not is_jamo
    return is_plain and (unicodedata.is_normalized("NFKC", char) or "\uff01" <= char <= "\uff5e")


class _NoCuts(Exception):
    """The tokenizer has a part that these rules know nothing about."""


def cutter_of(tokenizer: AnyTokenizer, match_special: bool = False) -> Cutter | None:
    """None if no place in any text is known to be safe."""
    cutter = Cutter()
    # Even as plain text, special tokens can hide other added tokens that overlap them.
    added = list(tokenizer.added_tokens.values())
    matched = [token for token in added if match_special or not token["special"]]
    if matched:
        cutter.added = [token["content"] for token in added]
    try:
        if isinstance(tokenizer, LibraryTokenizer):
            _library_rules(cutter, tokenizer)
        elif tokenizer.description:
            _engine_rules(cutter, tokenizer, tokenizer.description, matched)
    except _NoCuts:
        return None
    return cutter


def _engine_rules(
    cutter: Cutter, tokenizer: AnyTokenizer, description: Description, matched: list[Token]
) -> None:
    model, splitter = description.model, description.splitter
    if isinstance(splitter, Steps):
        return _byte_level_rules(cutter, tokenizer, model, splitter)
    if description.components.get("normalizer"):
        raise _NoCuts
    if splitter and splitter.add_prefix_space:
        cutter.conditions.append(_before_space)
    _missing_byte_rules(cutter, model)
    if model.normalises:
        _normalising_rules(cutter, model, matched)
    if model.frames:
        cutter.checks.append(_outside_templates(model))
    if splitter and model.splits_words:
        _splitter_rules(cutter, splitter)
        tokens = ["".join(pair) for pair in model.word_joins]  # No other token leaves its word.
    else:
        tokens = model.vocab + model.passing_tokens
    cutter.tokens = Tokens(map(byte_decode, tokens))
    return None


def _byte_level_rules(cutter: Cutter, tokenizer: AnyTokenizer, model: Model, steps: Steps) -> None:
    """A cut may lie inside a word, since SuperBPE's words are whole passages.

    Where no token lies across it, no merge can join the two sides.
    """
    if not model.is_plain_bpe:
        raise _NoCuts
    normalizers = tokenizer.steps("normalizer")
    library = _library_pipeline(normalizers, steps.steps)
    _pipeline_rules(cutter, library, normalizers, steps.steps)
    _missing_byte_rules(cutter, model)
    cutter.tokens = Tokens(map(byte_decode, model.vocab))
    # With `ignore_merges`, half a word might be a token that the merges do not reach.
    if model.takes_whole_words or cutter.must_end_word:
        cutter.checks.append(_ends_library_word(cutter, library))


def _library_pipeline(normalizers: list[_Step], steps: list[_Step]) -> Any:
    """A tokenizer of the `tokenizers` library that has only these."""
    import tokenizers

    document = {
        "normalizer": {"type": "Sequence", "normalizers": normalizers},
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
        "model": {"type": "BPE", "vocab": {}, "merges": []},
    }
    return tokenizers.Tokenizer.from_str(json.dumps(document))


def _missing_byte_rules(cutter: Cutter, model: Model) -> None:
    """A byte that has no token is dropped, and its neighbours can then merge."""
    missing, normalise = set(model.missing_bytes), cutter.normalise or str
    if missing:
        cutter.conditions.append(lambda a, b: missing.isdisjoint(normalise(a + b).encode()))


def _splitter_rules(cutter: Cutter, splitter: Splitter) -> None:
    for pattern in filter(None, [splitter.pattern, splitter.script_pattern]):
        if pattern == patterns.ULTIMATE_PATTERN:
            pattern = pattern.removesuffix("|.+")  # The choices before it take every character.
        cutter.patterns.append(_joins(pattern, splitter.dialect))
    if splitter.script_pattern:
        cutter.conditions.append(_between_scripts)
    native = CompiledSplitter(
        splitter.pattern, splitter.script_pattern, splitter.scripts, splitter.dialect
    )
    cutter.checks.append(
        _ends_word(lambda text: [b - a for a, b in pairwise([0, *native.word_ends(text)])])
    )


def _joins(pattern: str, dialect: str) -> Joins:
    if (joins := Joins.of(pattern, dialect)) is None:
        raise _NoCuts
    return joins


def _ends_word(words: Callable[[str], list[Any]]) -> _Test:
    return lambda left, right: words(left + right) == words(left) + words(right)


def _between_scripts(left: str, right: str) -> bool:
    """Then the characters of no script in between go to the later run, with or without a cut."""
    lead = _ENDS_IN_SCRIPT(left[-1]) and _STARTS_IN_SCRIPT(right)
    return bool(lead and _is_known(left[-1] + lead[0]))


def _is_known(text: str) -> bool:
    """Whether this Python, whose Unicode may be older than the engine's, has all its characters."""
    return text.isascii() or all(unicodedata.category(char) != "Cn" for char in text)


def _outside_templates(model: Model) -> _Test:
    encode = Tokenizer.of(Description(Phrases(model.vocab))).encode_ordinary
    reach = max(map(len, model.frames.values())) - 1
    starting = defaultdict(list)
    for frame in model.frames.values():
        starting[frame[0]].append(frame)

    def check(left: str, right: str) -> bool:
        before, after = encode(left), encode(right)
        ids = before + after
        return min(len(before), len(after)) >= reach and not any(
            start + len(frame) > len(before)
            and all(fixed in (None, ids[at]) for at, fixed in enumerate(frame, start))
            for start in range(len(before) - reach, len(before))
            for frame in starting[ids[start]]
        )

    return check


def _normalising_rules(cutter: Cutter, model: Model, matched: list[Token]) -> None:
    """The engine's `encode_part` sees to the outer spaces and to a unigram's running score."""
    if any(token["lstrip"] or token["rstrip"] or token["single_word"] for token in matched):
        raise _NoCuts
    cutter.normalise = model.kept_text
    cutter.conditions.append(
        lambda left, right: left[-1] != " " and is_stable(right[0]) and _is_known(left + right)
    )


def _library_rules(cutter: Cutter, tokenizer: LibraryTokenizer) -> None:
    backend, document = tokenizer.backend, tokenizer.document
    normalizers, steps = tokenizer.steps("normalizer"), tokenizer.steps("pre_tokenizer")
    if normalizers == _LLAMA_2 and not steps:
        cutter.gap = 1
        return _unsplit_bpe_rules(cutter, document)
    if not normalizers and [(s["type"], s.get("split")) for s in steps] == [("Metaspace", False)]:
        return _unsplit_bpe_rules(cutter, document, steps[0]["replacement"])
    _pipeline_rules(cutter, backend, normalizers, steps)
    cutter.checks.append(_ends_library_word(cutter, backend))
    return None


def _pipeline_rules(
    cutter: Cutter, library: Any, normalizers: list[_Step], steps: list[_Step]
) -> None:
    """`library` is a `tokenizers.Tokenizer` with those normalizers and pre-tokenizer steps."""
    if not steps or any(step["type"] not in _BY_CHARACTER for step in normalizers):
        raise _NoCuts
    if normalizers:
        cutter.normalise = normalise = library.normalizer.normalize_str
        cutter.added += map(normalise, list(cutter.added))

        def is_left_alone(left: str, right: str) -> bool:
            around = left[-1] + right[:2]
            return all(map(is_stable, around)) and normalise(around) == around

        cutter.conditions.append(is_left_alone)
    for number, step in enumerate(steps, 1):
        _pre_tokenizer_rules(cutter, step, is_last=number == len(steps))


def _ends_library_word(cutter: Cutter, library: Any) -> _Test:
    split, normalise = library.pre_tokenizer.pre_tokenize_str, cutter.normalise or str
    return _ends_word(lambda text: [word for word, _ in split(normalise(text))])


def _pre_tokenizer_rules(cutter: Cutter, step: _Step, is_last: bool) -> None:
    kind = step["type"]
    if kind == "ByteLevel" and is_last:  # A later step would see other characters.
        if step.get("use_regex", True):
            cutter.patterns.append(_joins(patterns.GPT2_REGEX, "stock"))
        if step["add_prefix_space"]:
            cutter.conditions.append(_before_space)
    elif step == PREFIX_SPACE:
        cutter.conditions.append(_before_space)
    elif kind in _AT_SPACES or (kind == "Metaspace" and is_last):
        cutter.conditions.append(_before_lone_space)
    elif kind == "Digits":
        cutter.patterns.append(_joins(r"\p{N}+", "regex"))
    elif kind == "Split" and step["behavior"] in ("Isolated", "Removed"):
        pattern = step["pattern"].get("Regex")
        if pattern is None:
            pattern = "".join(rf"\x{{{ord(char):x}}}" for char in step["pattern"]["String"])
        cutter.patterns.append(_joins(_base_pattern(cutter, pattern), "stock"))
    elif kind != "Punctuation":  # That one looks at one character at a time.
        raise _NoCuts


def _base_pattern(cutter: Cutter, pattern: str) -> str:
    """The pattern from before any `extend`, each of which adds rules of its own.

    It joins up to 1,000 words, counted from the first, so no place between joined words is safe.
    """
    if not (extended := _EXTENDED.fullmatch(pattern)):
        return pattern
    is_joint = regex.compile(extended["joints"]).match
    cutter.conditions.append(lambda left, right: not is_joint(left + right, len(left)))
    cutter.must_end_word = True
    if extended["unjoined"]:
        cutter.patterns.append(_joins(extended["unjoined"], "stock"))
    return _base_pattern(cutter, extended["base"])


def _before_space(left: str, right: str) -> bool:
    """A text that starts with a space gets no prefix space."""
    return right[0] == " "


def _before_lone_space(left: str, right: str) -> bool:
    return left[-1].isalpha() and right[0] == " " and right[1].isalpha()


def _unsplit_bpe_rules(cutter: Cutter, document: dict[str, Any], space: str = "▁") -> None:
    """SentencePiece's BPE as the `tokenizers` library has it: one word, with `▁` for each space."""
    model = document["model"]
    is_marked = model.get("continuing_subword_prefix") or model.get("end_of_word_suffix")
    if model["type"] != "BPE" or is_marked or space not in model["vocab"]:
        raise _NoCuts
    known = model["vocab"].__contains__
    cutter.added += [token.replace(space, " ") for token in cutter.added]
    cutter.normalise = lambda text: text.replace(space, " ")
    cutter.tokens = Tokens(token.replace(space, " ").encode() for token in model["vocab"])
    cutter.conditions += [_before_lone_space, lambda left, _: known(left[-1])]
