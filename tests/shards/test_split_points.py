"""Long documents: wherever they are cut, the ids are those of the whole."""

import random
import re
import unicodedata
import warnings

import numpy as np
import pytest
import regex
import tokenizers
from support import AWKWARD, corpus, model, write_boundless
from tiny import FAMILIES, WORDS, superword_model, write_phrases, write_pieces, write_ranks
from tiny_tokenizers import STOCK_KINDS, TEXT, stock_json
from tokenizers import AddedToken, Regex, normalizers, pre_tokenizers

import hfbound
from hfbound import HfboundError, HfboundWarning, patterns
from hfbound._native import Joins, Splitter
from hfbound._shards import encoding, jobs, writer
from hfbound._shards.split_points import Tokens, cutter_of, is_stable
from hfbound._tokenizer import LibraryTokenizer, Tokenizer, as_tokenizer, load_any
from hfbound.conversion.base.alphabet import ALPHABET, byte_encode
from hfbound.conversion.base.patterns import resolve
from hfbound.shards import TokenDataset, write

QWEN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
GENERAL = [QWEN, r"\d{1,3}(?=(?:\d{3})*(?!\d))| ?[a-z]+(?: of)?", r"\w+$|\w\w|\s", r"e*|[ a]+s"]


def mixed_text(seed, size=60_000):
    """Stretches of a few kinds of awkward characters and of the tiny models' words."""
    rng, text = random.Random(seed), ""
    while len(text) < size:
        parts = rng.sample(AWKWARD, rng.randint(1, 6)) + rng.sample(WORDS, rng.randint(0, 8))
        parts += rng.choice([[], [" of the", " the best of", "one of the"], ["nooooo", "ooo", " "]])
        text += "".join(rng.choices(parts, k=rng.randint(1, 40)))
    return text


@pytest.fixture
def check(tmp_path, monkeypatch):
    """Writes a text's shards in very short parts, and holds the ids equal to the whole's."""
    parts = []

    def watched(given, *others):
        return encoding.encode((parts.append(job) or job for job in given), *others)

    monkeypatch.setattr(writer, "encode", watched)

    def run(tokenizer, text, least=30, step=64, special=False):
        parts.clear()
        monkeypatch.setattr(
            jobs, "JOB_BYTES", step * 4 if isinstance(tokenizer, LibraryTokenizer) else step
        )
        monkeypatch.setattr(jobs, "SEARCH_BYTES", 2 * step + 1500)
        out = tmp_path / "out"
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", HfboundWarning)
            options = {"bos": None, "eos": None, "match_special": special}
            write(iter([text]), tokenizer, out, overwrite=True, threads=2, **options)
        [ids] = TokenDataset(out, 1).documents()
        # A diff of two lists takes minutes.
        assert np.array_equal(ids, tokenizer.ids(text, special))
        assert len(parts) > least

    return run


@pytest.mark.parametrize("added", [[], ["e o", " best", "中"]])
@pytest.mark.parametrize("family", FAMILIES)
def test_every_family(family, added, tmp_path, check):
    path, options = FAMILIES[family](tmp_path)
    tokenizer = hfbound.load(path, **options)
    tokenizer.add_tokens(added)
    check(tokenizer, mixed_text(family), least=10)


@pytest.mark.parametrize(
    ("pattern", "partner"),
    [
        *((resolve(name), None) for name in ["gpt2", "gpt4", "cl100k", "ultimate"]),
        (patterns.GPT4O_REGEX, patterns.SCRIPT_SPECIFIC_GPT4O_REGEX),
        (patterns.WORD_LEVEL_REGEX, patterns.SCRIPT_SPECIFIC_REGEX),
        *((pattern, None) for pattern in GENERAL),
    ],
    ids=lambda value: value and value[-12:],
)
def test_every_pattern(pattern, partner, tmp_path, check):
    tokenizer = hfbound.load(superword_model(tmp_path, pattern=pattern, script_pattern=partner))
    check(tokenizer, text := mixed_text(pattern), step=8)
    # The tiny vocabulary would hide most changes to the words, so compare those too.
    words = Splitter(pattern, partner, ["Han"]).word_ends
    tokenizer.pre_tokenizer = hfbound.PreTokenizer(pattern, partner, ["Han"])
    cutter, data, ends, start = cutter_of(as_tokenizer(tokenizer)), text.encode(), [], 0
    while (cut := cutter.find(data[start : start + 9000])) is not None:
        ends += [start + end for end in words(data[start : start + cut])]
        start += cut
    assert start > 10_000 and ends + [start + end for end in words(data[start:])] == words(data)


