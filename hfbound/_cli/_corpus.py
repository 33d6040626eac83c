"""The flags that say how to read a corpus, shared by every command that takes one."""

from collections.abc import Callable

import click

from hfbound._cli import note

_TEXT_FIELD = click.option(
    "--text-field",
    metavar="NAME",
    default="text",
    show_default=True,
    help="The JSONL field or Parquet column that holds the text.",
)
_SKIP_BAD = click.option(
    "--skip-bad", is_flag=True, help="Skip and count bad records instead of stopping at the first."
)


def corpus_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the flags. The command gets `text_field` and `skip_bad`, as `Corpus` takes them."""
    return _TEXT_FIELD(_SKIP_BAD(command))


def note_skipped(count: int) -> None:
    """Say how many bad records were skipped, if any."""
    if count:
        note(f"skipped {count:,} bad record{'s' * (count != 1)}", "warning")
