"""A tokenizer's settings: what a folder's files say of them, and `tokenizer_config.json`.

The file is written in a form that transformers 4.57 and 5 both read.
"""

import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from hfbound.conversion.base.errors import FormatError, HfboundError
from hfbound.conversion.base.files import exists, parse_json, read_json, read_text
from hfbound.conversion.base.writing import locked
from hfbound.conversion.description import Token, default_roles
from hfbound.conversion.folder import layout
from hfbound.conversion.formats.stock import steps_of

_Result = TypeVar("_Result")

NATIVE_CLASS = "HfboundTokenizerFast"
NATIVE_SHIM = f"from hfbound import {NATIVE_CLASS}  # noqa: F401\n"
STOCK_CLASS = "PreTrainedTokenizerFast"
PORTABLE_CLASS = "PortableTokenizerFast"

TRAINING = "hfbound_training"
"""A trained tokenizer's `summary` for its card, and a digest of its `recipe`."""
STOPPED = "hfbound was stopped while it wrote this folder."
JOURNAL = f"{STOPPED} To finish, run: hfbound convert FOLDER -o FOLDER\n"
"""The config starts with this while a folder's files are being replaced; see `writer`."""
LOCK = "tokenizer"
"""The name that a run locks within a folder while it writes there."""

_HINTS = "role_hints"
"""Roles that other files suggest, each as a text or an id. Only a special token counts."""
_NAMED_IDS = "named_ids"
"""The ids in other files, by where they stand, such as `eos_token_id in config.json`."""
_LISTS_OF_IDS = (
    *("suppress_tokens", "begin_suppress_tokens", "forced_decoder_ids"),
    *("bad_words_ids", "force_words_ids"),
)
_DROPPED = {
    # These say how the folder is loaded.
    *("tokenizer_class", "auto_map", "backend", "is_local", "local_files_only", "name_or_path"),
    *("tokenizer_file", "native_file", "vocab_file", "merges_file", "special_tokens_map_file"),
    *("fast_tokenizer_files", "from_slow"),
    # These repeat tokenizer.json, and could come to contradict it.
    *("added_tokens_decoder", "add_bos_token", "add_eos_token", "add_prefix_space"),
    "hfbound_source",
    # With this one, transformers would overwrite the pre-tokenizer.
    "fix_mistral_regex",
    *(_HINTS, _NAMED_IDS),
}


def shim_reference(class_name: str) -> str:
    """How `auto_map` names a class in the shim."""
    return f"{layout.SHIM_FILE.removesuffix('.py')}.{class_name}"


def token_text(token: Any) -> Any:
    """Configs hold a token either as its text, or as an object with its flags."""
    return token["content"] if isinstance(token, dict) and "content" in token else token


def is_spare(token: str) -> bool:
    """Whether a token only holds an id free for a later use."""
    return bool(re.fullmatch(r"<\|reserved_\d+\|>", token))


def read_if_there(path: Path) -> dict[str, Any]:
    return read_json(path) if exists(path) else {}


def read_model_config(folder: Path) -> dict[str, Any]:
    """A file with so common a name need not be a model's, nor even JSON."""
    with suppress(FormatError):
        return read_if_there(folder / layout.MODEL_CONFIG_FILE)
    return {}


def between_writes(folder: Path, read: Callable[[], _Result]) -> _Result:
    """What `read` gives of a folder while no other run is replacing its files.

    A reader may have no right to make a lock file, so it takes the lock only after a write has come
    between. Each write replaces the config first and last, which shows in that file's stamp.
    """
    file = folder / layout.CONFIG_FILE

    def stamp() -> tuple[int, ...] | None:
        with suppress(OSError):
            return (status := file.stat()).st_ino, status.st_mtime_ns, status.st_size
        return None

    before = stamp()
    try:
        result = read()
        if stamp() == before:
            return result
    except HfboundError:
        if not journal_of(folder) and stamp() == before:
            raise
    with locked(folder / LOCK):
        return read()


