"""All commands agree on what a file's text is, and their output survives odd terminals."""

import gzip
import json
import os
import subprocess
import sys
import tracemalloc

import click
import pytest
from click.testing import CliRunner
from support import run_cli, run_python
from tiny import FAMILIES, WORDS, write_ranks
from tiny_tokenizers import write_stock

from hfbound import shards
from hfbound._cli import _corpus, _tokenizer, main, view
from hfbound._shards import count, jobs
from hfbound._tokenizer import load_any
from hfbound.shards import TokenDataset

TEXT = "This is a café\r\nof the best.\n"
POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"


@pytest.fixture
def source(tmp_path_factory):
    return write_ranks(tmp_path_factory.mktemp("model"), WORDS)


@pytest.fixture
def tokenizer(source):
    return load_any(source, ["<|turn|>"], pattern="gpt2")


@pytest.fixture
def run(source):
    def invoke(*args, status=0):
        flags = ["-t", source, "--pattern", "gpt2", "--special", "<|turn|>"]
        done = CliRunner().invoke(main, list(map(str, [*args, *flags])), catch_exceptions=False)
        assert done.exit_code == status, done.stderr
        return done

    return invoke


@pytest.mark.parametrize(
    ("name", "content", "flags"),
    [
        ("a.txt", TEXT.encode(), []),
        ("a.txt", TEXT.encode("utf-16"), []),
        ("a.txt", TEXT.encode("utf-32"), []),
        ("a.txt", TEXT.encode("latin-1"), ["--encoding", "latin-1"]),
        ("a.txt.gz", gzip.compress(TEXT.encode("utf-8-sig")), []),
    ],
    ids=["utf-8", "utf-16", "utf-32", "latin-1", "gzip"],
)
def test_every_command_reads_the_same_text(name, content, flags, run, tokenizer, tmp_path):
    (path := tmp_path / name).write_bytes(content)
    ids, is_plain = tokenizer.ids(TEXT), content == TEXT.encode()
    assert run("count", path, *flags).output == f"{len(ids)}\n"
    assert f": {len(ids)} tokens" in run("show", path, *flags).stdout
    printed = run("encode", path, "--json", *flags)
    assert json.loads(printed.stdout) == ids and ("--raw" in printed.stderr) != is_plain
    chunks = run("chunk", path, "--budget", 9, "--text", *flags)
    assert "".join(chunk["text"] for chunk in json.loads(chunks.stdout)) == TEXT
    assert ("offsets are those of its text" in chunks.stderr) != is_plain
    assert json.loads(run("compare", "--corpus", path, "--json", *flags).stdout)[0][
        "tokens"
    ] == len(ids)
    run("encode", path, "-o", tmp_path / "out", *flags)
    assert next(TokenDataset(tmp_path / "out", 1).documents()).tolist() == ids
    assert json.loads(run("encode", path, "--json", "--raw").stdout) == tokenizer.ids(content)


def test_marked_files_in_a_folder_are_text(run, tokenizer, tmp_path):
    for codec in ["utf-8", "utf-8-sig", "utf-16", "utf-32"]:
        (tmp_path / codec).write_bytes(TEXT.encode(codec))
    assert run("count", tmp_path, "--total").output == f"{4 * tokenizer.count(TEXT)}\n"
    kept = run("chunk", tmp_path / "utf-8-sig", "--budget", 99)
    assert kept.stdout.split()[:2] == ["0", str(len(TEXT.encode()) + 3)]
    assert "byte order mark is kept" in kept.stderr


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.txt", TEXT.encode("latin-1"), "--encoding"),
        ("a.txt", TEXT.encode("utf-16-le"), "--encoding utf-16-le"),
        ("a.jsonl", b'{"text": "one"}', "--text-field"),
        ("a.csv", b"text\none\n", "--text-field"),
    ],
)
def test_bytes_taken_as_they_are_get_a_note(name, content, said, run, tokenizer, tmp_path):
    (path := tmp_path / name).write_bytes(content)
    done = run("count", path)
    assert int(done.stdout) == tokenizer.count(content) and said in done.stderr


