"""Extending tiny random models."""

import json
import math
import runpy
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from bases import contents, documents, stock, write_base
from support import ROOT

import hfbound
from hfbound._extend import hold_out
from hfbound.errors import OptionError, UnsupportedError

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
fit = pytest.importorskip("hfbound._extend.fit")
load_file = pytest.importorskip("safetensors.torch").load_file
pytestmark = pytest.mark.heavy

SMALL = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
LLAMA_LIKE = SMALL | {"intermediate_size": 48, "num_key_value_heads": 2}
NEW_TOKENS = 40


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def write_model(folder, model_type, kind="gpt2", padding=0, dtype=None, auto=None, **settings):
    rows = stock(write_base(folder, kind)).get_vocab_size() + padding
    ids = {"bos_token_id": 1, "eos_token_id": 2, "pad_token_id": None}
    config = transformers.AutoConfig.for_model(model_type, vocab_size=rows, **ids | settings)
    torch.manual_seed(0)
    model = (auto or transformers.AutoModelForCausalLM).from_config(config)
    model.to(dtype).save_pretrained(folder)
    return folder


def load(folder):
    return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype="auto").eval()


def extend(base, out, **options):
    return hfbound.extend(base, documents(), out, NEW_TOKENS, **{"fit_steps": 3} | options)


@pytest.mark.parametrize(
    ("model_type", "options"),
    [
        ("gpt2", SMALL | {"n_positions": 48}),
        ("llama", LLAMA_LIKE | {"kind": "llama", "dtype": torch.bfloat16, "padding": 8}),
        ("qwen2", LLAMA_LIKE | {"kind": "qwen", "padding": 64, "tie_word_embeddings": True}),
        ("phi", LLAMA_LIKE | {"dtype": torch.float16}),
        ("granite", LLAMA_LIKE | {"logits_scaling": 4.0}),
        ("cohere", LLAMA_LIKE),
    ],
)
def test_the_result_is_the_base_with_more_rows(tmp_path, model_type, options):
    base, out = write_model(tmp_path / "base", model_type, **options), tmp_path / "out"
    files = contents(base)
    report = extend(base, out)
    old, new, tokenizer = load(base), load(out), transformers.AutoTokenizer.from_pretrained(out)

    assert contents(base) == files
    assert {path.suffix for path in out.glob("model*")} == {".safetensors"}
    assert {parameter.dtype for parameter in new.parameters()} == {old.dtype}
    rows = max(len(tokenizer), old.config.vocab_size)
    inputs, outputs = new.get_input_embeddings().weight, new.get_output_embeddings().weight
    assert new.config.vocab_size == len(inputs) == len(outputs) == rows
    assert new.config.tie_word_embeddings == old.config.tie_word_embeddings == (inputs is outputs)
    assert new.generation_config.eos_token_id == 2
    assert report.model.parameters_after == new.num_parameters()
    assert "a start for further training" in (out / "README.md").read_text()
    assert set(tokenizer(documents(1)[0]).input_ids) & set(report.parts)

    before, after = (load_file(folder / "model.safetensors") for folder in (base, out))
    assert before.keys() == after.keys()
    kept = [id_ for id_ in range(old.config.vocab_size) if id_ not in report.parts]
    for name, tensor in before.items():
        which = kept if len(tensor) == old.config.vocab_size else ...
        assert torch.equal(tensor[which], after[name][which]), name


@pytest.mark.parametrize(("rows", "grown"), [(384, 512), (448, 448 + 64), (320 + 128 * 2, 576)])
def test_padding_stays_and_a_named_spare_row_is_kept(tmp_path, rows, grown):
    base, out = tmp_path / "base", tmp_path / "out"
    size = stock(write_base(base)).get_vocab_size()
    write_model(base, "gpt2", padding=rows - size, pad_token_id=size + 5, **SMALL)
    report = hfbound.extend(base, documents(), out, 120, fit_steps=1)
    old, new = (load(folder).get_input_embeddings().weight for folder in (base, out))
    assert len(new) == grown
    assert size + 5 not in report.parts
    assert torch.equal(new[size + 5], old[size + 5])
    # An added row of padding has the mean logit, and so is never the likeliest token.
    assert grown == rows or torch.allclose(new[-1], old.mean(0))


def test_the_sampled_softmax_estimates_the_whole_one(monkeypatch):
    monkeypatch.setattr(fit, "_SAMPLED_TOKENS", 500)
    torch.manual_seed(0)
    head, new = torch.nn.Linear(8, 5000).requires_grad_(False), torch.tensor([7, 4999])
    loss = fit._Loss(SimpleNamespace(head=head, scale=1), 1e4 / torch.arange(1, 5001), new)
    states, targets, rows = torch.randn(1, 3, 8), torch.tensor([[7, 20, 4000]]), torch.randn(2, 8)
    monkeypatch.setattr(fit, "_looked_up", looked_up := Mock(wraps=fit._looked_up))
    estimates = torch.stack([loss(states, targets, rows) for _ in range(100)])
    samples, needed = [call.args[0] for call in looked_up.mock_calls], torch.cat([new, targets[0]])
    assert len(samples) == 100
    assert all(len(ids) < 600 and torch.isin(needed, ids).all() for ids in samples)
    head.weight[new] = rows
    whole = torch.nn.functional.cross_entropy(head(states[0]), targets[0], reduction="sum")
    assert estimates.std() > 0 and estimates.mean().item() == pytest.approx(whole.item(), abs=0.03)


