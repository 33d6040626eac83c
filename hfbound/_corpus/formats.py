"""What a file holds. Its suffix decides, but JSON goes by many names, and stdin by none."""

import json
import os
import re
from functools import cache
from itertools import islice

from hfbound._native import scan_text

HEAD_BYTES = 1 << 16
"""How much of a file these functions look at."""

_BY_SUFFIX = {
    **dict.fromkeys([".jsonl", ".ndjson", ".jsonlines"], "jsonl"),
    **dict.fromkeys([".tsv", ".tab"], "tsv"),
    **dict.fromkeys([".txt", ".text", ".md"], "text"),
    **dict.fromkeys([".arrow", ".feather"], "arrow"),
    ".csv": "csv",
    ".json": "json",
    ".parquet": "parquet",
}
_COMPRESSED = re.compile(r"(\.(gz|zstd?|bz2|xz))+$", re.IGNORECASE)
_CONTROLS = bytes([*range(7), *range(14, 26), *range(28, 32)])
"""Those that texts and logs do not use."""


def by_name(name: str) -> str | None:
    """The format that the suffix stands for: `jsonl` for `web.ndjson.gz`."""
    return _BY_SUFFIX.get(_suffix(_COMPRESSED.sub("", name)))


def _suffix(name: str) -> str:
    return os.path.splitext(name)[1].lower()  # noqa: PTH122 (a `Path` is slow for a million files)


def is_called_compressed(name: str) -> bool:
    return bool(_COMPRESSED.search(name))


def is_called_corpus(name: str) -> bool:
    """Whether it has the suffix of a format, perhaps under another, as `web.jsonl.zip` has."""
    return _suffix(name) in _BY_SUFFIX or _suffix(name.rpartition(".")[0]) in _BY_SUFFIX


def is_called_media(name: str) -> bool:
    """Whether the suffix is that of a picture, a PDF file or the like."""
    media = r"(image|audio|video|font)/|application/(pdf|zip|octet-stream)"
    return bool(re.match(media, _media_types().get(_suffix(name), "")))


@cache
def _media_types() -> dict[str, str]:
    """Python's own table. The system's differs between machines, and takes `.ts` for a film."""
    import mimetypes

    return mimetypes.MimeTypes().types_map[True]


def is_pointer(head: bytes) -> bool:
    """Whether it is what Git LFS leaves in place of a file that was not fetched."""
    return bool(re.match(rb"version https://git-lfs\S+\s+(ext-.*\s+)*oid sha256:", head))


def is_binary(name: str, head: bytes, codec: str) -> bool:
    """Whether it has too many control characters for a text.

    A text may have a stray one, or be in another encoding. Random bytes have one in twelve.
    """
    if codec.startswith(("utf-16", "utf-32")):  # Such text is full of zeros.
        return bool(head) and is_called_media(name)
    sample = head[:1024]
    controls = len(sample) - len(sample.translate(None, _CONTROLS))
    # The last character may be cut short.
    is_utf8 = scan_text(head[:HEAD_BYTES])[0] >= min(len(head), HEAD_BYTES - 3)
    if controls > len(sample) // (10 if is_utf8 else 100):
        return True
    return (controls > 0 or not is_utf8) and is_called_media(name)


def is_bare_utf16(head: bytes) -> bool:
    """Whether what seems binary reads as words in UTF-16, though it has no byte order mark."""
    for codec in ("utf-16-le", "utf-16-be"):
        words = head[:1024].decode(codec, "ignore").split()
        text = "".join(words)
        if text.isprintable() and (len(words) > 1 or (len(text) > 1 and text.isascii())):
            return True
    return False


def choose(called: str | None, head: bytes) -> str:
    """The format of a text that starts with `head`, and whose suffix stands for `called`."""
    if called == "jsonl" or _is_jsonl(called, head[:HEAD_BYTES]):
        return "jsonl"
    return "json" if called in (None, "text") and _is_json(head[:HEAD_BYTES]) else called or "text"


def _is_jsonl(called: str | None, head: bytes) -> bool:
    """Whether the first lines are mostly records. One bad line must not make them plain text."""
    if not re.search(rb'\{\s*"', head) or re.match(rb"\s*\[\s*(\{|$)", head):
        return False
    if len(head) == HEAD_BYTES:
        head += b"}"  # Its last line is cut short.
    lines = [line[0].rstrip() for line in islice(re.finditer(rb"\S[^\r\n]*", head), 8)]
    records = sum(bool(re.fullmatch(rb'\{\s*"[^"]*"\s*:.*\}', line)) for line in lines)
    prose = sum(not line.startswith(b"{") for line in lines)
    return records > prose or (records == prose > 0 and called is None)


def _is_json(head: bytes) -> bool:
    """Whether it starts as an object or an array of them does, and does not go on as prose."""
    if not re.match(rb'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:', head):
        return False
    text = head.decode(errors="replace").lstrip()
    try:
        _, end = json.JSONDecoder().raw_decode(text)
    except (ValueError, RecursionError):
        return True  # It goes on past the head, or is damaged.
    return text[end:].lstrip()[:1] in ("", "{", "[")
