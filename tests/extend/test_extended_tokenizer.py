"""Extending a tokenizer, which needs no torch."""

import base64
import json
import os
import random
from itertools import pairwise

import pytest
from bases import (
    END,
    PHRASES,
    PIPELINES,
    START,
    TEMPLATE,
    UNREACHABLE,
    contents,
    documents,
    stock,
    write_base,
)
from support import ROOT, run_cli, run_python
from tiny_tokenizers import write_stock
from transformers import AutoTokenizer

import hfbound
from hfbound import patterns
from hfbound._extend import hold_out
from hfbound._extend import tokenizer as learning
from hfbound._shards.split_points import cutter_of
from hfbound.errors import MissingExtraError, OptionError, UnsupportedError

ODD = [*"a'st ,.\n\r1é中😀\x04\U00040000", "e\u0301", END, START, "<tool>", UNREACHABLE]


def extend(base, out, texts=None, new_tokens=60, **options):
    return hfbound.extend(base, texts or documents(), out, new_tokens, True, **options)


def expand(report, ids):
    return [part for id_ in ids for part in report.parts.get(id_, [id_])]


def glued(count):
    rng = random.Random(5)
    return ["".join(rng.choices([*PHRASES, *ODD], k=rng.randint(1, 9))) for _ in range(count)]


@pytest.mark.parametrize("kind", PIPELINES)
def test_new_ids_expand_to_the_ids_of_the_base(tmp_path, kind):
    base, out = write_base(tmp_path / "base", kind), tmp_path / "out"
    before = contents(base)
    report = extend(base, out)
    old, new, ours = stock(base), stock(out), hfbound.load(out)

    assert contents(base) == before
    assert list(report.parts) == list(range(old.get_vocab_size(), new.get_vocab_size()))
    assert len(report.parts) == 60
    assert old.get_vocab().items() <= new.get_vocab().items()
    assert report.saved > 0.3
    assert not any(char.isdigit() for id_ in report.parts for char in new.decode([id_]))
    for special_as_text in (False, True):
        old.encode_special_tokens = new.encode_special_tokens = special_as_text
        ours.encode_special_tokens = special_as_text
        for text in [*glued(500), *documents(5, seed=9)]:
            ids = new.encode(text).ids
            assert expand(report, ids) == old.encode(text).ids, text
            assert ours.encode(text).ids == ids, text


def ranks(folder, pattern):
    """A converted rank file, with a gap before its special token."""
    pieces = hfbound.train(documents(seed=1), "word", 300, progress=False)
    tokens = [bytes([byte]) for byte in range(256)]
    tokens += [token for id_ in range(300) if len(token := pieces.decode_bytes([id_])) > 1]
    lines = (f"{base64.b64encode(token).decode()} {rank}\n" for rank, token in enumerate(tokens))
    file = folder.with_suffix(".tiktoken")
    file.write_text("".join(lines))
    hfbound.convert(file, folder, pattern=pattern, special_tokens={END: len(tokens) + 3})


def trained(folder, kind, **options):
    hfbound.train(documents(seed=1), kind, 300, out=folder, eos=END, progress=False, **options)


def vocab_and_merges(folder, **config):
    stock(write_base(folder, tokenizer_class="GPT2Tokenizer", **config)).model.save(str(folder))
    (folder / "tokenizer.json").unlink()


OTHER_BASES = {
    "cl100k": lambda folder: ranks(folder, patterns.CL100K_REGEX),
    "o200k": lambda folder: ranks(folder, patterns.GPT4O_REGEX),
    "word": lambda folder: trained(folder, "word"),
    "native": lambda folder: trained(folder, "word", target="native"),
    "scripts": lambda folder: trained(
        folder, "word", script_pattern=patterns.SCRIPT_SPECIFIC_REGEX
    ),
    "vocab.json": vocab_and_merges,
    "prefix space": lambda folder: vocab_and_merges(folder, add_prefix_space=True),
}


@pytest.mark.parametrize("kind", OTHER_BASES)
def test_every_byte_level_bpe_that_loads_is_a_base(tmp_path, kind):
    base, out = tmp_path / "base", tmp_path / "out"
    OTHER_BASES[kind](base)
    report, old, new = extend(base, out), hfbound.load(base), AutoTokenizer.from_pretrained(out)
    assert any(" the" in new.decode([id_])[1:] for id_ in report.parts)
    assert (new.eos_token_id, len(new)) == (old.token_to_id(END), old.vocab_size + 60)
    for text in glued(200):
        ids = new(text).input_ids
        assert expand(report, ids) == old.encode(text).ids, text
    if kind != "scripts":  # Only the `tokenizers` library runs that one.
        ours = hfbound.load(out)
        assert all(ours.encode(text).ids == new(text).input_ids for text in glued(200))
        assert cutter_of(ours).find("".join(documents(100, seed=3)).encode())