def test_the_example_trains_it_further(tmp_path, monkeypatch):
    pytest.importorskip("accelerate")
    monkeypatch.setattr(pytest.importorskip("datasets").config, "HF_DATASETS_CACHE", tmp_path / "c")
    out, corpus, trained = tmp_path / "out", tmp_path / "corpus.jsonl", tmp_path / "trained"
    extend(write_model(tmp_path / "base", "gpt2", **SMALL | {"num_hidden_layers": 3}), out)
    corpus.write_text("".join(json.dumps({"text": text}) + "\n" for text in documents()))
    monkeypatch.setattr("sys.argv", ["", *map(str, (out, corpus, trained)), "--steps=2", "--cpu"])
    runpy.run_path(str(ROOT / "examples/train_extended.py"), run_name="__main__")

    before, after = (load(folder).state_dict() for folder in (out, trained))
    changed = {name.split(".c_")[0] for name in before if not before[name].equal(after[name])}
    assert {"transformer.wte.weight", "transformer.h.0.mlp", "transformer.h.2.mlp"} <= changed
    assert "transformer.h.1.mlp" not in changed
    assert contents(trained)["new_tokens.json"] == contents(out)["new_tokens.json"]
    text = documents(1)[0]
    assert hfbound.load(trained).encode(text).ids == stock(out).encode(text).ids


def test_the_report_gives_what_a_user_would_measure(tmp_path):
    base, out = write_model(tmp_path / "base", "gpt2", **SMALL), tmp_path / "out"
    report = extend(base, out)
    bits, size = {base: 0, out: 0}, 0
    for text in hold_out(documents())[1]:
        first = stock(out).encode(text).ids[0]
        size += len(text.encode()) - len(hfbound.load(out).decode_bytes([first]))
        for folder, context in (base, len(report.parts.get(first, [first]))), (out, 1):
            ids = torch.tensor(stock(folder).encode(text).ids)
            chances = load(folder)(ids[None]).logits[0, context - 1 : -1].log_softmax(-1)
            bits[folder] -= chances.gather(1, ids[context:, None]).sum().item() / math.log(2)
    assert report.model.measured_bytes == size
    assert report.model.bits_per_byte_before == pytest.approx(bits[base] / size, rel=1e-4)
    assert report.model.bits_per_byte_after == pytest.approx(bits[out] / size, rel=1e-4)


@pytest.mark.parametrize("tied", [True, False])
def test_fitting_trains_the_rows_of_both_matrices_and_predicts_better(tmp_path, tied):
    settings = LLAMA_LIKE | {"initializer_range": 0.2, "tie_word_embeddings": tied}
    base = write_model(tmp_path / "base", "llama", **settings)
    with torch.no_grad():  # A caller's setting must not get in the way.
        guessed, fitted = (extend(base, tmp_path / str(n), fit_steps=n) for n in (0, 20))
    assert fitted.model.bits_per_byte_after < 0.95 * guessed.model.bits_per_byte_after
    before, after = (load(tmp_path / name).get_input_embeddings().weight for name in ("0", "20"))
    assert not torch.equal(before, after)


def test_a_model_is_replaced_only_with_overwrite(tmp_path):
    base, out = write_model(tmp_path / "base", "gpt2", **SMALL), tmp_path / "out"
    extend(base, out, fit_steps=0)
    first = contents(out)
    with pytest.raises(OptionError, match="--overwrite"):
        extend(base, out)
    extend(base, out, overwrite=True)
    assert contents(out)["model.safetensors"] != first["model.safetensors"]


@pytest.mark.parametrize(
    ("model_type", "options", "cause"),
    [
        ("roberta", SMALL | {"auto": transformers.AutoModelForMaskedLM}, "a masked language"),
        ("t5", {"d_model": 8, "d_ff": 8, "auto": transformers.AutoModel}, "not a causal"),
        ("gpt2", SMALL | {"padding": -5}, "it has rows for"),
        ("gemma", LLAMA_LIKE | {"head_dim": 16}, "does more than look rows up"),
        ("llama", LLAMA_LIKE | {"auto": transformers.AutoModel}, "its weights lack lm_head"),
        (None, {}, "no config.json"),
    ],
)
def test_what_cannot_be_extended_is_refused_before_any_reading(
    tmp_path, model_type, options, cause
):
    base = tmp_path / "base"
    write_model(base, model_type, **options) if model_type else write_base(base)

    def unread():
        yield "The first item tells what kind of corpus this is."
        pytest.fail("the corpus was read")

    with pytest.raises(UnsupportedError, match=f"{cause}.*--tokenizer-only"):
        hfbound.extend(base, unread(), tmp_path / "out")
    assert list(tmp_path.iterdir()) == [base]


def test_the_untidy_configs_of_real_checkpoints_are_taken(tmp_path):
    base, out = write_model(tmp_path / "base", "gpt2", **SMALL), tmp_path / "out"
    config = json.loads((base / "config.json").read_text())
    untidy = {"tokenizer_class": "GPT2Tokenizer", "max_length": 50}
    (base / "config.json").write_text(json.dumps(config | untidy))
    (base / "generation_config.json").write_text('{"temperature": 0.5, "do_sample": false}')
    extend(base, out)
    assert "GPT2Tokenizer" not in (out / "config.json").read_text()
    assert load(out).generation_config.temperature == 0.5


def test_a_corpus_with_fewer_states_than_dimensions_gives_sound_rows(tmp_path):
    base = write_model(tmp_path / "base", "gpt2", **SMALL)
    report = hfbound.extend(base, [" of the, and then"] * 40, tmp_path / "out", 1, fit_steps=5)
    assert report.model.bits_per_byte_after < 1.1 * report.model.bits_per_byte_before


def test_a_bad_device_is_named(tmp_path):
    with pytest.raises(OptionError, match="the device 'abacus' cannot be used"):
        extend(write_model(tmp_path / "base", "gpt2", **SMALL), tmp_path / "out", device="abacus")
