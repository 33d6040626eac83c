"""Writing a tokenizer's folder, here or on the hub."""

import json
import warnings
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hfbound.conversion import native
from hfbound.conversion.base.errors import (
    FormatError,
    HfboundWarning,
    NotPortableError,
    OptionError,
)
from hfbound.conversion.base.files import parse_json, read_text
from hfbound.conversion.base.options import one_of
from hfbound.conversion.base.writing import check_writable, locked, replacing, write_files, writing
from hfbound.conversion.description import Description, Steps
from hfbound.conversion.folder import card, config, hub, layout
from hfbound.conversion.folder.conflicts import Changes, Placement, Writable, another_tokenizer
from hfbound.conversion.formats import stock

if TYPE_CHECKING:
    from hfbound.conversion.portable.compiler import Portable

TARGETS = ("auto", "portable", "native")


def check_folder(folder: Path, overwrite: bool, recipe: str | None = None) -> None:
    """Before training: refuse a folder that has a tokenizer, unless this same recipe made it."""
    check_writable(folder, is_folder=True)
    finish_writing(folder)
    if overwrite:
        return
    with suppress(FormatError, KeyError):
        if recipe and config.read_config(folder)[config.TRAINING]["recipe"] == recipe:
            return
    if layout.files_in(folder, layout.MAIN_FILES):
        raise another_tokenizer(folder)
    names = layout.files_in(folder, (*layout.TOKENIZER_FILES, layout.GENERATION_FILE))
    if "vocab_size" in config.read_model_config(folder):
        names.append(layout.MODEL_CONFIG_FILE)
    if names:
        cause = "it belongs to another tokenizer or to its model"
        raise OptionError(f"{folder / names[0]}: {cause}; give --overwrite to train beside it")


def save(
    tokenizer: Writable,
    folder: Path,
    target: str = "auto",
    allow_differences: bool = False,
    *,
    overwrite: bool | None = None,
    is_edit: bool = False,
) -> str:
    """Write the folder, and give the target that was written. See `Placement` for the options."""
    one_of("the target", target, TARGETS)
    description = tokenizer.description
    with locked(folder / config.LOCK):
        _replay_journal(folder)
        placement = Placement(tokenizer, folder, overwrite, is_edit)
        settings = dict(placement.settings)
        files = placement.changes(_take_chat_templates(settings))
        if portable := _choose(tokenizer, target, allow_differences):
            is_exact = not portable.differences
            files |= _portable_files(description, portable.document, settings, is_exact)
        else:
            files |= _native_files(tokenizer, settings)
        if card.may_replace(folder / layout.CARD_FILE):
            training = settings.get(config.TRAINING, {}).get("summary")
            files[layout.CARD_FILE] = card.render(description, portable, training)
        _update(folder, {layout.NATIVE_FILE: None} | files)
    if losses := description.model.losses:
        _warn(f"the source is lossy: {'; '.join(losses)}")
    if not settings.get("eos_token"):
        _warn(f"{folder} has no EOS token, so a model cannot learn to stop; name one with --eos")
    return "portable" if portable else "native"


def save_bpe(description: Description, given: dict[str, Any], folder: Path) -> None:
    """Write byte-level BPE with this config into an empty folder, with no card and no engine."""
    settings = config.settings_for(description.special_tokens, given)
    files = _take_chat_templates(settings)
    files |= _portable_files(description, stock.to_document(description), settings, True)
    write_files({folder / name: str(content) for name, content in files.items()})


def push(
    tokenizer: Writable, folder: Path, repo_id: str, overwrite: bool | None = None, **options: Any
) -> Any:
    """Push the tokenizer's own `folder` to the hub, by the rules that hold for a local folder."""
    names = layout.files_in(folder, layout.TOKENIZER_FILES)
    files: Changes = {name: (folder / name).read_text("utf-8-sig", "replace") for name in names}

    def settle(copy: Path, all_names: list[str]) -> Changes:
        return Placement(tokenizer, copy, overwrite, True, repo_id).changes(files, all_names)

    return hub.upload(folder, repo_id, settle, **options)