def test_no_splitting_and_deleted_tokens(tmp_path, check):
    operations = [("e", " "), ("e ", "o"), "e ", "e o", ("h", "e"), ("o", "f")]
    tokenizer = hfbound.load(write_boundless(tmp_path, operations))
    tokenizer.pre_tokenizer = None
    check(tokenizer, mixed_text(1), step=8)


def test_templates_with_slots(tmp_path, check):
    templates = [[" the", None, None, None], [" of", None, " the"], ["a", None]]
    check(hfbound.load(write_phrases(tmp_path, WORDS, templates)), mixed_text(2), step=8)


@pytest.mark.parametrize("bpe", [False, True])
@pytest.mark.parametrize("collapse", [False, True])
@pytest.mark.parametrize("dummy", [None, "prefix", "suffix"])
def test_sentencepiece_spaces(bpe, collapse, dummy, tmp_path, check):
    scores = {"oo": -7.1, "ooo": -9.7, " t": -5, "e ": -4, "e t": -3, "  ": -6, "é": -3}
    options = {"add_dummy_prefix": bool(dummy), "remove_extra_whitespaces": collapse}
    path = write_pieces(
        tmp_path, scores, bpe=bpe, user=["f t"], suffix=dummy == "suffix", **options
    )
    tokenizer = hfbound.load(path)
    tokenizer.add_tokens(["camelCase"])
    check(tokenizer, f"  {mixed_text(dummy, 30_000)}  ", step=8)


def test_the_running_score_is_needed_and_kept(tmp_path, check, monkeypatch):
    tokenizer = hfbound.load(write_pieces(tmp_path, {"oo": -7.1, "ooo": -9.7}))
    check(tokenizer, "nooooo! " * 4000)
    original = encoding.encode_part
    monkeypatch.setattr(encoding, "encode_part", lambda *args: original(*args[:4], 0.0))
    with pytest.raises(AssertionError):
        check(tokenizer, "nooooo! " * 4000)


def test_added_tokens_that_take_whitespace(tmp_path, check):
    tokenizer = hfbound.load(superword_model(tmp_path))
    flags = {"lstrip": True, "rstrip": True}
    tokenizer.add_tokens([AddedToken("@", **flags), AddedToken("is", single_word=True)])
    check(tokenizer, mixed_text(3, 20_000).replace("test", " \n" * 30 + "@" + "\t " * 30), least=10)


REAL = """boundless-picky.model boundless-script.model superbpe-pairs.model cl100k_base.tiktoken
    greedyphrase-slots.vocab bufferpiece.model bufferpiece-bpe.model minipile-picky.v1.model"""


@pytest.mark.parametrize("name", REAL.split())
def test_real_models(name, check):
    text = "\n".join(document[:2500] for document in corpus("mixed-test"))
    check(hfbound.load(model(name)), text, step=1000)


def changed_stock(kind, **components):
    tokenizer = tokenizers.Tokenizer.from_str(stock_json(kind))
    for name, component in components.items():
        setattr(tokenizer, name, component)
    return LibraryTokenizer(tokenizer.to_str())


def unsplit_bpe(**components):
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(unk_token="?", fuse_unk=True))
    trainer = tokenizers.trainers.BpeTrainer(vocab_size=120, show_progress=False)
    tokenizer.train_from_iterator([TEXT.replace(" ", "▁") + "?"], trainer)
    for name, component in components.items():
        setattr(tokenizer, name, component)
    return LibraryTokenizer(tokenizer.to_str())


