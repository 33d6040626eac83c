"""Checks for what makes a tokenizer wrong for a model, however dense it is.

A prompt is *broken* if its ids are not the start of the whole text's ids. With the token ` of the`,
the prompt `one of` is broken when ` the` follows: in training, the model never saw ` the` come
after the token ` of`.
"""

import heapq
import random
import re
from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any
from zlib import crc32

import regex

from hfbound._compare.tally import MAX_EXAMPLES, Candidate
from hfbound._protocol import AnyTokenizer
from hfbound.conversion.base.display import counted, printable
from hfbound.conversion.folder.config import chat_templates, role_token

Check = dict[str, Any]
"""A `figure`, which is None if it cannot be had, the same in words as `summary`, and `examples`."""

TITLES = {
    "broken_at_line_end": "Prompts broken at a line's end",
    "broken_at_word_end": "Prompts broken at a word's end",
    "broken_after_chat_prompt": "Prompts broken after the chat's generation prompt",
    "changed_by_decoding": "Documents that do not come back from decoding",
    "digits": "The most digits in a token",
    "unreachable_tokens": "Tokens that no text can produce",
    "unseen_tokens": "Tokens that never occur in the corpus",
    "long_tokens": "Tokens of over 32 bytes",
    "parity": "The dearest language over the cheapest",
}

_PASSAGES, _PASSAGE_CHARACTERS = 500, 2000
_PROMPTS, _CONTEXT_CHARACTERS = 1000, 200
_LINE_END = regex.compile(r"\n(?=.)", regex.DOTALL)
_WORD_END = regex.compile(r"\w(?=\W)")
_NUMBERS = ("2026", "1234567", "3.14159", "1,000,000")
_LONG_BYTES = 32
# The rarest tokens of a sound vocabulary occur about a twentieth as often as the average one. With
# this many tokens of text for each id, even they should come up a few times.
_TOKENS_FOR_EACH_ID = 100
# Some tokens occur only beside other text, as ` O'` does in ` O'S`. The byte 01 stands for
# a symbol that merges with nothing.
_BEFORE = ("", " ", "a", "zq", ".", "..", "1", "\n", "\x01")
_AFTER = ("", " ", "a", "s", "S", "zq", ".", "1", "\n", "\x01")


class Passages:
    """A uniform sample of the corpus: the passages with the smallest hashes (bottom-k sampling)."""

    def __init__(self) -> None:
        self._hashed: list[tuple[int, str]] = []

    @property
    def texts(self) -> list[str]:
        return [text for _, text in self._hashed]

    def add(self, documents: list[str]) -> None:
        size = _PASSAGE_CHARACTERS
        new = (text[at : at + size] for text in documents for at in range(0, len(text), size))
        hashed = ((crc32(text.encode()), text) for text in new)
        self._hashed = heapq.nsmallest(_PASSAGES, {*self._hashed, *hashed})

    def cut_after(self, pattern: "regex.Pattern[str]") -> list[tuple[str, str]]:
        """Prompts that end with a match, each with the text that follows it."""
        cuts = [(text, match.end()) for text in self.texts for match in pattern.finditer(text)]
        chosen = random.Random(0).sample(cuts, min(len(cuts), _PROMPTS))
        size = _CONTEXT_CHARACTERS
        return [(text[max(at - size, 0) : at], text[at : at + size]) for text, at in chosen]

    def answers(self) -> list[str]:
        """Text that starts as an answer might: at the start of a line, and not with a space."""
        lines = [rest for _, rest in self.cut_after(_LINE_END)] or self.texts
        return [line.strip() for line in lines if line.strip()]


def check(candidate: Candidate, passages: Passages, is_parallel: bool) -> dict[str, Check]:
    """Each check of `TITLES`, once the candidate has seen the whole corpus."""
    tokenizer = candidate.tokenizer
    return {
        "broken_at_line_end": _broken(tokenizer, passages.cut_after(_LINE_END)),
        "broken_at_word_end": _broken(tokenizer, passages.cut_after(_WORD_END)),
        "broken_after_chat_prompt": _broken_chats(tokenizer, passages.answers()),
        "changed_by_decoding": _share(candidate.changed, candidate.documents, candidate.changes),
        "digits": _digits(candidate),
        "unreachable_tokens": _tokens(candidate, _unreachable(candidate)),
        "unseen_tokens": _unseen(candidate),
        "long_tokens": _tokens(candidate, _long(candidate)),
        "parity": _parity(candidate)
        if is_parallel
        else _result(None, "the corpus is not parallel"),
    }


def _result(figure: float | None, summary: str, examples: Sequence[str] = ()) -> Check:
    shown = list(dict.fromkeys(examples))[:MAX_EXAMPLES]
    return {"figure": figure, "summary": summary, "examples": shown}


