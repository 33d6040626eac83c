"""`Tokenizer.train`, `train_from_iterator`, and transformers' `train_new_from_iterator`."""

import pytest
from prose import CYRILLIC, prose
from tiny import FAMILIES
from tokenizers import AddedToken, normalizers, processors, trainers

import hfbound
from hfbound import HfboundError, HfboundWarning
from hfbound._train.retrain import _options_like
from hfbound.conversion.description import Description, Merges

OLD, NEW = prose(60), prose(120, syllables=CYRILLIC)


def batches(texts):
    return (texts[i : i + 16] for i in range(0, len(texts), 16))


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("word", {"pattern": "none"}),
        ("boundless", {"tau": 0.8, "blowup": True, "merge_pattern": "improved_merge"}),
        ("superbpe", {"pattern": "gpt2", "supermerges": 33}),
        ("greedyphrase", {}),
        ("bufferpiece", {"model_type": "bpe"}),
    ],
)
def test_training_again_keeps_the_family_size_and_settings(kind, options):
    if kind == "bufferpiece":
        pytest.importorskip("sentencepiece")
    tokenizer = hfbound.train(OLD, kind, 450, special=["<a>", "<b>"], **options)
    tokenizer.train_from_iterator(batches(NEW), length=len(NEW))
    expected = hfbound.train(NEW, kind, 450, special=["<a>", "<b>"], **options)
    assert tokenizer.to_str() == expected.to_str()


def test_train_takes_files_and_options(tmp_path):
    (tmp_path / "a.txt").write_bytes("".join(NEW).encode())
    tokenizer = hfbound.train(OLD, "boundless", 300, tau=0.8)
    tokenizer.train([str(tmp_path / "a.txt")], vocab_size=400, kind="word", pattern="gpt2")
    expected = hfbound.train(tmp_path / "a.txt", "word", 400, tau=0.8, pattern="gpt2")
    assert tokenizer.to_str() == expected.to_str()


def test_a_trainer_of_the_library_gives_the_size_and_special_tokens():
    tokenizer = hfbound.train(OLD, "boundless", 300)
    special = [AddedToken("<mask>", lstrip=True)]
    tokenizer.train_from_iterator(NEW, trainers.BpeTrainer(vocab_size=400, special_tokens=special))
    assert tokenizer.get_vocab_size() == 400
    assert tokenizer.encode(" <mask>").ids == [399]
    before = tokenizer.to_str()
    with pytest.raises(HfboundError, match="min_frequency"):
        tokenizer.train_from_iterator(OLD, trainers.BpeTrainer(min_frequency=2))
    assert tokenizer.to_str() == before


def test_the_rest_of_the_pipeline_stays_and_gets_the_new_ids():
    tokenizer = hfbound.train(OLD, "word", 300, special=["[S]", "[P]"])
    tokenizer.add_tokens(["extra"])
    tokenizer.normalizer = normalizers.Lowercase()
    template = processors.TemplateProcessing(single="[S] $A", special_tokens=[("[S]", 300)])
    tokenizer.post_processor = processors.Sequence([template])
    tokenizer.enable_padding(pad_id=301, pad_token="[P]", length=3)
    tokenizer.train_from_iterator([f"[S]{text.upper()}" for text in NEW], vocab_size=400)
    assert tokenizer.encode("EXTRA").ids == [400, 402, 401]
    expected = hfbound.train(NEW, "word", 400)
    assert tokenizer.encode_ordinary(NEW[0].upper()) == expected.encode_ordinary(NEW[0])


@pytest.mark.parametrize("family", FAMILIES)
def test_transformers_trains_a_new_tokenizer_of_every_family(family, tmp_path):
    path, options = FAMILIES[family](tmp_path)
    old = hfbound.load(path, **options).to_transformers()
    before = old.backend_tokenizer.to_str()
    new = old.train_new_from_iterator(batches(NEW), 500)
    assert old.backend_tokenizer.to_str() == before
    assert (type(new), len(new)) == (type(old), 500)
    assert new.special_tokens_map == old.special_tokens_map
    ids = new(NEW[0] + new.eos_token)["input_ids"]
    assert ids[-1] == new.eos_token_id
    assert len(ids) < len(NEW[0]) / 2
    new.save_pretrained(tmp_path / "new")
    assert type(new).from_pretrained(tmp_path / "new")(NEW[0] + new.eos_token)["input_ids"] == ids


def test_transformers_renames_and_adds_special_tokens():
    backend = hfbound.train(OLD, "superbpe", 343, supermerges=100, special=["<|endoftext|>", "<x>"])
    backend.post_processor = processors.TemplateProcessing(
        single="$A <|endoftext|>", special_tokens=[("<|endoftext|>", 443)]
    )
    old = backend.to_transformers()
    old.chat_template = "{{ messages }}"
    renamed = {"<|endoftext|>": "<end>", "<x>": "<y>"}
    new = old.train_new_from_iterator(NEW, 646, None, ["<new>"], renamed, show_progress=False)
    assert (len(new), new.eos_token, new.chat_template) == (646, "<end>", old.chat_template)
    assert sorted(new.all_special_tokens) == ["<end>", "<new>", "<y>"]
    assert new("<y><new>")["input_ids"] == [644, 645, 643]
    assert sum(new.backend_tokenizer.description.model.record["is_super"]) == 200


def test_transformers_keeps_every_byte_however_small_the_size():
    old = hfbound.train(OLD, "boundless", 300).to_transformers()
    with pytest.warns(HfboundWarning, match="larger than asked"):
        assert len(old.train_new_from_iterator(NEW, 100)) == 243


def test_a_flat_model_keeps_its_size_even_if_it_lacks_bytes():
    pairs = [[left, right] for left in "abcdefghijklmnopqrst" for right in "abcdefghijklmnopqrst"]
    vocab = [*"abcdefghijklmnopqrst", *map("".join, pairs)]
    assert _options_like(Description(Merges(vocab, pairs)))["vocab_size"] == 420