def test_a_prompt_that_ends_with_a_line_is_as_safe_as_with_the_base(tmp_path):
    base, texts = write_base(tmp_path / "base", "llama"), documents(20, seed=9)
    extend(base, tmp_path / "line")
    extend(base, tmp_path / "none", break_at="none")

    def broken(folder):
        ids = hfbound.load(folder).encode_ordinary
        ends = ((text, at + 1) for text in texts for at, char in enumerate(text) if char == "\n")
        return {(t, at) for t, at in ends if ids(t)[: len(ids(t[:at]))] != ids(t[:at])}

    assert broken(tmp_path / "line") <= broken(base) < broken(tmp_path / "none")


def test_a_new_token_can_end_at_punctuation(tmp_path):
    base = write_base(tmp_path / "base")
    for break_at, goes_on in ("line", True), ("punctuation", False):
        report = extend(base, tmp_path / break_at, break_at=break_at)
        assert any(", " in stock(base).decode(ids) for ids in report.parts.values()) == goes_on


def test_ids_that_a_config_names_are_skipped(tmp_path):
    base, out = write_base(tmp_path / "base"), tmp_path / "out"
    size = stock(base).get_vocab_size()
    (base / "config.json").write_text(json.dumps({"pad_token_id": size, "bos_token_id": 50256}))
    (base / "generation_config.json").write_text(json.dumps({"eos_token_id": [1, size + 2]}))
    report = extend(base, out, new_tokens=5)
    assert [id_ - size for id_ in report.parts] == [1, 3, 4, 5, 6]
    new = stock(out)
    assert (
        expand(report, new.encode(documents(1)[0]).ids) == stock(base).encode(documents(1)[0]).ids
    )
    new.add_tokens(["<later>"])
    assert new.token_to_id("<later>") == size + 7


def test_a_new_language_takes_far_fewer_tokens(tmp_path):
    rng, words = (
        random.Random(0),
        ["भारत", "एक", "विशाल", "देश", "है।", "यहाँ", "कई", "भाषाएँ", "बोली", "जाती", "हैं।"],
    )
    test, *texts = (" ".join(rng.choices(words, k=30)) for _ in range(60))
    base = write_base(tmp_path / "base", "smollm")
    report = extend(base, tmp_path / "out", texts, new_tokens=50)
    old, new = stock(base).encode(test).ids, stock(tmp_path / "out").encode(test).ids
    assert expand(report, new) == old
    assert len(new) < len(old) / 4


@pytest.mark.parametrize("kind", ["gpt2", "smollm", "llama", "deepseek"])
def test_a_long_text_has_safe_split_points(tmp_path, kind):
    extend(write_base(tmp_path / "base", kind), tmp_path / "once", new_tokens=30)
    extend(tmp_path / "once", tmp_path / "twice", new_tokens=30)
    text = "".join([*documents(100, seed=3), " of the" * 1500, *glued(1000)]).encode()
    for tokenizer in map(hfbound.load, (tmp_path / "once", tmp_path / "twice")):
        find = cutter_of(tokenizer).find
        found = ((at, find(text[at : at + 3000])) for at in range(0, len(text), 3000))
        cuts = [0, *(at + cut for at, cut in found if cut), len(text)]
        parts = [text[start:end] for start, end in pairwise(cuts)]
        assert len(parts) > 8
        assert tokenizer.encode_arrays(parts)[0].tolist() == tokenizer.encode_ordinary(text)


def test_no_split_point_is_sought_between_joined_words(tmp_path):
    """A piece ends after a thousand words, counted from a start that the search may not see."""
    extend(write_base(tmp_path / "base"), tmp_path / "out", [" of the"] * 30, new_tokens=1)
    find, run = cutter_of(hfbound.load(tmp_path / "out")).find, b" of" * 1500
    assert find(run) is None and find(run + b", and." * 50) >= len(run)


def test_a_file_of_many_documents_needs_its_separator(tmp_path):
    base, file = write_base(tmp_path / "base"), tmp_path / "stories.txt"
    file.write_text(f"\n{END}\n".join(documents()), encoding="utf-8")
    with pytest.raises(hfbound.HfboundError, match="--separator"):
        extend(base, tmp_path / "out", file)
    assert extend(base, tmp_path / "out", file, separator=END).held_out == "3 documents"


