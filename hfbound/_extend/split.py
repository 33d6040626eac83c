"""A split that keeps the base's words together wherever that cannot change the base's ids.

A new token can span two words only if the pre-tokenizer leaves them in one piece. But then the
base's own merges could reach across too: with no split, `x'there` loses its cut after `'t`. They
cannot if no token of the base holds the two bytes that meet, so only such word boundaries go.

The engine (`rust/split/joined.rs`) and the search for safe split points recognise the pattern by
its text, and folders store it, so that text must not change.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby, pairwise, product
from typing import Any

from hfbound._native import Splitter as CompiledSplitter
from hfbound.conversion.base.alphabet import UTF8_BYTES
from hfbound.conversion.base.patterns import BYTE_LEVEL_SPLIT
from hfbound.conversion.description import Steps

Boundary = tuple[int, int]
"""The last byte of one word and the first byte of the next."""

# Oniguruma gives up on a match that backtracks ten million times, and each word costs it a few
# steps. So a piece ends after a thousand words.
_MAX_JOINS = 999


def uncrossed_boundaries(tokens: list[bytes]) -> set[Boundary]:
    """The pairs of bytes that none of the tokens holds.

    A byte with no token of its own is in no pair. BPE drops it, so its neighbours would meet.
    """
    present = set(UTF8_BYTES).intersection(token[0] for token in tokens if len(token) == 1)
    held = {pair for token in tokens for pair in pairwise(token)}
    return set(product(present, present)) - held


@dataclass
class Joiner:
    """Makes splits that join the words of a base."""

    base: Steps
    characters: set[str]
    """Those that a word may end in. A regex cannot ask for a character's last byte."""
    whole_words: list[str]
    """A word that starts with one of these is joined to nothing."""

    def split(self, boundaries: Iterable[Boundary]) -> Steps:
        """The base's split without its cuts at these boundaries. Only its last pattern changes."""
        *steps, byte_level = self.base.with_prefix_space(False).steps
        if byte_level.get("use_regex", True):
            steps.append(_split_step(BYTE_LEVEL_SPLIT))
        patterns = [index for index, step in enumerate(steps) if step["type"] != "Digits"]
        places = self._places(boundaries)
        if not patterns or not places or not _finds_words(steps[patterns[-1]]):
            return self.base
        main = steps[patterns[-1]]["pattern"]["Regex"]
        steps[patterns[-1]] = _split_step(self._pattern(main, places))
        joined = Steps([*steps, byte_level | {"use_regex": False}])
        return joined.with_prefix_space(self.base.add_prefix_space)

    def _pattern(self, main: str, places: str) -> str:
        """Nothing after a word can fail, so each word is what `main` alone would have matched."""
        # The text between two matches is a word too.
        word = rf"(?:(?:{main})|(?:(?!{main})[\s\S])+)"
        link = f"(?!{_any_of(self.whole_words)}){word}" if self.whole_words else word
        chain = f"{link}(?:(?:{places}){link}){{0,{_MAX_JOINS}}}"
        return f"{chain}|{word}" if self.whole_words else chain

    def _places(self, boundaries: Iterable[Boundary]) -> str:
        """A pattern for the places between two characters whose bytes are one of these pairs."""
        followers: dict[int, set[int]] = defaultdict(set)
        for last, first in boundaries:
            if not 0x80 <= first < 0xC0:  # No character starts with such a byte.
                followers[last].add(first)
        groups: dict[frozenset[int], list[range]] = defaultdict(list)
        for char in sorted(self.characters):
            if firsts := followers.get(char.encode()[-1]):
                groups[frozenset(firsts)].append(range(ord(char), ord(char) + 1))
        return "|".join(
            f"(?<={_class(before)})(?={_class(map(_starting_with, sorted(firsts)))})"
            for firsts, before in groups.items()
        )


def _finds_words(step: dict[str, Any]) -> bool:
    """Whether this step cuts around each match of a pattern that we can repeat.

    The engine has made sure that the pattern never refers back to a group, and that an inverted
    `Removed` drops nothing, so that it acts as `Isolated`.
    """
    if step["type"] != "Split" or "Regex" not in step["pattern"]:
        return False
    if step["behavior"] != "Isolated" and (step["behavior"], step["invert"]) != ("Removed", True):
        return False
    _, can_be_empty = CompiledSplitter.translate(step["pattern"]["Regex"], "stock")
    return not can_be_empty


def _split_step(pattern: str) -> dict[str, Any]:
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}


def _starting_with(byte: int) -> range:
    """The code points whose UTF-8 starts with this byte."""
    if byte < 0x80:
        return range(byte, byte + 1)
    if byte < 0xE0:
        return range((byte - 0xC0) << 6, (byte - 0xBF) << 6)
    if byte < 0xF0:
        end = 0xD800 if byte == 0xED else (byte - 0xDF) << 12  # Surrogates are not characters.
        return range(max(0x800, (byte - 0xE0) << 12), end)
    return range(max(0x10000, (byte - 0xF0) << 18), min(0x110000, (byte - 0xEF) << 18))


def _literal(char: str) -> str:
    """An escape that Oniguruma, Rust and JavaScript all read, within a class or outside one."""
    is_plain = (char.isascii() and char.isalnum()) or ord(char) > 0xFFFF
    return char if is_plain else rf"\u{ord(char):04x}"


def _class(ranges: Iterable[range]) -> str:
    """A class of characters, from ranges of code points in rising order."""
    joined: list[range] = []
    for codes in ranges:
        start = joined.pop().start if joined and joined[-1].stop == codes.start else codes.start
        joined.append(range(start, codes.stop))
    ends = (sorted({chr(codes[0]), chr(codes[-1])}) for codes in joined)
    return f"[{''.join('-'.join(map(_literal, pair)) for pair in ends)}]"


def _any_of(texts: list[str]) -> str:
    """Matches where one of the texts starts: ["ab", "abc", "ad"] -> "a(?:b|d)"."""
    if "" in texts:
        return ""
    if len(texts) == 1:
        return "".join(map(_literal, texts[0]))
    branches = [
        _literal(first) + _any_of([text[1:] for text in group])
        for first, group in groupby(sorted(texts), lambda text: text[0])
    ]
    return branches[0] if len(branches) == 1 else f"(?:{'|'.join(branches)})"
