"""A file in a folder is read as it would be by name, and no text is dropped."""

import gzip
import io
import json
import random
import tarfile

import pytest

from hfbound._corpus import Corpus
from hfbound.errors import FormatError, OptionError

POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"
NOISE = random.Random(0).randbytes(3000)
LONG = "".join(json.dumps({"body": "word " * 8000}) + "\n" for _ in range(3))
CODE = {"a.py": "one", "lib/b.js": "two"}
SCRIPTS = {f"{n}.py": "pass" for n in range(20)}


@pytest.fixture
def corpus(tmp_path):
    def make(files, **options):
        for name, content in files.items():
            (path := tmp_path / name).parent.mkdir(exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return Corpus(tmp_path, **options)

    return make


def arrow(texts, writer="new_stream"):
    pyarrow, sink = pytest.importorskip("pyarrow"), io.BytesIO()
    table = pyarrow.table({"id": range(len(texts)), "text": texts})
    with getattr(pyarrow.ipc, writer)(sink, table.schema) as file:
        file.write_table(table, 2)
    return sink.getvalue()


def test_records_in_a_folder(corpus):
    files = {
        "a.csv": 'id,text\n1,"a, b"\n',
        "b.tsv.gz": gzip.compress(b"Text\tid\nb\t1\n"),
        "c.json": '[{"text": "c"}]',
        "d.json": json.dumps({"id": {"text": 1}, "text": "d"}, indent=1),
        "e.arrow": arrow(["e", "f", "g"]),
        "f.feather": arrow(["h"], "new_file"),
        "g.py": "i",
    }
    found = corpus(files)
    assert list(found) == ["a, b", *"bcdefghi"] and not found.summary()
    assert found.bytes_read == found.size


def test_a_source_tree(corpus):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        (member := tarfile.TarInfo("a")).size = 50_000
        tar.addfile(member, io.BytesIO(b"word " * 10_000))
    texts = CODE | {
        "list.json": "[1, 2]",
        "log": "a stray \0 byte in a line of text",
        "logo.svg": "<svg/>",
        "package.json": json.dumps({"name": "x", "colours": {"text": "red"}}, indent=1),
        "table.csv": "id,kind\n1,text\n",
        "tsconfig.json": "{\n// A comment\n}",
        "z.json": '{"name": "x"}',
    }
    binary = {"a.pdf": b"%PDF-1.5\n%\xd0\xd4", "blob": NOISE, "old.tar.gz": archive.getvalue()}
    for options in [{}, {"encoding": "latin-1"}]:
        found = corpus(texts | binary | {"logo.png": POINTER, ".git/config": "x"}, **options)
        assert list(found) == list(texts.values())
        assert sorted(found.summary().split("; ")) == [
            "left out 1 Git LFS pointer",
            "left out 1 hidden file or folder",
            "left out 3 binary files",
            "took 5 stray tables or JSON files as text",
        ]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.csv": "body\na\n", "README.md": "About", "_SUCCESS": ""}, "no field 'text'"),
        ({"a.csv": "body\na\n", "b.csv": "body\nb\n", "notes.txt": "a"}, "no field 'text'"),
        ({"a.json": '{"body": "a"}'}, "no field 'text'"),
        (CODE | {"a.csv": "body\n" + "words\n" * 200_000}, "no field 'text'"),
        (CODE | {f"{n}.json": '[{"body": "a"}]' for n in range(3)}, "no field 'text'"),
        (CODE | {f"{n}.json": '{"body": "a"}' for n in range(21)}, "no field 'text'"),
        (SCRIPTS | {"a.csv": "body\n" + "words\n" * 200_000}, "no field 'text'"),
        (CODE | {"a.jsonl": '{"body": "a"}'}, "no field 'text'"),
        (CODE | {"a.json": LONG}, "no field 'text'"),
        (CODE | {"a": LONG}, "no field 'text'"),
        (CODE | {"a": '{"body": "a"}', "b.txt": '[{"body": "a"}]'}, "/a, line 1: no field"),
        (CODE | {"b.txt": '[{"body": "a"}]'}, "no field 'text'"),
        ({"a.data": '{"body": "a"}'}, "no field 'text'"),
        (CODE | {"a.json": '[{"text": "cut sh'}, "bad JSON"),
        (CODE | {"b.txt.gz": b"?" + gzip.compress(b"one")[1:]}, "damaged"),
        (CODE | {"b.gz": gzip.compress(b"one")[:-3]}, "damaged"),
        (CODE | {"b.arrow": NOISE}, "as Arrow"),
        (CODE | {"b.txt": NOISE}, "binary"),
        (CODE | {"b.jsonl.zip": NOISE}, "binary"),
        (CODE | {"b.rst": "some text".encode("utf-16-le")}, "UTF-16"),
        (CODE | {"b.rst": "Это просто текст".encode("utf-16-be")}, "UTF-16"),
        (CODE | {"b.rst": "café".encode("latin-1")}, "not valid UTF-8"),
        (CODE | {"b.txt": POINTER}, "Git LFS pointer"),
    ],
)
def test_what_may_be_the_corpus_is_never_dropped_or_taken_raw(files, message, corpus):
    with pytest.raises(FormatError, match=message):
        list(corpus(files))


def test_a_picture_is_left_out_even_if_it_is_valid_utf8(corpus):
    assert list(corpus(CODE | {"a.pgm": b"P5 9 9 127\n" + b"grey" * 20 + b"\0"})) == ["one", "two"]


def test_a_wrong_field_is_an_error_in_a_source_tree_too(corpus):
    with pytest.raises(FormatError, match="no field 'txet'"):
        list(corpus(CODE | {"a.csv": "text\na\n"}, text_field="txet"))


def test_a_saved_dataset(corpus, tmp_path):
    state = {"_data_files": [{"filename": "z.arrow"}, {"filename": "a.arrow"}]}
    files = {"state.json": json.dumps(state), "dataset_info.json": "{}", "z.arrow": arrow(["one"])}
    found = corpus(files | {"a.arrow": arrow(["two"]), "cache-1.arrow": arrow(["no"])})
    assert list(found) == ["one", "two"] and "1 cache file" in found.summary()
    (tmp_path / "a.arrow").write_bytes(arrow(["two"])[:-20])
    with pytest.raises(FormatError, match="as Arrow"):
        list(found)


def test_saved_splits_are_not_mixed(corpus):
    files = {"train/a.arrow": arrow(["one"]), "dataset_dict.json": '{"splits": ["train"]}'}
    assert list(corpus(files)) == ["one"]
    with pytest.raises(OptionError, match=r"name the splits .*/train, .*/test"):
        corpus({"dataset_dict.json": '{"splits": ["train", "test"]}'})
