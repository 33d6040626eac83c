"""JSON Lines, and JSON: an array of objects, or objects one after another."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any

from hfbound._corpus.inputs import (
    MAX_RECORD_BYTES,
    BadRecord,
    Input,
    Map,
    Reading,
    Record,
    record_of,
)
from hfbound._corpus.streams import Blocks, ending_with, peek
from hfbound._native import json_texts, jsonl_texts, scan_text
from hfbound.conversion.base.errors import FormatError

_AS_TEXT = "--input-format text reads it as it is"
_TOO_LONG = f"it is over the limit of {MAX_RECORD_BYTES >> 20} MiB"
_LOOKAHEAD_BYTES = 8 << 20
"""A record that Rust cannot finish in so much is unusual."""

# ijson would turn a lone surrogate into "?", and give up at a byte that is not UTF-8. So each is
# first replaced by noncharacters, which then fail only the record whose text has them.
_NOT_UNICODE = "\ufdd0\uffff"
_SURROGATE = re.compile(rb"\\u[dD]")
_ESCAPE = re.compile(r"(?i)\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w|[\udc80-\udcff])")
# Python writes such values, though JSON lacks them. A quote after a letter always ends a string.
_NOT_A_NUMBER = re.compile(rb'"(?<=\w")\s*:\s*(NaN|-?Infinity)')
# ijson would pass over such a record. A quote before a letter always starts a string.
_AFTER_THE_ARRAY = re.compile(rb'\]\s*\{\s*"[\w\\\x80-\xff]')


def read_lines(blocks: Blocks, source: Input) -> Iterator[Record]:
    """The reference implementation of `texts_of_lines`, which also gives the other fields."""
    line = 1
    for block in ending_with(b"\n", blocks, MAX_RECORD_BYTES):
        yield from _records(block, line, source)
        line += block.count(b"\n")


def texts_of_lines(blocks: Blocks, source: Input, map_: Map = map) -> Iterator[list[bytes]]:
    """The texts in each block. Rust reads them, and leaves any unusual line to Python."""

    def parse(block: bytes) -> tuple[bytes, list[bytes | None]]:
        if len(block) > MAX_RECORD_BYTES:
            return block, [None] * (block.count(b"\n") + (not block.endswith(b"\n")))
        return block, jsonl_texts(block, source.reading.text_field)

    first = 1
    for block, texts in map_(parse, ending_with(b"\n", blocks, MAX_RECORD_BYTES)):
        found = texts
        if None in texts:
            found = []
            for number, (text, line) in enumerate(zip(texts, block.split(b"\n"), strict=False)):
                if text is None:
                    found += (each.encode() for each, _ in _records(line, first + number, source))
                else:
                    found.append(text)
        first += len(texts)
        del block
        yield found


def _records(block: bytes, first_line: int, source: Input) -> Iterator[Record]:
    """The records in a block of whole lines. Joining files leaves their byte order marks in it."""
    lines = enumerate((line.removeprefix(BOM_UTF8) for line in block.split(b"\n")), first_line)
    rows = ((n, line) for n, line in lines if len(line) > MAX_RECORD_BYTES or line.strip())
    return source.records("line", rows, partial(_parse, source.reading))


def _parse(reading: Reading, line: bytes) -> Record:
    if len(line) > MAX_RECORD_BYTES:
        raise BadRecord(_TOO_LONG)
    try:
        text = line.decode()
    except UnicodeDecodeError:
        raise BadRecord(reading.undecodable) from None
    if re.match(r"\s*\[\s*(\{|$)", text):
        raise BadRecord("an array of records starts here, which --input-format json reads")
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        raise BadRecord(f"bad JSON: {error.msg}: column {error.colno}") from None
    except (RecursionError, ValueError) as error:
        raise BadRecord(f"bad JSON: {error}") from None
    if not isinstance(value, dict):
        raise BadRecord("expected one JSON object on each line")
    return record_of(value, reading.text_field)


def read(blocks: Blocks, source: Input, records_before: int = 0) -> Iterator[Record]:
    """JSON that is not a record a line. This is the reference implementation of `texts_of`."""
    values = _values(blocks, source.name, records_before)
    return source.records("record", values, partial(_checked, source.reading))


def texts_of(blocks: Blocks, source: Input) -> Iterator[bytes]:
    """Rust reads up to the last record, or to the first unusual one. `read` goes on from there."""
    head, blocks = peek(blocks, 1024)
    opening, separator = (b"[", ",") if head.lstrip().startswith(b"[") else (b"", "")
    rest, count = next(blocks).lstrip().removeprefix(opening), 0
    for block in chain([b""], blocks):
        texts, size = json_texts(rest := rest + block, source.reading.text_field, separator)
        rest, count = rest[size:], count + len(texts)
        yield from texts
        if len(rest) > _LOOKAHEAD_BYTES:
            break
    for text, _ in read(chain([opening + rest], blocks), source, count):
        yield text.encode()


def _values(blocks: Blocks, name: str, number: int) -> Iterator[tuple[int, object]]:
    import ijson

    head, blocks = peek(blocks, 1024)
    prefix = "item" if head.lstrip().startswith(b"[") else ""
    try:
        for value in _parsed(blocks, ijson.items_coro, prefix):
            yield (number := number + 1), value
    except (ijson.JSONError, ValueError) as error:  # There is no telling where the next one starts.
        cause = " ".join(str(error).replace("(right here) ------^", "").split())
        raise FormatError(f"{name}, record {number + 1}: bad JSON: {cause} ({_AS_TEXT})") from None


def has_field(head: bytes, field: str) -> bool:
    """Whether a record at the start of a file has the field, even if the file is damaged."""
    import ijson

    keys = {("", "map_key", field), ("item", "map_key", field)}
    with suppress(ijson.JSONError, ValueError):
        return not keys.isdisjoint(_parsed(iter([head]), ijson.parse_coro))
    return False


def _parsed(blocks: Blocks, coroutine: Any, *arguments: str) -> Iterator[Any]:
    """What one of ijson's coroutines finds, up to any error."""
    import ijson

    found, size, is_begun = ijson.sendable_list(), 0, False
    parser = coroutine(found, *arguments, multiple_values=True)
    # Nothing that is looked for here lies across the end of a block that ends with a brace.
    for block in ending_with(b"}", blocks, MAX_RECORD_BYTES):
        if (size := size + len(block)) > MAX_RECORD_BYTES:
            raise ValueError(_TOO_LONG)
        if _AFTER_THE_ARRAY.search(block):
            raise ValueError("a record lies outside the array")
        block, is_begun = _NOT_A_NUMBER.sub(b'":null', block), is_begun or not block.isspace()
        if _SURROGATE.search(block) or scan_text(block)[0] < len(block):
            text = block.decode(errors="surrogateescape")
            block = _ESCAPE.sub(lambda match: _NOT_UNICODE if match[1] else match[0], text).encode()
        try:
            parser.send(block)
        except ijson.JSONError:
            yield from found
            raise
        yield from found
        size = 0 if found else size
        found.clear()
    if is_begun:
        parser.close()
        yield from found


def _checked(reading: Reading, value: object) -> Record:
    if not isinstance(value, dict):
        raise BadRecord(f"expected a JSON object; {_AS_TEXT}")
    record = record_of(value, reading.text_field)
    if _NOT_UNICODE in record[0]:
        raise BadRecord(f"{reading.undecodable}; or it holds a lone surrogate")
    return record
