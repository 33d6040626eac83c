"""From the user's choices to the settings of a run."""

import warnings

import numpy as np

from hfbound._corpus.inputs import Reading
from hfbound._protocol import AnyTokenizer
from hfbound._shards.layouts import DTYPES, LAYOUTS
from hfbound._shards.manifest import Settings
from hfbound._tokenizer import as_tokenizer
from hfbound.conversion.base.errors import HfboundWarning, OptionError
from hfbound.conversion.base.options import one_of, whole_number

MAX_SHARD_TOKENS = 10**9
"""Twice this still fits the 32-bit lengths of Megatron's index."""

Mark = int | str | None
"""A choice of BOS or EOS: "default", "auto", "none" or None, a special token, or an id."""


def tokenizer_from(given: object) -> AnyTokenizer:
    """From a path, a hub id or an object, with a name for the manifest."""
    tokenizer = as_tokenizer(given)
    tokenizer.name = tokenizer.name or f"a {type(given).__name__} object"
    return tokenizer


def settings_of(
    tokenizer: AnyTokenizer,
    reading: Reading,
    format: str,
    dtype: str,
    shard_tokens: int | str,
    bos: Mark,
    eos: Mark,
    match_special: bool,
) -> Settings:
    """Check the user's choices, and settle those left to the tokenizer."""
    size = tokenizer.vocab_size
    if one_of("dtype", dtype, ["auto", *DTYPES]) == "auto":
        dtype = "u16" if size <= 1 << 16 else "u32"
    if dtype == "u16" and size > 1 << 16:
        raise OptionError(f"u16 cannot hold this tokenizer's largest id, {size - 1:,}; use u32")
    settings = Settings(
        tokenizer_sha256=tokenizer.fingerprint(),
        vocab_size=size,
        format=one_of("format", format, list(LAYOUTS)),
        dtype=dtype,
        eos_id=_id_of(tokenizer, "eos", eos),
        shard_tokens=whole_number("shard_tokens", shard_tokens, 1, MAX_SHARD_TOKENS),
        text_field=reading.text_field,
        tasks=0,
        bos_id=_id_of(tokenizer, "bos", bos),
        match_special=bool(match_special),
        encoding=reading.encoding,
        input_format=reading.input_format,
        separator=None if reading.separator == "none" else reading.separator,
    )
    if (format, dtype) == ("bin", "u32"):
        message = "these ids are 32 bits wide, and nanoGPT reads 16: change np.uint16 to np.uint32"
        warnings.warn(message, HfboundWarning, stacklevel=3)
    return settings


def _id_of(tokenizer: AnyTokenizer, role: str, choice: Mark) -> int | None:
    if choice is None or choice == "none":
        return None
    if isinstance(choice, bool) or not isinstance(choice, str | int | np.integer):
        raise OptionError(f"{role} is 'auto', 'none', a special token or an id")
    if not isinstance(choice, str):
        if not 0 <= choice < tokenizer.vocab_size:
            raise OptionError(f"no token has the id {choice}; --special adds a token")
        return int(choice)
    if choice not in ("default", "auto"):
        found = tokenizer.special_tokens.get(choice)
    else:
        found = _own_eos(tokenizer) if role == "eos" else _own_bos(tokenizer, choice == "auto")
    if found is None and choice != "default":
        lacks = f"{role.upper()} token" if choice == "auto" else f"special token {choice!r}"
        known = ", ".join(list(tokenizer.special_tokens)[:8]) or "none"
        raise OptionError(f"the tokenizer has no {lacks} (it has {known}); --special adds one")
    return found


def _own_bos(tokenizer: AnyTokenizer, is_asked_for: bool) -> int | None:
    """The id that it puts before a text. GPT-2 has a BOS too, but uses it only if asked to."""
    before, _ = tokenizer.ids_around()
    if len(before) == 1:
        return before[0]
    if before and not is_asked_for:
        tokens = " ".join(name_of(tokenizer, id_) for id_ in before)
        raise OptionError(f"the tokenizer puts {tokens} before a text: give --bos TOKEN, or none")
    return tokenizer.role_id("bos_token") if is_asked_for else None


def _own_eos(tokenizer: AnyTokenizer) -> int | None:
    candidates = tokenizer.eos_candidates()
    if len(candidates) > 1:
        choices = " or ".join(
            f"{name_of(tokenizer, id_)} ({why})" for id_, why in candidates.items()
        )
        raise OptionError(
            f"documents could end with {choices}: give --eos the token that the model's "
            "pretraining used, which is seldom the one that ends a chat's turn"
        )
    return next(iter(candidates), None)


def name_of(tokenizer: AnyTokenizer, id_: int) -> str:
    return tokenizer.token_bytes(id_).decode(errors="replace") or f"id {id_}"
