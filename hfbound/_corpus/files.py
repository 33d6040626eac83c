"""A file or stdin, as documents or as one text. In a folder it is read as it would be by name."""

import codecs
import re
import stat
import sys
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from tempfile import SpooledTemporaryFile

from hfbound._corpus import formats, json_records, streams, tables, text
from hfbound._corpus.inputs import Input, Map, Reading, Record, Run, batched
from hfbound._corpus.streams import BLOCK_BYTES, UTF8, Blocks, peek
from hfbound._native import scan_text
from hfbound.conversion.base.errors import (
    FormatError,
    HfboundError,
    LimitError,
    OptionError,
    access_error,
)

STDIN = "-"
MAX_TEXT_BYTES = 2 << 30
"""For a text that has to be in memory whole."""

_COLUMNAR = ("parquet", "arrow")
_BINARY_FILES = "left out {0} binary file{1}"
_BARE_UTF16 = "it seems to be UTF-16 with no byte order mark, which --encoding utf-16-le reads"
_PAPERWORK = re.compile("readme|licen[cs]e|copying|notice|citation", re.IGNORECASE)
_RECORDS = "`count --text-field` and `encode -o` read its records"


class File(Input):
    """`name` is a path, or `-` for stdin. It has a `folder` if it was found in one."""

    def __init__(self, name: str, folder: "Folder | None" = None) -> None:
        self.path, self.folder = None if name == STDIN else Path(name), folder
        try:
            status = self.path.stat() if self.path else None
        except OSError as error:
            raise access_error(name, error) from error
        size = status.st_size if status and stat.S_ISREG(status.st_mode) else None
        super().__init__(name if self.path else "stdin", size, repeatable=size is not None)
        self._is_compressed, self._codec = False, UTF8
        self._binary = ""
        """Why it is not text, if it is not."""

    @property
    def is_columnar(self) -> bool:
        """By its name."""
        return formats.by_name(self.name) in _COLUMNAR

    def read(self, with_fields: bool) -> Iterator[Record]:
        yield from self._records(self.open(), with_fields)

    def runs(self, long: int, map_: Map = map) -> Iterator[Run]:
        blocks = self.open()
        if self.format == "text":
            yield from batched(text.documents(blocks, self), long)
        elif self.format == "json":
            yield from batched(json_records.texts_of(blocks, self), long)
        elif self.format == "jsonl":
            for texts in json_records.texts_of_lines(blocks, self, map_):
                are_short = max(map(len, texts), default=0) <= long
                yield from [texts] if are_short else batched(texts, long)
        else:
            yield from batched((each.encode() for each, _ in self._records(blocks, False)), long)

    def _records(self, blocks: Blocks, with_fields: bool) -> Iterator[Record]:
        match self.format:
            case "parquet" | "arrow":
                if not self.path or not self.repeatable or self._is_compressed:
                    return tables.read_arrow(self.format, blocks, self, with_fields)
                if self.tap:  # It will not be read from start to end, so it is hashed first.
                    deque(blocks, maxlen=0)
                return tables.read_arrow(self.format, self.path, self, with_fields)
            case "csv" | "tsv":
                return tables.read_csv(blocks, self)
            case "json" if with_fields:
                return json_records.read(blocks, self)
            case "json":
                return ((each.decode(), {}) for each in json_records.texts_of(blocks, self))
            case "jsonl" if with_fields:
                return json_records.read_lines(blocks, self)
            case "jsonl":
                batches = json_records.texts_of_lines(blocks, self)
                return ((each.decode(), {}) for texts in batches for each in texts)
        return text.read(blocks, self)

    def open(self) -> Blocks:
        """Start a pass over its documents, and tell the `format`."""
        _, head, blocks = self._start()
        if self._binary and not self.reading.input_format and self.format != "jsonl":
            self.reject("", self._binary)
            return self._leave_out("")
        if self.folder and self.folder.is_stray(self, head):
            self.format, self.remark = "text", "took {0} stray table{1} or JSON file{1} as text"
        if self.format == "jsonl" and b"\n" not in head and b"\r" in head:  # Old Macs end lines so.
            return (block.replace(b"\r", b"\n") for block in blocks)
        return blocks

    def text(self, raw: bool = False, in_place: str = "") -> Blocks:
        """All of it as one text in UTF-8, with any invalid bytes kept, or `raw` as it is stored.

        `in_place` names what the caller prints that should lead back to the file's own bytes, such
        as "offsets". A UTF-8 byte order mark is then kept, and any other change is pointed out.
        """
        if raw:
            if self.reading.encoding:
                raise OptionError("give --encoding or --raw, not both")
            start, blocks = peek(self._stored(), formats.HEAD_BYTES)
            is_left_out = self.folder and formats.is_binary(self.name, start, UTF8)
            yield from self._leave_out(_BINARY_FILES) if is_left_out else blocks
            return
        start, _, blocks = self._start()
        warn = partial(self.reading.warn_once, self.name)
        if self.format in _COLUMNAR:
            raise FormatError(f"{self.name}: it is a table, and not one text; {_RECORDS}")
        if self.format != "text":
            warn(f"it is taken as one text, with its quotes and names; {_RECORDS}")
        if self._binary:
            warn(f"{self._binary}; its bytes are taken as they are")
        if in_place and (self._is_compressed or self._codec != UTF8):
            warn(f"the {in_place} are those of its text as UTF-8; --raw takes its bytes")
        elif in_place and start.startswith(codecs.BOM_UTF8):
            warn(f"its byte order mark is kept, so that the {in_place} match the file")
            yield codecs.BOM_UTF8
        for piece in text.pieces(blocks):
            if not self._binary and scan_text(piece)[0] < len(piece):
                warn(f"some bytes stand alone, since it is {self.reading.undecodable}")
            yield piece

    def _start(self) -> tuple[bytes, bytes, Blocks]:
        """Its first bytes once decompressed, the same once decoded, and all of its content."""
        given, called = self.reading.input_format, formats.by_name(self.name)
        stored, blocks = peek(self._stored(), 10)
        start, blocks = peek(streams.decompressed(blocks, self.name), formats.HEAD_BYTES)
        self._is_compressed = streams.is_compressed(stored)
        self._codec = streams.codec_of(start, self.reading.encoding)
        is_misnamed = formats.is_called_compressed(self.name) and not self._is_compressed
        is_needed = not self.folder or is_misnamed or formats.is_called_corpus(self.name)
        if formats.is_pointer(start) and given != "text":
            if not is_needed:
                return b"", b"", self._leave_out("left out {0} Git LFS pointer{1}")
            cause = "it is a Git LFS pointer, not the file itself; `git lfs pull` fetches that"
            raise FormatError(f"{self.name}: {cause}")
        self.format = given or ("parquet" if start.startswith(b"PAR1\x15") else called) or "text"
        if self.format in _COLUMNAR:
            return start, b"", blocks
        if formats.is_binary(self.name, start, self._codec):
            if formats.is_bare_utf16(start) and not formats.is_called_media(self.name):
                self._binary = _BARE_UTF16
            elif is_needed:
                self._binary = "it is binary, not text"
            else:
                return b"", b"", self._leave_out(_BINARY_FILES)
        head, blocks = peek(streams.in_utf8(blocks, self.name, self._codec), formats.HEAD_BYTES)
        self.format = given or formats.choose(called, head)
        # A browser may have decompressed records, which their parser will bear out.
        if is_misnamed and (not head or (not given and (self._binary or self.format == "text"))):
            raise streams.damaged(self.name, "it is not compressed as its name says")
        return start, head, blocks

    def _stored(self) -> Blocks:
        self.begin()
        try:
            with self.path.open("rb") if self.path else nullcontext(sys.stdin.buffer) as file:
                while block := file.read(BLOCK_BYTES):
                    self.tally.add(len(block))
                    if self.tap:
                        self.tap(block)
                    yield block
        except OSError as error:
            raise access_error(self.name, error) from error

    def _leave_out(self, remark: str) -> Blocks:
        self.format, self.remark, self.is_left_out = "text", remark, bool(remark)
        self.finish()
        return iter(())


