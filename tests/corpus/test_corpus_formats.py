"""Tables, JSON arrays, encodings and compressed files, as people really have them."""

import bz2
import csv
import gzip
import io
import json
import lzma
import random
import sys
from functools import partial
from importlib import import_module

import pytest

from hfbound._corpus import Corpus, files, formats, json_records
from hfbound._native import json_texts
from hfbound.errors import FormatError, OptionError

TEXTS = ['Say "hi", then; go', "two\r\nlines\n", "", " café\t€ ", "007", "NA"]
ROWS = [{"id": str(number), "body": text} for number, text in enumerate(TEXTS)]
JSONL = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


@pytest.fixture
def read(tmp_path):
    def run(name, content, **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(Corpus(path, **{"text_field": "body"} | options))

    return run


def table(header=("id", "body"), **dialect):
    file = io.StringIO(newline="")
    rows = [list(row.values())[-len(header) :] for row in ROWS]
    csv.writer(file, **dialect).writerows([header, *rows])
    return file.getvalue()


SAVED = {
    "plain.csv": table(),
    "one column.csv": table(["body"]),
    "BOM.CSV": "\ufeff" + table(),
    "semicolons.csv": table(delimiter=";"),
    "hint.csv": "sep=;\r\n" + table(delimiter=";"),
    "quoted.csv": table(quoting=csv.QUOTE_ALL, lineterminator="\r"),
    "header.csv": table(["a, b; c", "Body "], delimiter=";"),
    "blank rows.csv": "\n,\n" + table(lineterminator="\n\n,\n \n"),
    "trailing.csv": table(lineterminator=",\r\n"),
    "tabs.tsv": table(delimiter="\t"),
    "unicode text.csv": table(delimiter="\t").encode("utf-16"),
    "compressed.tsv.gz": gzip.compress(table(delimiter="\t").encode()),
    "array.json": json.dumps(ROWS),
    "indented.json": "\ufeff" + json.dumps(ROWS, indent=2, ensure_ascii=False),
    "a record a line.json": "[\n" + "\n,\n".join(map(json.dumps, ROWS)) + "\n]",
    "objects.json": "\n".join(json.dumps(row, indent=1) for row in ROWS),
    "arrays.json": "[]" + json.dumps(ROWS[:2]) + "\n" + json.dumps(ROWS[2:]),
    "lines.json.gz": gzip.compress(JSONL.encode()),
    "lines.txt": JSONL,
    "decompressed by a browser.jsonl.gz": JSONL,
}


@pytest.mark.parametrize("block", [3, 1 << 20])
@pytest.mark.parametrize("name", SAVED)
def test_records_however_they_were_saved(name, block, read, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", block)
    assert read(name, SAVED[name]) == TEXTS


def test_more_tables(read, tmp_path):
    assert read("a.csv", "body\nHallo, Welt\n") == ["Hallo, Welt"]
    assert read("a.csv", 'id, body\n1, "a, b"\n') == ["a, b"]
    assert read("a.csv", "id,body\n1," + "a" * 200_000) == ["a" * 200_000]
    assert read("a.csv", "id,body\n") == read("a.csv", "") == []
    read("a.csv", table())
    assert next(Corpus(tmp_path / "a.csv", "body").records()) == (TEXTS[0], {"id": "0"})


@pytest.mark.parametrize(
    ("name", "content", "message", "is_skipped"),
    [
        ("a.csv", 'id,body\n1,"a\nb"\n2,c,d\n', "line 4: the row has 3 cells", True),
        ("a.csv", 'id,body\n1,"a\nb"\n2\n', "line 4: the row has 1 cells", True),
        ("a.csv", b'id,body\n1,"a\nb"\n2,caf\xe9\n', "line 4: not valid UTF-8; --encoding", True),
        ("a.csv", 'id,body\n1,"a\n2,b\n', "line 2: bad table", False),
        ("a.tsv", 'id\tbody\n1\t"No," he said\n', "line 2: bad table", False),
        ("a.csv", "id;text\n1;a\n", "no field 'body'; it has 'id', 'text'", False),
        ("a.csv", "body,body\na,b\n", "2 columns are called", False),
        ("a.json", '[{"body": "a\\nb"}, {"text": "a"}]', "record 2: no field 'body'", True),
        ("a.json", '[{"body": "a\\nb"}, 12345]', "record 2: expected a JSON object", True),
        ("a.json", '[{"body": "a\\nb"}, {"body": "\\ud800"}]', "lone surrogate", True),
        ("a.json", b'[{"body": "a\\nb"}, {"body": "\xe9"}]', "record 2: not valid UTF-8", True),
        ("a.json", '[{"body": "a"},\n{"body": "b"}', "record 3: bad JSON", False),
        ("a.json", '[{"body": "a"},\n\n{"body": "b', "record 2: bad JSON", False),
        ("a.json", '[{"body": "a"}] and more', "bad JSON", False),
        ("a.json", '[{"body": "a"}]\n{"body": "b"}', "outside the array", False),
    ],
)
def test_bad_rows_and_records(name, content, message, is_skipped, read):
    with pytest.raises(FormatError, match=message):
        read(name, content)
    if is_skipped:
        assert read(name, content, skip_bad=True) == ["a\nb"]
    else:
        with pytest.raises(FormatError, match=message):
            read(name, content, skip_bad=True)


def test_a_named_format_wins(read):
    for format, content in [("csv", table()), ("json", json.dumps(ROWS)), ("jsonl", JSONL)]:
        assert read("a.txt", content, input_format=format) == TEXTS
        assert read(f"a.{format}", content, input_format="text") == [content]
    with pytest.raises(OptionError, match="input format"):
        Corpus(["a text"], input_format="xml")


@pytest.mark.parametrize("first", ['{"body": "hello"}', '[{"body": "hello"}]', '{"a": 1}'])
@pytest.mark.parametrize("lines", [1, 20])
def test_prose_under_a_record_is_text(first, lines, read):
    content = first + "\nThat is how a record looks." * lines
    assert read("notes.txt", content) == [content]


def test_encodings(read):
    for name, content in [("a.csv", table()), ("a.jsonl", JSONL)]:
        for codec in ["cp1252", "utf-16-le", "gb18030"]:
            assert read(name, content.encode(codec), encoding=codec) == TEXTS
    for marked in ["utf-8-sig", "utf-16"]:
        assert read("a.txt", "café".encode(marked), encoding="Latin-1") == ["café"]
    lines = b'{"body": "\xe9"}\n{"body": "\x81"}\n'
    with pytest.raises(FormatError, match="line 2: not valid cp1252"):
        read("a.jsonl", lines, encoding="cp1252")
    assert read("a.jsonl", lines, encoding="cp1252", skip_bad=True) == ["é"]
    for codec in ["klingon", "base64", ""]:
        with pytest.raises(OptionError, match="not a text encoding"):
            Corpus(["a text"], encoding=codec)


def test_escapes_in_json(read):
    texts = ["😀\\ud800", "\\😀", ": NaN", '{"a": NaN}', '[]{"a', "]{"]
    others = {"id": 2**70, "note": "\ud800", "score": float("nan"), "least": float("-inf")}
    rows = [others | {"body": text} for text in texts]
    assert read("a.json", json.dumps(rows)) == texts


def outcome(texts):
    """The texts up to any error, and its place."""
    found = []
    try:
        found.extend(texts)
    except FormatError as error:
        return found, str(error).split(": ")[0]
    return found, None


def test_json_is_read_as_its_reference_reads_it(tmp_path, monkeypatch):
    rng, path, counts = random.Random(0), tmp_path / "a.json", []

    def counted(*arguments):
        texts, size = json_texts(*arguments)
        counts.append(len(texts))
        return texts, size

    monkeypatch.setattr(json_records, "json_texts", counted)
    monkeypatch.setattr(json_records, "_LOOKAHEAD_BYTES", 400)
    monkeypatch.setattr(formats, "HEAD_BYTES", 8)
    monkeypatch.setattr(files, "BLOCK_BYTES", 50)
    usual = [*TEXTS, "}, {", '"body": "', "😀" * 20]
    for _ in range(400):
        texts = rng.choices(usual * 9 + [None, "\ud800", "long " * 99], k=rng.randrange(40))
        rows = [{"id": [{"body": "no"}], "body": text} for text in texts]
        dump = partial(json.dumps, indent=rng.choice([None, 1]), ensure_ascii=rng.random() < 0.5)
        content = rng.choice([dump(rows), "\n".join(map(dump, rows))])
        if rng.random() < 0.3:
            content = content.replace("}, {", rng.choice(["} {", "},, {", "}, 1, {", "}][{"]), 1)
        if rng.random() < 0.1:
            content = content.removesuffix("]") + ",]"
        path.write_bytes(content.encode(errors="surrogatepass"))
        corpus = Corpus(path, "body", skip_bad=rng.random() < 0.5, input_format="json")
        expected = outcome(text for text, _ in corpus.records()), corpus.skipped
        assert (outcome(corpus), corpus.skipped) == expected, content
    assert sum(counts) > 2000


def zstd(data):
    module = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
    return module.compress(data, options={module.CompressionParameter.checksum_flag: 1})


@pytest.mark.parametrize("block", [5, 1 << 20])
@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zstd])
def test_streams_are_read_whole_or_refused(pack, block, read, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", block)
    first, second = pack(b"one "), pack(b"two")
    assert read("a", pack(b"") + first + pack(b"") + second) == ["one two"]
    if pack is not zstd:
        assert read("a", first + bytes(4) + second + bytes(8)) == ["one two"]
    damaged = [first + second[:size] for size in range(1, len(second))]
    damaged += [first + b"junk", first + b"?" + second[1:], first + second[:-8] + b"?" * 8]
    if pack is lzma.compress:
        damaged += [first + bytes(3) + second, first + bytes(1)]
    for content in damaged:
        with pytest.raises(FormatError, match="damaged or cut short"):
            read("a", content, skip_bad=True)


def test_a_stream_that_decompresses_to_many_blocks(read):
    assert "".join(read("a", zstd(b"word " * 700_000) * 2)) == "word " * 1_400_000


@pytest.mark.parametrize("indent", [None, 2])
def test_an_array_that_is_named_as_lines_is_told_apart(indent, tmp_path):
    path = tmp_path / "a.jsonl"
    path.write_text(json.dumps([{"text": "one"}, {"text": "two"}], indent=indent))
    with pytest.raises(FormatError, match=r"line 1: an array .* --input-format json"):
        list(Corpus(path))
    assert list(Corpus(path, input_format="json")) == ["one", "two"]
