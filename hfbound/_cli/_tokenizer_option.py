"""`-t/--tokenizer`, for the commands that use a tokenizer."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from hfbound._any_tokenizer import load_any
from hfbound._cli._source import source_options

DEFAULT = "cl100k"

_Command = Callable[..., None]


def tokenizer_option(
    *, required: bool = False, multiple: bool = False
) -> Callable[[_Command], _Command]:
    """Add the flags. The command gets a loaded `tokenizer`, or with `multiple` its `tokenizers`."""

    def decorate(command: _Command) -> _Command:
        @wraps(command)
        def with_tokenizer(
            sources: tuple[str, ...], options: dict[str, Any], special: list[str], **arguments: Any
        ) -> None:
            if len(sources) > 1 and not multiple:
                raise click.UsageError("Give one tokenizer.")
            loaded = [load_any(source, special, **options) for source in sources or [DEFAULT]]
            arguments |= {"tokenizers": loaded} if multiple else {"tokenizer": loaded[0]}
            command(**arguments)

        flag = click.option(
            "-t",
            "--tokenizer",
            "--model",
            "sources",
            metavar="SOURCE",
            multiple=True,
            required=required,
            help="A tokenizer's file, folder or hub id, or cl100k or o200k"
            + ("; repeatable." if multiple else ".")
            + ("" if required else f"  [default: {DEFAULT}]"),
        )
        return flag(source_options(with_tokenizer))

    return decorate
