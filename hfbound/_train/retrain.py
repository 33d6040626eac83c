"""Training a tokenizer like one that exists, for the methods of `tokenizers` and transformers."""

import json
import os
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

from hfbound._corpus import Corpus, is_dataset
from hfbound._tokenizer import Tokenizer
from hfbound._train import OWN_ROLES, Learn, kinds, run
from hfbound._train.finish import Finish
from hfbound._train.kinds import WHOLE_TEXT
from hfbound._train.options import FLAT, READER_OPTIONS, Options, takes, trainer_name
from hfbound._train.outputs import LIMITS
from hfbound.conversion.added import without
from hfbound.conversion.base.alphabet import byte_decode, is_byte_encoded
from hfbound.conversion.base.display import progress
from hfbound.conversion.base.errors import HfboundWarning, OptionError
from hfbound.conversion.description import Description, Splitter, Steps, Token, token_entry
from hfbound.conversion.description.superbpe import Limits
from hfbound.conversion.folder.config import TRAINING
from hfbound.conversion.formats.stock import component_of

_SPLITTING = {"pattern", "script_pattern", "scripts", "simple"}
_LIBRARY_NAMES = {
    "special_tokens": "special",
    "show_progress": "progress",
    "max_token_length": "max_token_bytes",
    "max_piece_length": "max_token_bytes",
}
_LIBRARY_UNSUPPORTED = (
    "min_frequency",
    "limit_alphabet",
    "continuing_subword_prefix",
    "end_of_word_suffix",
)


def files(paths: Any) -> list[Any]:
    paths = [paths] if isinstance(paths, str | os.PathLike) else paths
    return [path if path == "-" else Path(path) for path in paths]


def texts(iterator: Any, length: int | None) -> Any:
    """What `train` will take as texts, even if they look like paths."""
    if isinstance(iterator, str):
        raise TypeError("expected an iterable of texts, not one text")
    if is_dataset(iterator) or isinstance(iterator, Mapping):
        return iterator

    def items() -> Iterator[Any]:
        with progress("texts", length, "", show=length is not None) as bar:
            for item in iterator:
                yield item
                bar.update(len(item) if isinstance(item, list | tuple) else 1)

    return items()


def replacement(old: Tokenizer, corpus: Any, trainer: Any, options: dict[str, Any]) -> Tokenizer:
    """`Tokenizer.train`. The size of a trainer of `tokenizers` counts the special tokens."""
    settings = dict(trainer or {}) if isinstance(trainer, Mapping | None) else _settings_of(trainer)
    total = settings.pop("total", None) if "vocab_size" not in options else None
    options = _our_names(settings | options)
    options.pop("total", None)
    tokens = old.setting("added_tokens") + _entries(options.pop("special", ()))
    new = _retrained(old, corpus, options, total, tokens, {})
    new.config = old.config | {TRAINING: new.config[TRAINING]}
    return new


def for_transformers(
    old: Tokenizer,
    corpus: Any,
    vocab_size: int,
    new_special_tokens: list[Any],
    renamed: dict[str, str],
    options: dict[str, Any],
) -> Tokenizer:
    """`train_new_from_iterator`: special tokens carry over, and count towards the size."""
    options = _our_names(options)
    tokens = [token for token in old.setting("added_tokens") if token["special"]]
    tokens = [t | {"content": renamed.get(t["content"], t["content"])} for t in tokens]
    tokens += _entries(new_special_tokens)
    return _retrained(old, corpus, options, vocab_size, tokens, renamed)


def _settings_of(trainer: Any) -> dict[str, Any]:
    try:
        [state] = json.loads(trainer.__getstate__()).values()
    except (AttributeError, TypeError, ValueError):
        raise OptionError("the trainer is one of `tokenizers`, or a dict of options") from None
    known = (*_LIBRARY_NAMES, *_LIBRARY_UNSUPPORTED)
    return {key: state[key] for key in known if key in state} | {"total": state["vocab_size"]}


def _our_names(options: dict[str, Any]) -> dict[str, Any]:
    options.pop("initial_alphabet", None)  # Every byte is a token anyway.
    ours = {
        _LIBRARY_NAMES.get(name, name): value
        for name, value in options.items()
        if value is not None and (value or name not in _LIBRARY_UNSUPPORTED)
    }
    allowed = {each.name for each in fields(Options)} | {"total"}
    # The old tokenizer's roles and settings carry over, so there is no place for others.
    finishing = {each.name for each in fields(Finish)} - {"special"}
    allowed -= {"corpus", "out", "total_size", *finishing}
    if unknown := ours.keys() - allowed:
        raise OptionError(f"hfbound's trainers do not take the option {min(unknown)} here")
    return ours


def _entries(special: Any) -> list[Token]:
    def entry(token: Any) -> Token:
        if isinstance(token, str):
            return token_entry(token, 0, special=True)
        return (token if isinstance(token, dict) else token.__getstate__()) | {"special": True}

    return [entry(token) for token in ([special] if isinstance(special, str) else special)]


def _own_tokens(kind: str) -> set[str]:
    return set(OWN_ROLES.get(kind, {}).values())


