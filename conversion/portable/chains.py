"""The seam pattern: a split that keeps two words together just when a supermerge may join them."""

from collections import defaultdict
from collections.abc import Iterable

from hfbound.conversion.portable.regexes import either, trie

Ended = tuple[str, str]
"""A text, and the lookahead that must hold after it."""

BLOCK = 840
"""A multiple of every period from 1 to 8."""


def any_ended(texts: Iterable[Ended]) -> str:
    """Matches any of the texts where its end holds. Each end is written once."""
    by_end = defaultdict(list)
    for text, end in texts:
        by_end[end].append(text)
    commonest_first = sorted(by_end.items(), key=lambda group: (-len(group[1]), group[0]))
    return either(trie(group) + end for end, group in commonest_first)


def chain(link: str, between: str = "") -> str:
    """As many links as there are, given what must hold `between` two.

    Oniguruma gives up on a match after ten million backtracks, which ` the the the ...` would
    reach. So a block of links that repeats is passed over without looking at its words again.
    """
    start = rf"(?:\G|{between})" if between else ""
    return rf"(?>(?:((?>{start}{link}){{1,{BLOCK}}})(?:{between}\1(?=\1\1\1))*)*)"


def seam_pattern(word: str, seams: list[Ended], alone: list[Ended], skip: str = "") -> str:
    """Matches a chain of words in which each two neighbours are one of `seams`.

    A seam in `alone` is a piece by itself. Text that `skip` matches stays with the next word.
    """
    step = f"(?>{skip}|{word})" if skip else f"(?>{word})"
    links = [rf"{skip}(?!\z)"] if skip else []
    no_skip = f"(?!{skip})" if skip else ""
    if seams:
        links.append(f"{no_skip}(?={any_ended(seams)})(?>{word})")
    if not alone:
        return chain(either(links)) + step if links else word
    apart = no_skip + any_ended(alone)
    return f"{apart}|{chain(f'{either(links)}(?!{apart})')}{step}"