def test_only_the_same_tokenizer_is_written_again_without_overwrite(tmp_path):
    base, out, file = write_base(tmp_path / "base"), tmp_path / "out", tmp_path / "texts.txt"
    file.write_text("".join(documents()), encoding="utf-8")
    extend(base, out, file)
    (out / "notes.txt").write_text("mine")
    extend(base, out, file)
    first = contents(out)

    file.write_text("".join(documents()).replace("of the", "to the"), encoding="utf-8")
    for options in {}, {"new_tokens": 20}:
        with pytest.raises(OptionError, match="--overwrite"):
            extend(base, out, file, **options)
    assert contents(out) == first

    for stale in "model.safetensors", "vocab.json":
        (out / stale).write_text("{}")
    assert len(extend(base, out, file, new_tokens=20, overwrite=True).parts) == 20
    assert contents(out).keys() == first.keys()
    with pytest.raises(OptionError, match="also an input"):
        extend(base, out, out / "README.md", overwrite=True)


def test_a_word_that_only_ignore_merges_makes_stays_one_token(tmp_path):
    base = write_base(tmp_path / "base", "llama")
    extend(base, tmp_path / "out")
    (whole,) = stock(base).encode(UNREACHABLE, add_special_tokens=False).ids
    assert whole in stock(tmp_path / "out").encode(f"of the{UNREACHABLE} of the").ids


