"""The reference implementation of each kind of model in `rust/model`."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import groupby, pairwise
from typing import Any

import regex

from hfbound.conversion.base.alphabet import byte_encode
from hfbound.conversion.description import (
    Boundless,
    Merges,
    Model,
    Phrases,
    Pieces,
    Ranks,
    Splitter,
)
from hfbound.conversion.description.merges import MergeList, join_tokens
from hfbound.conversion.description.pieces import float32
from hfbound.conversion.splitting import split

_RECENTRE_BEYOND = 100_000


class PlainRanks:
    """Byte-level BPE by ranks, as in tiktoken."""

    def __init__(self, model: Model, splitter: Splitter | None) -> None:
        self.model, self.splitter = model, splitter
        self.ids = {token: id_ for id_, token in enumerate(model.vocab) if token}
        self.word_ids = lru_cache(maxsize=1 << 16)(self._word_ids)

    def __call__(self, text: str) -> list[int]:
        words = split(self.splitter, text)
        return [id_ for word in words for id_ in self.word_ids(byte_encode(word.encode()))]

    def _word_ids(self, word: str) -> list[int]:
        if self.model.takes_whole_words and word in self.ids:
            return [self.ids[word]]
        word = "".join(byte for byte in word if byte in self.ids)  # The other bytes are dropped.
        return [self.ids[part] for part in self.join(word)]

    def join(self, word: str) -> list[str]:
        return join_tokens(word, self.ids)


class PlainMerges(PlainRanks):
    """Byte-level BPE by a list of merges, as in `tokenizers`."""

    def __init__(self, model: Merges, splitter: Splitter | None) -> None:
        super().__init__(model, splitter)
        self.merges = MergeList(model.as_merges())

    def join(self, word: str) -> list[str]:
        return self.merges.encode(word)


def merge(tokens: Sequence[str], left: str, right: str) -> list[str]:
    """Join the pair everywhere, from the left: a a a -> aa a."""
    merged: list[str] = []
    for token in tokens:
        if token == right and merged and merged[-1] == left:
            merged[-1] += token
        else:
            merged.append(token)
    return merged


class PlainBoundless:
    """BoundlessBPE, SuperBPE and PickyBPE."""

    def __init__(self, model: Boundless, splitter: Splitter | None) -> None:
        self.model, self.splitter = model, splitter
        self.ids = {token: id_ for id_, token in enumerate(model.vocab)}
        self.times: dict[tuple[str, ...], list[int]] = defaultdict(list)
        self.first_pair: dict[str, Sequence[str]] = {}
        for time, operation in enumerate(model.operations):
            self.times[tuple(operation)].append(time)
            if len(operation) == 2:
                self.first_pair.setdefault("".join(operation), operation)
        self.super_times: dict[tuple[str, ...], int] = {}
        for time, pair in enumerate(model.supermerges):
            self.super_times.setdefault(tuple(pair), time)
        self.word_tokens = lru_cache(maxsize=1 << 16)(self._word_tokens)

    def __call__(self, text: str) -> list[int]:
        words = [
            self.word_tokens(byte_encode(word.encode())) for word in split(self.splitter, text)
        ]
        tokens = []
        for is_single, group in groupby(words, key=lambda word: len(word) == 1):
            run = [token for word in group for token in word]
            tokens += self.supermerge(run) if is_single else run
        return [id_ for token in tokens for id_ in self.ids_of(token)]

    def _word_tokens(self, word: str) -> list[str]:
        """Apply the earliest operation that is later than the last one, until none is left."""
        tokens, last = list(word), -1
        while True:
            present = {*pairwise(tokens), *((token,) for token in tokens)}
            times = [t for key in present for t in self.times.get(key, ()) if t > last]
            if not times:
                return tokens
            last = min(times)
            match self.model.operations[last]:
                case (left, right):
                    tokens = merge(tokens, left, right)
                case (deleted,):
                    tokens = [p for t in tokens for p in (self.parts(t) if t == deleted else [t])]

    def supermerge(self, run: list[str]) -> list[str]:
        while pairs := [pair for pair in pairwise(run) if pair in self.super_times]:
            run = merge(run, *min(pairs, key=self.super_times.__getitem__))
        return run

    def parts(self, token: str) -> Sequence[str]:
        return list(token) if self.model.blowup else self.first_pair[token]

    def ids_of(self, token: str) -> list[int]:
        """A deleted token can linger as a part of another; it has no id, but its parts do."""
        if token in self.ids:
            return [self.ids[token]]
        return [id_ for part in self.parts(token) for id_ in self.ids_of(part)]


def prefixes_of(vocab: list[str]) -> set[str]:
    """Every way in which a token can start."""
    return {token[:end] for token in vocab for end in range(1, len(token) + 1)}


class PlainPhrases:
    """GreedyPhrase."""

    def __init__(self, model: Phrases, splitter: object) -> None:
        self.ids = {token: id_ for id_, token in enumerate(model.vocab)}  # The later id wins.
        self.prefixes = prefixes_of(model.vocab)
        self.templates = defaultdict(list)
        for id_, frame in enumerate(model.templates, model.first_template):
            self.templates[frame[0]].append((id_, frame))

    def __call__(self, text: str) -> list[int]:
        return self.apply_templates(self.longest_matches(byte_encode(text.encode())))

    def longest_matches(self, text: str) -> list[int]:
        ids, start = [], 0
        while start < len(text):
            end = start + 1
            while end < len(text) and text[start : end + 1] in self.prefixes:
                end += 1
            while text[start:end] not in self.ids:
                end -= 1
            ids.append(self.ids[text[start:end]])
            start = end
        return ids

    def apply_templates(self, ids: list[int]) -> list[int]:
        out, start = [], 0
        while start < len(ids):
            fitting = [
                (id_, frame)
                for id_, frame in self.templates[ids[start]]
                if start + len(frame) <= len(ids)
                and all(fixed in (None, ids[start + i]) for i, fixed in enumerate(frame))
            ]
            id_, frame = max(fitting, key=lambda t: len(t[1]), default=(ids[start], [ids[start]]))
            out += [id_, *(ids[start + i] for i, fixed in enumerate(frame) if fixed is None)]
            start += len(frame)
        return out


class PlainPieces:
    """BufferPiece, with the arithmetic of SentencePiece 0.2.3."""

    def __init__(self, model: Pieces, splitter: object) -> None:
        self.model = model
        self.ids = {token: id_ for id_, token in enumerate(model.vocab) if token}
        self.scores, self.user_symbols = model.piece_scores(), model.user_symbols
        self.prefixes = prefixes_of(model.vocab)
        self.ranks = {token: -score for token, score in self.scores.items()}
        self.joinable = {pair for token in self.ids for pair in pairwise(token)}

    def __call__(self, text: str, more_before: bool = False, more_after: bool = False) -> list[int]:
        """The flags tell that an added token, not an end of the whole text, is on that side."""
        text = byte_encode(self.normalise(text, more_before, more_after).encode())
        pieces = self.unigram(text) if self.model.algorithm == "unigram" else self.bpe(text)
        return [self.ids[piece] for piece in pieces]

    def normalise(self, text: str, more_before: bool, more_after: bool) -> str:
        # A character that composes with nothing stands in for the rest of the text.
        before, after = "|" if more_before else "", "|" if more_after else ""
        text = self.model.kept_text(before + text + after)
        if not text:
            return text
        text = text.removeprefix(before).removesuffix(after)
        if not self.model.add_dummy_prefix:
            return text
        if self.model.whitespace_as_suffix:
            return text if more_after else text + " "
        return text if more_before else " " + text

    def unigram(self, text: str) -> list[str]:
        """Viterbi's search for the best score. On a tie, the longest last piece wins."""
        scores, last_pieces = {0: 0.0}, {}  # Of the best path to each place.
        for start in range(len(text)):
            if abs(offset := scores[start]) > _RECENTRE_BEYOND:
                scores = {end: float32(score - offset) for end, score in scores.items()}
            so_far = scores.pop(start)
            end = start + 1
            while end <= len(text) and (piece := text[start:end]) in self.prefixes:
                if piece in self.scores:
                    score = float32(so_far + self.scores[piece])
                    if end not in scores or score > scores[end]:
                        scores[end], last_pieces[end] = score, piece
                end += 1
        pieces, end = [], len(text)
        while end:
            pieces.append(last_pieces[end])
            end -= len(pieces[-1])
        return pieces[::-1]

    def bpe(self, text: str) -> list[str]:
        """User symbols stay whole. Cutting where no piece spans only saves time."""
        parts = [text]
        if self.user_symbols:
            parts = regex.split(r"(\L<symbols>)", text, symbols=self.user_symbols)
        pieces = []
        for i, part in enumerate(parts):
            if i % 2:
                pieces.append(part)
                continue
            cuts = [at for at, pair in enumerate(pairwise(part), 1) if pair not in self.joinable]
            for start, end in pairwise([0, *cuts, len(part)]):
                pieces += join_tokens(part[start:end], self.ranks)
        return pieces


REFERENCES: dict[type, Callable[[Any, Any], Callable[..., list[int]]]] = {
    Boundless: PlainBoundless,
    Merges: PlainMerges,
    Phrases: PlainPhrases,
    Pieces: PlainPieces,
    Ranks: PlainRanks,
}
