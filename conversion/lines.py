"""A cursor over a line-based model file, whose errors name the line."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import compress, count
from pathlib import Path
from typing import Any

from hfbound._alphabet import is_spelled
from hfbound._errors import HfboundError
from hfbound._files import decode_text
from hfbound.conversion.description import MAX_TOKEN_BYTES

_MAX_DIGITS = 19


def is_number(cell: str) -> bool:
    """Whether this is a whole number that fits 64 bits."""
    return cell.isascii() and cell.isdigit() and len(cell) <= _MAX_DIGITS


class Lines:
    """The lines of a file that are not blank, read in order."""

    def __init__(self, data: bytes, path: Path) -> None:
        self.path = path
        self._text = decode_text(data, path)
        self._lines = list(filter(str.strip, self._text.split("\n")))
        self.at = 0

    @property
    def left(self) -> int:
        return len(self._lines) - self.at

    def error(self, cause: str, at: int | None = None) -> HfboundError:
        """An error at the line with index `at`, by default the last one read."""
        numbers = list(compress(count(1), map(str.strip, self._text.split("\n")))) or [1]
        line = numbers[min(self.at - 1 if at is None else at, len(numbers) - 1)]
        return HfboundError(f"{self.path}, line {line}: {cause}")

    def is_padded(self, at: int) -> bool:
        return self._lines[at][-1].isspace()

    def take(self, n: int, what: str) -> list[str]:
        if n > self.left:
            cause = f"the file ends after {self.left} of the {n} line(s) of {what}"
            raise self.error(f"{cause}; it may be cut short", len(self._lines))
        self.at += n
        return self._lines[self.at - n : self.at]

    def line(self, what: str) -> str:
        return self.take(1, what)[0].strip()

    def heading(self, name: str) -> None:
        if (line := self.line(f"the heading {name!r}")) != name:
            raise self.error(f"expected the heading {name!r}, found {line[:40]!r}")

    def size(self, what: str) -> int:
        if not is_number(line := self.line(f"the number of {what}")):
            raise self.error(f"expected the number of {what}, found {line[:40]!r}")
        return int(line)

    def json(self, what: str) -> Any:
        try:
            return json.loads(self.line(what))
        except (ValueError, RecursionError) as error:
            raise self.error(f"{what} is not valid JSON: {error}") from error

    def table(self, what: str, *fields: str, size: int | None = None) -> "Table":
        """`size` rows of these fields; without `size`, a line before them gives it."""
        rows = self.take(self.size(what) if size is None else size, what)
        # One split for the whole table is much faster than one a row.
        cells = " \0 ".join(rows).split()
        step = len(fields) + 1
        columns = {name: cells[i::step] for i, name in enumerate(fields)}
        table = Table(self, self.at - len(rows), rows, columns)
        if len(cells) != len(rows) * step - 1 or set(cells[step - 1 :: step]) - {"\0"}:
            form = " ".join(f"<{name}>" for name in fields)
            table.refuse((len(r.split()) != len(fields) for r in rows), f"expected {what}: {form}")
        return table

    def end(self, why: str) -> None:
        if self.left:
            raise self.error(f"unexpected {self._lines[self.at][:40]!r}: {why}", self.at)


@dataclass
class Table:
    """Consecutive rows of a file, by column."""

    lines: Lines
    start: int
    rows: list[str]
    columns: dict[str, list[str]]
    _numbers: dict[str, list[int]] = field(default_factory=dict)

    def refuse(self, faults: Iterable[object], cause: str) -> None:
        """Raise at the first row whose entry in `faults` is true."""
        for row in compress(count(), faults):
            raise self.lines.error(f"{cause}, in {self.rows[row][:80]!r}", self.start + row)

    def refuse_repeats(self, values: list[Any], what: str) -> set[Any]:
        """Gives the values as a set."""
        if len(distinct := set(values)) != len(values):
            first = {value: row for row, value in reversed(list(enumerate(values)))}
            repeats = (first[value] != row for row, value in enumerate(values))
            self.refuse(repeats, f"the {what} is listed twice")
        return distinct

    def numbers(self, name: str) -> list[int]:
        if name not in self._numbers:
            column = self.columns[name]
            digits = "".join(column)
            if not (digits.isascii() and digits.isdigit() and max(map(len, column)) <= _MAX_DIGITS):
                self.refuse((not is_number(n) for n in column), f"the {name} is not a whole number")
            self._numbers[name] = list(map(int, column))
        return self._numbers[name]

    def tokens(self, name: str) -> list[str]:
        column = self.columns[name]
        if not is_spelled("".join(column)):
            self.refuse((not is_spelled(t) for t in column), "a token is not in the byte alphabet")
        self.refuse_long(column)
        return column

    def refuse_long(self, tokens: list[str]) -> None:
        if max(map(len, tokens), default=0) > MAX_TOKEN_BYTES:
            cause = f"a token is over the limit of {MAX_TOKEN_BYTES:,} bytes"
            self.refuse((len(token) > MAX_TOKEN_BYTES for token in tokens), cause)