def split_then_bytes(*steps):
    steps = [*steps, pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)]
    return changed_stock(
        "byte-level", normalizer=normalizers.NFC(), pre_tokenizer=pre_tokenizers.Sequence(steps)
    )


STOCK = {kind: lambda kind=kind: changed_stock(kind) for kind in STOCK_KINDS} | {
    "prefix space": lambda: changed_stock("byte-level", pre_tokenizer=pre_tokenizers.ByteLevel()),
    "qwen": lambda: split_then_bytes(pre_tokenizers.Split(Regex(QWEN), "isolated")),
    "digits": lambda: split_then_bytes(pre_tokenizers.Digits()),
    "mistral": lambda: unsplit_bpe(pre_tokenizer=pre_tokenizers.Metaspace("▁", "first", False)),
    "llama 2": lambda: unsplit_bpe(
        normalizer=normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    ),
}


@pytest.mark.parametrize("kind", STOCK)
def test_stock_tokenizers(kind, check):
    # With only a split at digits, a word ends nowhere else.
    text = mixed_text(kind, 30_000).replace(" is", " 19 is").replace("one", "7one")
    check(STOCK[kind](), text, least=10, step=8)


def split(pattern, behavior="isolated"):
    return pre_tokenizers.Split(Regex(pattern), behavior)


BYTES = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
BYTE_LEVEL = {
    "gpt2": [pre_tokenizers.ByteLevel(add_prefix_space=False)],
    "prefix space": [pre_tokenizers.ByteLevel(add_prefix_space=True)],
    "prefix space, no split": [pre_tokenizers.ByteLevel(add_prefix_space=True, use_regex=False)],
    "prefix space as a step": [pre_tokenizers.Metaspace(" ", split=False), split(QWEN), BYTES],
    "qwen": [split(QWEN), BYTES],
    "superbpe": [pre_tokenizers.Digits(), split(r"(?=(\d{3})+(?!\d))"), BYTES],
    "punctuation": [
        pre_tokenizers.Punctuation("contiguous"),
        pre_tokenizers.Split("e ", "isolated"),
        BYTES,
    ],
}


@pytest.mark.parametrize("change", [None, "nfc", "ignore_merges", "missing bytes"])
@pytest.mark.parametrize("kind", BYTE_LEVEL)
def test_stock_bpe_on_the_engine(kind, change, tmp_path, check):
    text = mixed_text(f"{kind} {change}", 9000) + " one o\x1cf the best of\x1c the test" * 60
    stock = tokenizers.Tokenizer(tokenizers.models.BPE(ignore_merges=change == "ignore_merges"))
    stock.pre_tokenizer = pre_tokenizers.Sequence(BYTE_LEVEL[kind])
    stock.normalizer = normalizers.NFC() if change == "nfc" else None
    lacking = "\x1c" if change == "missing bytes" else ""
    alphabet = [char for char in ALPHABET if char != byte_encode(lacking.encode())]
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=400, initial_alphabet=alphabet, max_token_length=9, show_progress=False
    )
    stock.train_from_iterator([text.replace(lacking, "")], trainer)
    stock.save(str(tmp_path / "tokenizer.json"))
    tokenizer = load_any(tmp_path / "tokenizer.json")
    assert isinstance(tokenizer, Tokenizer) and tokenizer.ids(text) == stock.encode(text).ids
    has_one_piece = change == "ignore_merges" and "no split" in kind
    check(tokenizer, text, least=0 if has_one_piece else 5, step=8)


def test_the_published_superbpe_is_cut_inside_its_pieces(check):
    text = re.sub(r"\d", "", "\n".join(corpus("english-test"))[:200_000])
    check(load_any(model("superbpe-200k")), text, step=3000)


