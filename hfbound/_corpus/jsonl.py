"""JSON Lines: one object a line."""

import codecs
import json
from collections.abc import Iterator
from typing import Any

from hfbound._corpus.inputs import BadRecord, Input, Record, record_of
from hfbound._corpus.streams import Blocks

MAX_LINE_BYTES = 128 << 20


def whole_lines(blocks: Blocks) -> Blocks:
    """The same bytes, in blocks that end with a line. A line over the limit is cut just past it."""
    pending: list[bytes | memoryview] = []
    size = 0
    for block in blocks:
        end = block.rfind(b"\n") + 1
        if end:
            yield b"".join([*pending, memoryview(block)[:end]])
            pending, size = [], 0
        if size <= MAX_LINE_BYTES:
            pending.append(block[end:])
            size += len(block) - end
    if size:
        yield b"".join(pending)


def parse(line: bytes) -> dict[str, Any]:
    if len(line) > MAX_LINE_BYTES:
        raise BadRecord(f"the line is over the limit of {MAX_LINE_BYTES >> 20} MiB")
    try:
        value = json.loads(line.decode())
    except UnicodeDecodeError:
        raise BadRecord("not valid UTF-8") from None
    except json.JSONDecodeError as error:
        raise BadRecord(f"bad JSON: {error.msg}: column {error.colno}") from None
    except (RecursionError, ValueError) as error:
        raise BadRecord(f"bad JSON: {error}") from None
    if not isinstance(value, dict):
        raise BadRecord("expected one JSON object on each line")
    return value


def records(block: bytes, first_line: int, source: Input) -> Iterator[Record]:
    """The records in a block of whole lines."""
    for number, line in enumerate(block.split(b"\n"), first_line):
        line = line.removeprefix(codecs.BOM_UTF8)  # `cat` leaves each file's mark.
        if not line or (line.isspace() and len(line) <= MAX_LINE_BYTES):
            continue
        try:
            record = record_of(parse(line), source.text_field)
        except BadRecord as cause:
            source.reject(f"line {number}", cause)
        else:
            yield record


def read(blocks: Blocks, source: Input) -> Iterator[Record]:
    line = 1
    for block in whole_lines(blocks):
        yield from records(block, line, source)
        line += block.count(b"\n")