def test_a_folder_gets_one_note_of_each_kind(run, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.jsonl").write_text('{"text": "one"}')
        (tmp_path / f"{name}.png").write_text(POINTER)
    said = run("count", tmp_path).stderr
    assert said.count("--text-field") == 1 and "left out 2 Git LFS pointers" in said


def test_counting_records(run, tmp_path):
    (tmp_path / "a.csv").write_bytes(b"id,body\n1,one of\n2,This\n")
    (tmp_path / "b.jsonl").write_text('{"body": "one"}\n{"body": null}\n')
    done = run(
        "count", *tmp_path.iterdir(), "--text-field", "body", "--skip-bad", "--total", "--json"
    )
    assert json.loads(done.stdout) == {"tokens": 4, "bytes": 13} and "skipped 1 bad" in done.stderr
    whole = run("count", tmp_path / "b.jsonl").stdout
    assert run("count", tmp_path / "b.jsonl", "--skip-bad").stdout == whole != "1\n"


@pytest.mark.parametrize("command", ["count", "show", "encode", "chunk --budget 9"])
def test_what_is_plainly_not_the_text_is_refused(command, run, tmp_path):
    for content, cause in [
        (POINTER.encode(), "Git LFS pointer"),
        (b"Not found", "not compressed"),
        (gzip.compress(b"one")[:-3], "cut short"),
    ]:
        (tmp_path / "a.gz").write_bytes(content)
        assert cause in run(*command.split(), tmp_path / "a.gz", status=1).stderr


def test_special_tokens_can_be_matched(run, tokenizer, tmp_path):
    (path := tmp_path / "chat").write_text("<|turn|>one")
    ids = [tokenizer.token_to_id("<|turn|>"), *tokenizer.ids("one")]
    assert int(run("count", path).stdout) > int(run("count", path, "--match-special").stdout) == 2
    assert json.loads(run("encode", path, "--match-special", "--json").stdout) == ids
    assert "<|turn|>│one│" in run("show", path, "--match-special").stdout
    run("encode", path, "--match-special", "-o", tmp_path / "out")
    assert next(TokenDataset(tmp_path / "out", 1).documents()).tolist() == ids


def test_a_text_past_the_limit_is_refused_before_it_is_all_read(run, tmp_path, monkeypatch):
    monkeypatch.setattr(view, "MAX_BYTES", 1 << 20)
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"a" * (1 << 20)) * 10_000)
    assert "limit of 1 MiB" in run("show", tmp_path / "a.gz", status=1).stderr


@pytest.mark.parametrize("kind", ["wordpiece", "byte-level", *FAMILIES])
def test_a_long_text_is_counted_and_printed_in_parts(kind, tmp_path, monkeypatch):
    for module, name, size in [(count, "WHOLE", 900), (jobs, "JOB", 900), (jobs, "SEARCH", 1500)]:
        monkeypatch.setattr(module, f"{name}_BYTES", size)
    monkeypatch.setattr(jobs, "MAX_UNCUT_BYTES", 9000)
    monkeypatch.setattr(jobs, "WARN_UNCUT_BYTES", 9000)
    source = (
        FAMILIES[kind](tmp_path) if kind in FAMILIES else (write_stock(tmp_path / "s", kind), {})
    )
    tokenizer, text = load_any(source[0], **source[1]), (TEXT * 400).encode()
    text += b"\xff" * (kind == "byte-level") + text
    (path := tmp_path / "a.txt").write_bytes(text)
    monkeypatch.setattr(_tokenizer, "load_any", lambda *_, **__: tokenizer)
    ids = tokenizer.ids(text)
    assert shards.count(path, tokenizer) == [(str(path), len(ids), len(text))]
    assert json.loads(CliRunner().invoke(main, ["encode", str(path), "--json"]).stdout) == ids
    assert list(map(int, CliRunner().invoke(main, ["encode"], text).stdout.split())) == ids