@pytest.mark.parametrize("family", [*FAMILIES, "metaspace"])
def test_with_special_tokens_matched(family, tmp_path, check):
    if family in FAMILIES:
        path, options = FAMILIES[family](tmp_path)
        tokenizer = load_any(path, **options)
    else:
        tokenizer = changed_stock(family)
    tokenizer.add_special_tokens(["<|a turn of the chat|>"])
    text = mixed_text(family, 20_000)
    chat = "<|a turn of the chat|>".join(text[at : at + 900] for at in range(0, len(text), 900))
    assert tokenizer.count(chat, True) < tokenizer.count(chat)
    check(tokenizer, chat, least=8, step=8, special=True)


def test_what_is_not_understood_is_not_cut(tmp_path):
    assert cutter_of(changed_stock("metaspace", normalizer=normalizers.Strip())) is None
    for pattern in [r"(?<=a)b|.", r"\b\w+", r"(?m)^ +|\w+"]:
        assert cutter_of(as_tokenizer(hfbound.load(write_ranks(tmp_path), pattern=pattern))) is None


@pytest.mark.parametrize(("pattern", "text"), [("gpt4o", "a"), (r"\b\w+", "ab ")])
def test_text_without_cuts_is_encoded_whole_up_to_a_limit(pattern, text, tmp_path, monkeypatch):
    tokenizer = hfbound.load(write_ranks(tmp_path, ["aa", "ab"]), pattern=pattern)
    for name, size in [("JOB", 2000), ("SEARCH", 250), ("WARN_UNCUT", 5000), ("MAX_UNCUT", 40_000)]:
        monkeypatch.setattr(jobs, f"{name}_BYTES", size)
    with pytest.warns(HfboundWarning, match="on one core"):
        write(iter([text * 9001]), tokenizer, tmp_path / "out")
        with pytest.raises(HfboundError, match=r"document 1, from byte 0: .* the limit"):
            write(iter([text * 50_000]), tokenizer, tmp_path / "other")
    [ids] = TokenDataset(tmp_path / "out", 1).documents()
    assert ids.tolist() == tokenizer.encode_ordinary(text * 9001)


def test_joins_against_random_patterns():
    rng = random.Random(0)

    def pattern(depth):
        if not depth:
            return rng.choice(["a", "b", "c", "[ab]", "[^a]", "d"])
        a, b = pattern(depth - 1), pattern(rng.randrange(depth))
        forms = "AB (?:A|B) (?:A)+ (?:A)?B (?:A){1,2} A(?=B) A(?!B) (?!B)A (?>A)B A$ (?:A)*?B"
        forms += r" A\Z (?m:A$)"
        return rng.choice(forms.split()).translate({ord("A"): a, ord("B"): b})

    tried = 0
    for _ in range(400):
        joins, text = Joins.of(source := pattern(3), "regex"), "".join(rng.choices("abcd\n", k=30))
        finditer = regex.compile(source).finditer
        whole = [match.span() for match in finditer(text)]
        for at in range(1, len(text)):
            if not joins.has(text[at - 1], text[at]):
                right = [(m.start() + at, m.end() + at) for m in finditer(text[at:])]
                assert [m.span() for m in finditer(text[:at])] + right == whole, (source, text, at)
                tried += 1
    assert tried > 5000


def test_tokens_across_a_place():
    rng = random.Random(0)
    for _ in range(300):
        vocab = [bytes(rng.choices(b"abc", k=rng.randint(1, 5))) for _ in range(6)]
        text = bytes(rng.choices(b"abc", k=12))
        expected = any(text.startswith(t, i) and i + len(t) > 6 for t in vocab for i in range(6))
        assert Tokens(vocab).lie_across(text[:6], text[6:]) == expected


def test_stable_characters_never_compose():
    seconds = {chr(code) for code in range(0x1161, 0x11C3)}
    for code in range(0x110000):
        if re.fullmatch(r"\w+ \w+", parts := unicodedata.decomposition(chr(code))):
            seconds.add(chr(int(parts.split()[1], 16)))
    assert len(seconds) > 100 and not any(map(is_stable, seconds))
    assert all(map(is_stable, "a中，é한"))