def _share(count: int, total: int, examples: Sequence[str]) -> Check:
    summary = f"{count / total:.1%} ({count:,} of {total:,})"
    return _result(count / total, summary, [printable(example) for example in examples])


def _tokens(candidate: Candidate, ids: list[int]) -> Check:
    examples = map(candidate.vocabulary.text, ids[:MAX_EXAMPLES])
    return _result(len(ids), f"{len(ids):,}", list(examples))


def _broken(
    tokenizer: AnyTokenizer, prompts: list[tuple[str, str]], special: bool = False
) -> Check:
    if not prompts:
        return _result(None, "the corpus has no such place")
    examples = []
    for prompt, rest in prompts:
        ids = tokenizer.ids(prompt, special)
        if tokenizer.ids(prompt + rest, special)[: len(ids)] != ids:
            examples.append(f"{prompt[-12:]}‖{rest[:12]}")
    return _share(len(examples), len(prompts), examples)


def _broken_chats(tokenizer: AnyTokenizer, answers: list[str]) -> Check:
    templates = chat_templates(tokenizer.config)
    if not (template := templates.get("default") or next(iter(templates.values()), None)):
        return _result(None, "it has no chat template")
    from transformers.utils.chat_template_utils import render_jinja_template

    roles = {
        role: role_token(tokenizer.config, role, tokenizer.special_tokens) or ""
        for role in ("bos_token", "eos_token")
    }
    question = {"role": "user", "content": "Go on."}
    chats = [[question, {"role": "assistant", "content": answer}] for answer in answers]
    try:  # transformers renders in Jinja's sandbox, where a template can still raise anything.
        [prompt], _ = render_jinja_template(
            [[question]], chat_template=template, add_generation_prompt=True, **roles
        )
        rendered, _ = render_jinja_template(chats, chat_template=template, **roles)
    except Exception as error:
        return _result(None, f"its chat template fails: {printable(str(error))}")
    # Some templates put a space before the answer, and others open a thought only in the prompt.
    rests = [
        chat.removeprefix(prompt) if chat.startswith(prompt) else answer
        for chat, answer in zip(rendered, answers, strict=True)
    ]
    return _broken(tokenizer, [(prompt, rest) for rest in rests], special=True)


def _digits(candidate: Candidate) -> Check:
    tokenizer, text = candidate.tokenizer, candidate.vocabulary.text
    vocabulary = b" ".join(map(tokenizer.token_bytes, candidate.learnt))
    most = max(map(len, re.findall(rb"[0-9]+", vocabulary)), default=1)
    cuts = ["│".join(map(text, tokenizer.ids(number))) for number in _NUMBERS]
    return _result(most, str(most), cuts)


def _unreachable(candidate: Candidate) -> list[int]:
    """The tokens that neither the corpus nor their own text gives, alone or beside other text."""
    tokenizer, texts = candidate.tokenizer, {}
    for id_ in _never_seen(candidate):
        data = tokenizer.token_bytes(id_)
        # A template, or a token with part of a character, has no text of its own to try.
        if candidate.kinds[id_] != "template" and data.decode(errors="ignore").encode() == data:
            texts[id_] = data.decode()
    for before, after in product(_BEFORE, _AFTER):
        ids, _ = tokenizer.encode_arrays([before + text + after for text in texts.values()])
        for id_ in texts.keys() & set(ids.tolist()):
            del texts[id_]
    return list(texts)


def _never_seen(candidate: Candidate) -> Iterable[int]:
    return (id_ for id_ in candidate.learnt if not candidate.counts[id_])


def _unseen(candidate: Candidate) -> Check:
    found = _tokens(candidate, list(_never_seen(candidate)))
    enough = _TOKENS_FOR_EACH_ID * candidate.size
    found["corpus_too_small"] = candidate.total.tokens < enough
    if found["corpus_too_small"]:
        needed = counted(enough, "token")
        found["summary"] += f", but the corpus is too small to tell: that takes {needed}"
    return found


def _long(candidate: Candidate) -> list[int]:
    lengths = {id_: len(candidate.tokenizer.token_bytes(id_)) for id_ in candidate.learnt}
    long = [id_ for id_, length in lengths.items() if length > _LONG_BYTES]
    return sorted(long, key=lengths.__getitem__, reverse=True)


def _parity(candidate: Candidate) -> Check:
    tokens = {group: tally.tokens for group, tally in candidate.tallies.items()}
    cheapest, *_, dearest = sorted(tokens, key=tokens.__getitem__)
    if not tokens[cheapest]:
        return _result(None, f"{printable(cheapest)} has no text")
    ratio = tokens[dearest] / tokens[cheapest]
    ends = [f"{printable(g)}: {counted(tokens[g], 'token')}" for g in (dearest, cheapest)]
    return _result(ratio, f"{ratio:.2f}", ends)
