"""The `hfbound` command: finding each subcommand, reporting its errors, and writing its output."""

import _thread
import io
import os
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib import import_module
from typing import Any

import click

from hfbound import __version__
from hfbound.conversion.base.display import printable
from hfbound.conversion.base.errors import HfboundError, access_error

_MODULES = {
    **dict.fromkeys(["train", "convert", "extend"], "make"),
    **dict.fromkeys(["verify", "push", "gguf"], "publish"),
    **dict.fromkeys(["count", "chunk", "encode", "decode"], "text"),
    **dict.fromkeys(["compare", "show", "inspect"], "view"),
    "run": "run",
}


def note(message: object, kind: str = "note") -> None:
    """One line on stderr. Text from files must not act on the terminal, so controls are escaped."""
    click.echo(f"hfbound: {kind}: {printable(str(message))}", err=True)


class _Commands(click.Group):
    """Imports only the module of the command that is run, which keeps start-up quick."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = import_module(f"{__name__}.{_MODULES[cmd_name]}")
        command: click.Command = getattr(module, f"{cmd_name}_command")
        return command

    def main(self, *arguments: Any, **options: Any) -> Any:
        # On Windows click would expand `.*` and `$HOME` in any argument. Paths are left to us.
        options["windows_expand_args"] = False
        with _failures_reported(), _interrupts_kept(), whole_writes():
            return super().main(*arguments, **options)

    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: note(message, "warning")
            try:
                return super().invoke(ctx)
            except KeyboardInterrupt:
                note("interrupted", "error")
                sys.exit(130)


@contextmanager
def _failures_reported() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # The reader has all that it wants, as `head` does.
        sys.exit(1)
    except (HfboundError, OSError) as error:
        note(error, "error")
        sys.exit(1)
    except MemoryError:
        note("out of memory; `encode -o` reads text of any size as a stream", "error")
        sys.exit(1)


@contextmanager
def _interrupts_kept() -> Iterator[None]:
    """Python drops a Ctrl-C that lands in a finalizer, such as a lock's. So it is sent again."""

    def hook(unraisable: Any) -> None:
        if unraisable.exc_type is KeyboardInterrupt:
            threading.Timer(0.01, _thread.interrupt_main).start()  # By then this hook has returned.
        else:
            usual(unraisable)

    usual, sys.unraisablehook = sys.unraisablehook, hook
    try:
        yield
    finally:
        sys.unraisablehook = usual


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="hfbound")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Convert, train and use tokenizers whose tokens span words.

    Results go to stdout and progress to stderr. The exit status is 1 for a failure and 2 for bad
    usage.
    """
    # transformers would say that torch is absent. The user's own program keeps its environment.
    if ctx.invoked_subcommand != "run":
        os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")


class _Descriptor(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            raise
        except OSError as error:
            raise access_error("stdout", error, "write") from error


@contextmanager
def whole_writes() -> Iterator[None]:
    """Put a buffer on stdout, and escape the characters that its encoding lacks.

    With `PYTHONUNBUFFERED` there is no buffer, and Python takes a short write for a whole one.
    """
    stdout: Any = sys.stdout
    if stdout is None:  # It is closed, and click would drop the output. Writing to this fails.
        descriptor, encoding = _Descriptor(os.open(os.devnull, os.O_RDONLY), "w"), "utf-8"
    elif not stdout.isatty() and sys.stdout is sys.__stdout__:
        stdout.flush()
        descriptor, encoding = _Descriptor(stdout.fileno(), "w", closefd=False), stdout.encoding
    else:  # A terminal, or what a caller has put in its place.
        if isinstance(stdout, io.TextIOWrapper):
            stdout.reconfigure(errors="backslashreplace")
        yield
        return
    buffer = io.BufferedWriter(descriptor)
    wrapped = io.TextIOWrapper(buffer, encoding, "backslashreplace", line_buffering=True)
    with wrapped, redirect_stdout(wrapped):  # Closing writes what is left.
        yield