@dataclass
class Folder:
    """The files that were found under one folder."""

    files: list[File] = field(default_factory=list)

    def is_stray(self, file: File, head: bytes) -> bool:
        """Whether a table or JSON file is just one more text of a source tree.

        It must lack the text field, and be outnumbered by plain files. Otherwise it is more likely
        the corpus, with its text under another name, and only the user knows which.
        """
        reading, called = file.reading, formats.by_name(file.name)
        if reading.input_format or reading.text_field != "text" or not head.strip():
            return False
        if called in ("text", "jsonl") or "." not in Path(file.name).name:
            return False
        if file.format in ("csv", "tsv"):
            is_corpus, room = tables.has_column(head, "text"), 1
        elif file.format in ("json", "jsonl"):
            is_lines = file.format == "jsonl" and b"\n" in head.strip()
            is_corpus = is_lines or json_records.has_field(head, "text")
            # A tree may have more settings, such as `package.json`, than it has code.
            room = 1 if re.match(rb"\s*\[\s*\{", head) else 10
        else:
            return False
        counts, plain_bytes = self._census
        # A file such as `a.ipynb` has itself been counted among the plain ones.
        alike, plain = (counts[called], counts["text"]) if called else (1, counts["text"] - 1)
        is_small = (file.size or 0) <= room * max(plain_bytes, BLOCK_BYTES)
        return not is_corpus and alike <= room * plain and is_small

    @cached_property
    def _census(self) -> tuple[Counter[str], int]:
        """How many files each format has, by their names, and the size of the plain ones."""
        counts: Counter[str] = Counter()
        plain_bytes = 0
        for file in self.files:
            name = Path(file.name).name
            # A folder of tables has a README too.
            if file.size and not _PAPERWORK.match(name) and not formats.is_called_media(name):
                counts[format := formats.by_name(name) or "text"] += 1
                plain_bytes += file.size * (format == "text")
        return counts, plain_bytes


def read_text(
    name: str,
    encoding: str | None = None,
    raw: bool = False,
    limit: int = MAX_TEXT_BYTES,
    in_place: str = "",
) -> bytes:
    """A file's `text`, whole."""
    file = File(name)
    file.reading = Reading(encoding=encoding)
    # A pipe or a compressed file does not tell its size, and must not fill memory to be refused.
    with SpooledTemporaryFile(64 << 20) as whole:
        for block in file.text(raw, in_place):
            whole.write(block)
            if max(whole.tell(), file.size or 0) > limit:
                raise LimitError(f"{file.name}: over the limit of {limit >> 20:,} MiB for one text")
        whole.seek(0)
        return whole.read()


@contextmanager
def about(name: str) -> Iterator[None]:
    """Name a file in any error."""
    try:
        yield
    except HfboundError as error:
        raise error.at("stdin" if name == STDIN else name) from error