def _options_like(description: Description) -> dict[str, Any]:
    model, splitter = description.model, description.splitter
    options = model.training_options()
    if options.get("flat"):  # It keeps its own split, and a size that its merges may not tell.
        size = description.size - len(description.tokens)
        return options | {"vocab_size": max(size - options["supermerges"], 256)}
    # A SentencePiece model counts among its pieces the special tokens that were asked for.
    inside = {text for text, id_ in description.special_tokens.items() if id_ < len(model.vocab)}
    if options["kind"] in OWN_ROLES:
        options["vocab_size"] -= len(inside - _own_tokens(options["kind"]))
    if model.splits_words:
        options["pattern"] = splitter.pattern if isinstance(splitter, Splitter) else WHOLE_TEXT
        if isinstance(splitter, Splitter) and splitter.script_pattern:
            options |= {"script_pattern": splitter.script_pattern, "scripts": splitter.scripts}
    return options


def _limits_of(old: Tokenizer) -> dict[str, Any]:
    """The limits that it was trained with. Without a record, its tokens tell of line ends."""
    if isinstance(record := old.config.get(TRAINING), dict):
        return {name: value for name, value in record.get("limits", {}).items() if name in LIMITS}
    tokens = map(byte_decode, filter(is_byte_encoded, old.description.model.vocab))
    return {} if all(map(Limits("line").allow, tokens)) else {"break_at": "none"}


def _retrained(
    old: Tokenizer,
    corpus: Any,
    given: dict[str, Any],
    total: int | None,
    tokens: list[Token],
    renamed: dict[str, str],
) -> Tokenizer:
    like = _options_like(old.description)
    kind = given.get("kind", like["kind"])
    name = trainer_name(kind, given.get("flat", like.get("flat")))
    if _SPLITTING & given.keys() or (like.get("flat") and name != FLAT):
        like = {option: like[option] for option in like.keys() - _SPLITTING}
    if "word_model" in given:
        like, total = {}, None
    elif name == trainer_name(like["kind"], like.get("flat")):
        like |= _limits_of(old)
    options = {option: value for option, value in like.items() if takes(name, option)}
    if (options | given).get("template_budget") and options.get("break_at") == "line":
        del options["break_at"]  # It is the default, and cannot be asked for with templates.
    options |= {"kind": kind, **given}
    special = list(dict.fromkeys(token["content"] for token in tokens if token["special"]))
    if total is not None:
        options |= _sizes(total - len({*special} - _own_tokens(kind)), options, given)
    if normalizer := component_of("normalizer", old.setting("normalizer")):
        reader = {option: options.pop(option) for option in READER_OPTIONS if option in options}
        corpus = map(normalizer.normalize_str, without(special, Corpus(corpus, **reader)))

    learn: Learn | None = None
    splitter = old.description.splitter
    if name == FLAT and isinstance(splitter, Steps):
        learn = partial(kinds.flat, steps=splitter)
    new = run(Options(corpus, special=special, **options), learn)
    new.set("normalizer", old.setting("normalizer"))
    if splitter and splitter.add_prefix_space:
        new.set_prefix_space(True)
    new.add_entries(tokens)
    for part in ("decoder", "truncation", "padding", "post_processor", "encode_special_tokens"):
        new.set(part, _renumbered(old.setting(part), new, renamed))
    return new


def _sizes(size: int, options: dict[str, Any], given: dict[str, Any]) -> dict[str, int]:
    """The options for `size` tokens in all. Like the library's trainers, this keeps every byte."""
    kind, sizes = options["kind"], {}
    is_unsplit = options.get("pattern") in (WHOLE_TEXT, "none")
    all_bytes = kind in OWN_ROLES or is_unsplit or options.get("flat")
    least = len(_own_tokens(kind)) + (256 if all_bytes else 243)
    if size < least:
        message = f"the vocabulary is larger than asked, since the bytes alone take {least} tokens"
        warnings.warn(message, HfboundWarning, stacklevel=5)
    if kind == "superbpe":
        before = options.get("supermerges", options["vocab_size"] // 4)
        share = max(size - least, 0) * before // max(options["vocab_size"] + before - least, 1)
        sizes["supermerges"] = given.get("supermerges", share)
    return sizes | {"vocab_size": max(size - sizes.get("supermerges", 0), least)}


def _renumbered(setting: Any, new: Tokenizer, renamed: dict[str, str]) -> Any:
    """A saved post-processor or padding, with the new names and ids of its tokens."""

    def find(name: str) -> tuple[str, int]:
        name = renamed.get(name, name)
        if (id_ := new.token_to_id(name)) is None:
            raise OptionError(f"the post-processor needs {name!r}; make it a special token")
        return name, id_

    if not isinstance(setting, dict):
        return setting
    pad: str = setting.get("pad_token", "")
    if new.token_to_id(renamed.get(pad, pad)) is not None:
        setting["pad_token"], setting["pad_id"] = find(pad)
    for key in setting.keys() & {"cls", "sep"}:
        setting[key] = find(setting[key][0])
    for entry in setting.get("special_tokens", {}).values():
        found = [find(name) for name in entry["tokens"]]
        entry["tokens"], entry["ids"] = [name for name, _ in found], [id_ for _, id_ in found]
    for step in setting.get("processors", ()):
        _renumbered(step, new, renamed)
    return setting