def test_a_file_past_the_limit_is_refused_by_its_size(run, tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.write(b"word " * 1_000_000)
        file.truncate(3 << 30)
    tracemalloc.start()
    said = run("chunk", tmp_path / "huge", "--budget", 9, status=1).stderr
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "limit of 2,048 MiB" in said and peak < 50_000_000


@pytest.mark.parametrize("command", ["encode", "decode"])
def test_stdout_must_not_be_the_input(command, source, tmp_path):
    (path := tmp_path / "a").write_text("97")
    arguments = [sys.executable, "-m", "hfbound", command, path, "-t", source, "--pattern", "gpt2"]
    with path.open("ab") as out:
        done = subprocess.run(arguments, stdout=out, stderr=subprocess.PIPE)
    assert b"also the output" in done.stderr and path.read_text() == "97"


def test_x8rs_model_auto_is_the_default(source, monkeypatch):
    monkeypatch.setattr(_tokenizer, "DEFAULT", str(source))
    done = CliRunner().invoke(main, ["count", "--model", "auto", "--pattern", "gpt2"], "one of")
    assert done.stdout == "2\n"


def test_a_pipe_whose_encoding_lacks_the_marks(source):
    arguments = ["show", "-t", source, "--pattern", "gpt2", "--text", "one of\t中\n"]
    shown = run_cli(*arguments, env={"PYTHONIOENCODING": "cp1252"}, encoding="cp1252").stdout
    assert shown.splitlines()[1] == "one|·of|\\t\t|\\u4e2d|‹b8›|‹ad›|\\n|"


@pytest.mark.skipif(os.name != "posix", reason="Windows allows no controls in a name")
def test_a_path_cannot_act_on_the_terminal(run, tmp_path):
    (tmp_path / "a").write_text("one")
    assert (
        "\\x1b]0;x\\x07: tokens"
        in run("encode", tmp_path / "a", "-o", tmp_path / "\x1b]0;x\a").stdout
    )


@pytest.mark.parametrize("command", ["encode", "decode", "show --html"])
def test_a_short_write_to_stdout_is_an_error(command, source, tmp_path):
    resource = pytest.importorskip("resource", reason="Windows cannot limit a file's size")
    arguments = [
        sys.executable,
        "-m",
        "hfbound",
        *command.split(),
        "-t",
        source,
        "--pattern",
        "gpt2",
    ]
    with (tmp_path / "out").open("wb") as out:
        done = subprocess.run(
            arguments,
            input=b"97 " * 3000,
            stdout=out,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        )
    assert done.returncode == 1
    assert done.stderr == b"hfbound: error: stdout: cannot write it: File too large\n"


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
def test_a_closed_stdout_is_an_error(source):
    arguments = ["count", "-t", source, "--pattern", "gpt2"]
    done = run_cli(*arguments, input="one", check=False, preexec_fn=lambda: os.close(1))
    assert done.returncode == 1 and "stdout: cannot write it" in done.stderr


def test_on_windows_only_paths_are_expanded(run, tmp_path, monkeypatch):
    given, original = {}, click.Group.main
    monkeypatch.setattr(click.Group, "main", lambda *a, **k: given.update(k) or original(*a, **k))
    monkeypatch.setattr(_corpus, "_SHELL_EXPANDS", False)
    for name in ["a.txt", "b.txt"]:
        (tmp_path / name).write_text("one")
    assert run("count", tmp_path / "*.txt", "--total").stdout == "2\n"
    assert run("encode", tmp_path / "a.*").stdout == run("encode", tmp_path / "b.txt").stdout
    assert given["windows_expand_args"] is False


def test_a_ctrl_c_that_lands_in_a_finalizer_still_stops_the_command():
    script = """
import click, time
from hfbound._cli import main

class Lock:
    def __del__(self):
        raise KeyboardInterrupt

@click.command()
def work():
    Lock()
    for _ in range(1000):
        time.sleep(0.01)

main.get_command = lambda *_: work
main(["work"])
"""
    done = run_python("-c", script, check=False)
    assert (done.returncode, done.stderr) == (130, "hfbound: error: interrupted\n")