def journal_of(folder: Path) -> bytes:
    """The files of a write that is not finished, as JSON; nothing if there is no such write."""
    with suppress(OSError), (folder / layout.CONFIG_FILE).open("rb") as file:
        if file.read(len(JOURNAL)) == JOURNAL.encode():
            return file.read()
    return b""


def read_config(folder: Path, post_processor: Any = None) -> dict[str, Any]:
    """A folder's config, with what other files say of its roles, ids and chat templates."""
    config, model = _read_finished(folder / layout.CONFIG_FILE), read_model_config(folder)
    if "added_tokens_decoder" not in config:  # Only then does transformers obey the old file.
        config |= read_if_there(folder / layout.ROLES_FILE)
    # Our own configs name every role, so beside one the other files can only be leftovers.
    if shim_reference("") not in str(config.get("auto_map")):
        config[_HINTS] = _hints(folder, model, post_processor)
    added = read_if_there(folder / layout.ADDED_TOKENS_FILE)
    config[_NAMED_IDS] = {
        **_ids_in(read_if_there(folder / layout.GENERATION_FILE), layout.GENERATION_FILE),
        **_ids_in(model, layout.MODEL_CONFIG_FILE),
        layout.ADDED_TOKENS_FILE: ids_of([added[text] for text in added if not is_spare(text)]),
    }
    return config | _read_chat_templates(folder)


def _read_finished(file: Path) -> dict[str, Any]:
    text = read_text(file) if exists(file) else "{}"
    if text.startswith(STOPPED):
        raise FormatError(f"{file.parent}: {text.splitlines()[0]}")
    return parse_json(text, file)


def _hints(folder: Path, model: dict[str, Any], post_processor: Any) -> dict[str, Any]:
    """From the post-processor, the model's config and the old file of roles. Later ones win."""
    hints: dict[str, Any] = {}
    with suppress(AttributeError, LookupError, TypeError):  # The tokenizer's reader will say why.
        before, after = tokens_around(post_processor)
        hints = {"bos_token": next(iter(before), None), "eos_token": next(reversed(after), None)}
    for role in ("bos_token", "eos_token", "pad_token"):
        if isinstance(id_ := model.get(f"{role}_id"), int):
            hints[role] = id_
    for role, token in read_if_there(folder / layout.ROLES_FILE).items():
        if isinstance(text := token_text(token), str):
            hints[role] = text
    return hints


def tokens_around(post_processor: Any) -> tuple[list[str], list[str]]:
    """The tokens that a saved post-processor puts before a text, and after it."""
    before: list[str] = []
    after: list[str] = []
    for step in steps_of(post_processor):
        if "cls" in step:
            before, after = [step["cls"][0]], [step["sep"][0]]
        end = before
        for item in step.get("single", ()):
            if "Sequence" in item:
                end = after
            else:
                end += step["special_tokens"][item["SpecialToken"]["id"]]["tokens"]
    return before, after


def is_id_key(key: str) -> bool:
    """Whether a key of a model's config holds tokens' ids."""
    return key.endswith(("_token_id", "_token_ids", "_token_index")) or key in _LISTS_OF_IDS


def _ids_in(part: dict[str, Any], file: str) -> dict[str, list[int]]:
    inner = [_ids_in(each, f"{key} of {file}") for key, each in part.items() if type(each) is dict]
    own = {f"{key} in {file}": ids_of(value) for key, value in part.items() if is_id_key(key)}
    return {place: ids for found in (own, *inner) for place, ids in found.items()}


def ids_of(value: Any) -> list[int]:
    """The ids in a config's value, which may be one, none, or lists of them."""
    if isinstance(value, list):
        return [id_ for each in value for id_ in ids_of(each)]
    return [value] if type(value) is int and value >= 0 else []


def _read_chat_templates(folder: Path) -> dict[str, Any]:
    named = sorted(folder.glob(f"{layout.CHAT_TEMPLATE_FOLDER}/*.jinja"))
    templates = {path.stem: read_text(path) for path in named}
    if exists(default := folder / layout.CHAT_TEMPLATE_FILE):
        templates["default"] = read_text(default)
    if [*templates] == ["default"]:
        return {"chat_template": templates["default"]}
    return {"chat_template": templates} if templates else {}


