"""Declaring an option once: its keyword, its check and its flag all come from one field."""

import operator
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields
from fractions import Fraction
from typing import Any

from hfbound.conversion.base.errors import OptionError

NO_LIMIT = (1 << 63) - 1

Parse = Callable[[str, Any], Any]
"""Takes an option's name and a Python value or a flag's text, and gives the value or raises."""


@dataclass(frozen=True)
class Option:
    """What an option takes, and how a command shows it."""

    group: "Group"
    help: str
    metavar: str | None
    """What stands for its value in the help, such as `FILE`. A switch has none."""
    parse: Parse = lambda name, value: value
    repeatable: bool = False
    negatable: bool = False
    """Whether a switch can be on unasked, and so also has a flag that starts with `--no-`."""


@dataclass(frozen=True)
class Group:
    """Options under one heading of the help. Each method gives a field of a dataclass.

    A field is None unless its option is given, so that misuse can be told from a default.
    """

    heading: str = ""
    """Without one, the options come first."""
    kinds: tuple[str, ...] = ()
    """The trainers that take these options, if not all do."""

    def value(self, help: str, metavar: str | None, default: Any = None, **details: Any) -> Any:
        return field(default=default, metadata={"option": Option(self, help, metavar, **details)})

    def texts(self, help: str, metavar: str) -> Any:
        """A flag that can be repeated. Its value is a list, and is never None."""
        return self.value(help, metavar, (), parse=lambda _, v: as_list(v), repeatable=True)

    def switch(self, help: str, negatable: bool = False) -> Any:
        return self.value(help, None, parse=lambda _, value: bool(value), negatable=negatable)

    def number(self, help: str, least: int, most: int = NO_LIMIT, metavar: str = "N") -> Any:
        return self.value(help, metavar, parse=lambda name, v: whole_number(name, v, least, most))

    def choice(self, help: str, choices: Sequence[object]) -> Any:
        metavar = "|".join(map(str, choices))
        return self.value(help, metavar, parse=lambda name, v: one_of(name, v, choices))


def declared(options: Any) -> dict[str, Option]:
    """The options that a dataclass declares, by name."""
    return {each.name: each.metadata["option"] for each in fields(options) if each.metadata}


def parse_all(options: Any) -> None:
    """Check the declared fields of a dataclass, and give each value its own type."""
    for name, option in declared(options).items():
        if (value := getattr(options, name)) is not None:
            setattr(options, name, option.parse(name, value))


def as_list(value: Any) -> list[Any]:
    """One value or several. A set is sorted, since its order changes from run to run."""
    if isinstance(value, str) or not isinstance(value, Iterable):
        return [value]
    return sorted(value) if isinstance(value, set | frozenset) else list(value)


def one_of(name: str, value: Any, choices: Sequence[Any]) -> Any:
    for choice in choices:
        if str(choice) == str(value):
            return choice
    raise OptionError(f"{name} is one of {', '.join(map(str, choices))}, not {value!r}")


def thread_count(threads: int | None) -> int | None:
    """None stands for every core."""
    return None if threads is None else whole_number("threads", threads, 1)


def whole_number(name: str, value: Any, least: int = 0, most: int = NO_LIMIT) -> int:
    """An int, or text such as `25M` or `1.5GB`. Units count in thousands, but `32Ki` is 32,768."""
    number = value
    size = r"(\d{1,20}(?:\.\d{1,20})?) ?(?:([kmgt])(i?)b?)?"
    if isinstance(value, str) and (found := re.fullmatch(size, value.lower().replace("_", ""))):
        exact = Fraction(found[1]) * (1024 if found[3] else 1000) ** " kmgt".index(found[2] or " ")
        number = exact.numerator if exact.denominator == 1 else None
    if not hasattr(number, "__index__") or isinstance(number, bool) or not least <= number <= most:
        bounds = f"at least {least:,}" if most == NO_LIMIT else f"from {least:,} to {most:,}"
        raise OptionError(f"{name} must be a whole number, {bounds}, not {value!r}")
    return operator.index(number)