def _update(folder: Path, files: Changes) -> None:
    """Replace a folder's files, so that no mix of old and new ones can be loaded.

    Several renames cannot be made one. So for as long as they take, the config is a write-ahead
    journal of all the files. That is not JSON, so whatever loads the folder fails.
    """
    config_file = folder / layout.CONFIG_FILE
    with ExitStack() as renames:
        for name, content in files.items():
            if content is not None and name != layout.CONFIG_FILE:
                file = renames.enter_context(replacing(folder / name))
                file.write(content.encode())
                file.flush()
        write_files({config_file: config.JOURNAL + json.dumps(files)})
    for path in (folder / name for name, content in files.items() if content is None):
        with writing(path):
            if path.name == layout.NATIVE_FILE:
                path.unlink(missing_ok=True)
            elif path.exists():  # We did not make it, so it is only set aside.
                path.replace(path.with_name(f"{path.name}.old"))
    write_files({config_file: str(files[layout.CONFIG_FILE])})


def finish_writing(folder: Path) -> None:
    """If a run was stopped while it replaced the folder's files, do the rest."""
    if config.journal_of(folder):
        with locked(folder / config.LOCK):
            _replay_journal(folder)


def _replay_journal(folder: Path) -> None:
    if journal := config.journal_of(folder):
        files = parse_json(journal.decode(), folder / layout.CONFIG_FILE)
        known = (*layout.TOKENIZER_FILES, *layout.MODEL_CONFIGS, layout.CARD_FILE)
        _update(folder, {name: files[name] for name in files if layout.is_among(name, known)})


def _warn(message: str) -> None:
    warnings.warn(message, HfboundWarning, stacklevel=4)


def _choose(tokenizer: Writable, target: str, allow_differences: bool) -> "Portable | None":
    """The portable file, if one is to be written."""
    if target == "native":
        return None
    from hfbound.conversion.portable.compiler import compile_portable

    try:
        portable = compile_portable(tokenizer.description, tokenizer.expand)
        portable.try_out(tokenizer.encode_ordinary)
    except NotPortableError as error:
        cause, advice = f"no portable file can be made: {error}", ""
    else:
        if not portable.differences:
            return portable
        if target == "portable" and allow_differences:
            _warn(f"the portable file is not exact: {portable.summary()}")
            return portable
        cause = f"a portable file would not be exact: {portable.summary()}"
        advice = "; use the target native, or --allow-differences"
    if target == "portable":
        raise NotPortableError(cause + advice)
    _warn(f"writing a native folder: {cause}")
    return None


def _native_files(tokenizer: Writable, settings: dict[str, Any]) -> dict[str, str]:
    name, tokens = config.NATIVE_CLASS, tokenizer.description.entries()
    return {
        layout.TOKENIZER_FILE: tokenizer.to_str(pretty=True),
        layout.CONFIG_FILE: config.config_json(settings, tokens, name, name),
        layout.SHIM_FILE: config.NATIVE_SHIM,
    }


def _portable_files(
    description: Description, document: dict[str, Any], settings: dict[str, Any], is_exact: bool
) -> dict[str, str]:
    from hfbound.conversion.portable import sidecar

    text = native.dumps(document)
    files = {
        layout.TOKENIZER_FILE: text,
        layout.SHIM_FILE: read_text(Path(__file__).with_name("portable_shim.py")),
    }
    if (document["pre_tokenizer"] or {}).get("add_prefix_space"):
        settings = settings | {"add_prefix_space": True}  # Or transformers 4 would turn it off.
    if not isinstance(description.splitter, Steps):  # With those, the file is its own source.
        source = native.to_document(description)
        files[layout.NATIVE_FILE] = sidecar.dumps(source, document, text, is_exact)
        settings = settings | (sidecar.settings(description, document) if is_exact else {})
    names = config.STOCK_CLASS, config.PORTABLE_CLASS
    files[layout.CONFIG_FILE] = config.config_json(settings, document["added_tokens"], *names)
    return files


def _take_chat_templates(settings: dict[str, Any]) -> Changes:
    """Move them out of the settings, into files of their own."""
    named = config.chat_templates(settings)
    settings.pop("chat_template", None)
    files: Changes = {layout.CHAT_TEMPLATE_FILE: named.pop("default")} if "default" in named else {}
    for name, template in named.items():
        if not name.replace("-", "_").isidentifier():
            raise OptionError(f"the chat template's name {name!r} cannot be a file's name")
        files[f"{layout.CHAT_TEMPLATE_FOLDER}/{name}.jinja"] = template
    return files