def _unnamed_roles(config: dict[str, Any], special_tokens: dict[str, int]) -> dict[str, str]:
    """The roles that hold unless the config names others."""
    texts = {key: text for text, id_ in special_tokens.items() for key in (text, id_)}
    hinted = {role: texts[hint] for role, hint in config.get(_HINTS, {}).items() if hint in texts}
    return hinted | default_roles(special_tokens)


def role_token(config: dict[str, Any], role: str, special_tokens: dict[str, int]) -> str | None:
    """The token that has a role, such as `eos_token`: by the config, its name or other files."""
    token = token_text((_unnamed_roles(config, special_tokens) | config).get(role))
    return str(token) if token else None


def chat_templates(config: dict[str, Any]) -> dict[str, str]:
    """The chat templates by name. transformers keeps one text, a dict, or a list of entries."""
    templates = config.get("chat_template")
    if isinstance(templates, list):
        return {entry["name"]: entry["template"] for entry in templates}
    return {"default": templates} if isinstance(templates, str) else dict(templates or {})


def stop_ids(config: dict[str, Any], special_tokens: dict[str, int]) -> dict[int, str]:
    """Each id that a folder's files say ends a text, with where they say so. The EOS is first."""
    found: dict[int, str] = {}
    if (eos := role_token(config, "eos_token", special_tokens)) in special_tokens:
        found[special_tokens[eos]] = "the tokenizer's eos_token"
    for place, ids in config.get(_NAMED_IDS, {}).items():
        for id_ in ids if re.match("eos_token_id in (text_config of )?[^ ]+$", place) else ():
            found.setdefault(id_, place)
    return found


def named_ids(config: dict[str, Any]) -> set[int]:
    """Every id that a folder's files put to use, whether or not the tokenizer has such a token."""
    named = {id_ for ids in config.get(_NAMED_IDS, {}).values() for id_ in ids}
    listed = config.get("added_tokens_decoder", {}).items()
    return named | {int(id_) for id_, token in listed if not is_spare(token_text(token))}


def settings_in(config: dict[str, Any]) -> dict[str, Any]:
    """The tokenizer's own settings in a config that either version of transformers saved."""
    settings = {key: token_text(value) for key, value in config.items() if key not in _DROPPED}
    others = list(settings.pop("additional_special_tokens", None) or ())
    # Version 5 saves a list here, which version 4 cannot read.
    if isinstance(settings.get("extra_special_tokens"), list):
        others += settings.pop("extra_special_tokens")
    if others:
        settings["additional_special_tokens"] = list(dict.fromkeys(map(token_text, others)))
    return settings


def settings_for(special: dict[str, int], given: dict[str, Any]) -> dict[str, Any]:
    """The settings to give transformers for a tokenizer with these special tokens and config."""
    config: dict[str, Any] = {
        "model_input_names": ["input_ids", "attention_mask"],
        "clean_up_tokenization_spaces": False,
        **_unnamed_roles(given, special),
        **settings_in(given),
    }
    named = [value for key, value in config.items() if key.endswith("_token")]
    others = [token for token in config.get("additional_special_tokens", ()) if token in special]
    others += [token for token in special if token not in named]
    return settings_in(config | {"additional_special_tokens": others})


def config_json(
    settings: dict[str, Any], added_tokens: Iterable[Token], class_name: str, shim: str
) -> str:
    """The file's content. `shim` names the class in the shim file, for loading with trust."""
    tokens = map(dict, added_tokens)
    target = shim_reference(shim)
    config = settings | {
        "tokenizer_class": class_name,
        "auto_map": {"AutoTokenizer": [target, target]},
        # With this, transformers ignores the older token files that a folder may still hold.
        "added_tokens_decoder": {str(t.pop("id")): t for t in tokens},
    }
    return json.dumps(config, indent=2, sort_keys=True, ensure_ascii=False) + "\n"