def test_the_check_refuses_an_extension_that_changes_ids(tmp_path, monkeypatch):
    monkeypatch.setattr(learning, "_whole_words", lambda *_: [])
    with pytest.raises(UnsupportedError, match=r"would change those of .*quixotic"):
        extend(write_base(tmp_path / "base", "llama"), tmp_path / "deep" / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["base"]


def test_the_stock_library_takes_a_very_long_run_of_joined_words(tmp_path):
    base = write_base(tmp_path / "base")
    report, text = extend(base, tmp_path / "out"), " of the" * 100_000
    ids = stock(tmp_path / "out").encode(text).ids
    assert ids == hfbound.load(tmp_path / "out").encode(text).ids
    assert expand(report, ids) == stock(base).encode(" of the").ids * 100_000


def test_the_folder_carries_the_settings_over_and_survives_a_stock_save(tmp_path):
    base = write_base(tmp_path / "base", "llama", model_max_length=77, padding_side="left")
    report = extend(base, tmp_path / "out")
    old, new = (AutoTokenizer.from_pretrained(tmp_path / name) for name in ("base", "out"))
    assert (new.bos_token, new.eos_token, new.chat_template) == (START, END, TEMPLATE)
    assert (new.model_max_length, new.padding_side) == (77, "left")
    text = documents(1)[0]
    ids = new(text).input_ids
    assert ids[0] == old.bos_token_id
    assert expand(report, ids) == old(text).input_ids != ids
    assert new.decode(ids, skip_special_tokens=True) == text

    new.save_pretrained(tmp_path / "again")
    assert hfbound.load(tmp_path / "again").encode(text).ids == ids


def test_roles_that_only_the_class_gave_are_written_down(tmp_path):
    base = write_base(tmp_path / "base", tokenizer_class="GPT2Tokenizer", bos_token=None)
    report = extend(base, tmp_path / "out")
    new = AutoTokenizer.from_pretrained(tmp_path / "out")
    assert new.bos_token == new.unk_token == END
    assert set(new(documents(1)[0]).input_ids) & set(report.parts)


def test_a_token_that_only_the_config_has_keeps_its_id(tmp_path):
    base = write_base(tmp_path / "base", pad_token="<pad>")
    report = extend(base, tmp_path / "out")
    old, new = (AutoTokenizer.from_pretrained(tmp_path / name) for name in ("base", "out"))
    assert new.pad_token_id == old.pad_token_id == min(report.parts) - 1


def test_an_extension_can_be_extended(tmp_path):
    first = extend(write_base(tmp_path / "base"), tmp_path / "once", new_tokens=20)
    second = extend(tmp_path / "once", tmp_path / "twice", new_tokens=20)
    for text in glued(200):
        ids = expand(first, expand(second, stock(tmp_path / "twice").encode(text).ids))
        assert ids == stock(tmp_path / "base").encode(text).ids


def test_the_command_reports_and_lists_the_parts(tmp_path):
    base, out, file = write_base(tmp_path / "<base>"), tmp_path / "out", tmp_path / "texts.jsonl"
    file.write_text("".join(json.dumps({"body": text}) + "\n" for text in documents()))
    flags = "--new-tokens", 60, "--tokenizer-only", "--text-field", "body"
    printed = run_cli("extend", base, file, "-o", out, *flags).stdout

    held_out = hold_out(documents())[1]
    before, after = (sum(len(stock(f).encode(text)) for text in held_out) for f in (base, out))
    figure = f"On 3 documents held out of the corpus, {1 - after / before:.1%} of the tokens"
    card = (out / "README.md").read_text()
    assert figure in printed
    assert figure in card
    assert "<base>" not in card
    assert str(tmp_path) not in card
    for row in json.loads((out / "new_tokens.json").read_text(encoding="utf-8")):
        assert stock(base).decode(row["parts"]) == stock(out).decode([row["id"]]) == row["text"]


def test_only_the_model_needs_torch(tmp_path):
    program = f"""
import sys
sys.modules["torch"] = None
import hfbound
arguments = {str(write_base(tmp_path / "base"))!r}, {documents()!r}
hfbound.extend(*arguments, {str(tmp_path / "out")!r}, 10, tokenizer_only=True)
hfbound.extend(*arguments, {str(tmp_path / "model")!r}, 10)
"""
    (tmp_path / "program.py").write_text(program, encoding="utf-8")
    error = run_python(tmp_path / "program.py", check=False).stderr.splitlines()[-1]
    assert MissingExtraError.__name__ in error
    assert "hfbound[torch]" in error
    assert (tmp_path / "out" / "tokenizer.json").exists()


def test_held_out_documents_are_not_learned_from():
    texts = [f"text {number % 40}" for number in range(200)]
    learned, held_out, _ = hold_out(texts)
    assert len(held_out) == 2
    assert learned == [text for text in texts if text not in held_out]


def test_one_long_document_is_cut_between_words():
    text = "".join(f" word{number}" for number in range(20_000))
    learned, held_out, unit = hold_out([text])
    assert (len(held_out), unit) == (2, "passage")
    assert sorted("".join(learned + held_out).split()) == sorted(text.split())


def test_a_small_corpus_gives_fewer_tokens_and_says_so(tmp_path):
    with pytest.warns(hfbound.HfboundWarning, match="gave only .* of the 5,000 new tokens"):
        extend(write_base(tmp_path / "base"), tmp_path / "out", new_tokens=5000)


@pytest.mark.parametrize(
    ("out", "options", "message"),
    [
        ("base", {}, "never changed"),
        ("base/inside", {}, "never changed"),
        ("base", {"overwrite": True}, "never changed"),
        ("out", {"break_at": "word"}, "break_at is one of"),
        ("out", {"new_tokens": 0}, "new_tokens must be"),
        ("out", {"texts": [""] * 30}, "too little text"),
        ("out", {"texts": [str(number) for number in range(99)]}, "no two tokens"),
    ],
)
def test_bad_arguments_leave_nothing_behind(tmp_path, out, options, message):
    base = write_base(tmp_path / "base")
    before = contents(base)
    with pytest.raises(OptionError, match=message):
        extend(base, tmp_path / out, **options)
    assert list(tmp_path.iterdir()) == [base]
    assert contents(base) == before


def test_other_kinds_of_tokenizer_are_refused_by_name(tmp_path):
    trained(tmp_path / "boundless", "boundless")
    for base, cause in [
        (write_stock(tmp_path / "bert", "wordpiece"), "WordPiece"),
        (tmp_path / "boundless", "BoundlessBPE"),
    ]:
        with pytest.raises(UnsupportedError, match=f"cannot be extended: .*{cause}"):
            extend(base, tmp_path / "out")


@pytest.mark.parametrize("variable", ["HFBOUND_TEST_STOCK_V4", "HFBOUND_TEST_TOKENIZERS_1"])
def test_other_releases_give_the_same_ids_without_hfbound(tmp_path, variable):
    if not (python := os.environ.get(variable)):
        pytest.skip(f"{variable} names no Python; see .ci/run")
    texts, folders = glued(200), [tmp_path / kind for kind in ("gpt2", "llama", "qwen")]
    for folder in folders:
        extend(write_base(tmp_path / "base", folder.name), folder)
    job = {"texts": texts, "folders": list(map(str, folders)), "model_types": []}
    script, options = ROOT / "tests/stock_runner.py", {"env": {"PYTHONPATH": ""}, "python": python}
    results = json.loads(run_python(script, input=json.dumps(job), **options).stdout)
    for folder in folders:
        ours = stock(folder)
        ours.encode_special_tokens = True
        (ids,) = results[str(folder)].values()
        assert ids == [ours.encode(text).ids for text in texts]
