"""Writing a converted folder."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hfbound import _card
from hfbound._config import NATIVE_CLASS, NATIVE_SHIM, SHIM_FILE, config_json, config_of
from hfbound._errors import HfboundError, HfboundWarning
from hfbound._files import write_files
from hfbound.conversion import sources

if TYPE_CHECKING:
    from hfbound._tokenizer import Tokenizer

TARGETS = ("auto", "native")


def save(tokenizer: "Tokenizer", folder: Path, target: str, allow_differences: bool) -> str:
    """Write the folder, leaving alone what else is in it. Gives the target that was written."""
    if target not in TARGETS:
        raise HfboundError(f"the target is one of {', '.join(TARGETS)}, not {target!r}")
    description = tokenizer._description()
    if description.losses:
        losses = "; ".join(description.losses)
        warnings.warn(f"the source is lossy: {losses}", HfboundWarning, stacklevel=3)
    config = config_of(tokenizer)
    files = _chat_template_files(config.pop("chat_template", None)) | {
        sources.TOKENIZER_FILE: tokenizer.to_str(pretty=True),
        sources.CONFIG_FILE: config_json(config, tokenizer, NATIVE_CLASS, NATIVE_CLASS),
        SHIM_FILE: NATIVE_SHIM,
    }
    if _card.may_replace(folder / _card.FILE):
        files[_card.FILE] = _card.render(tokenizer, description)
    write_files({folder / name: content for name, content in files.items()})
    return "native"


def _chat_template_files(templates: Any) -> dict[str, str]:
    if isinstance(templates, list):
        templates = {entry["name"]: entry["template"] for entry in templates}
    named = {"default": templates} if isinstance(templates, str) else dict(templates or {})
    files = {sources.CHAT_TEMPLATE_FILE: named.pop("default")} if "default" in named else {}
    for name, template in named.items():
        if not name.replace("-", "_").isidentifier():
            raise HfboundError(f"the chat template's name {name!r} cannot be a file's name")
        files[f"{sources.CHAT_TEMPLATE_FOLDER}/{name}.jinja"] = template
    return files
