"""`hfbound.extend`: adding tokens that span words to a pretrained tokenizer, and to its model."""

import random
import re
from dataclasses import replace
from filecmp import cmp
from importlib.util import find_spec
from pathlib import Path

from hfbound._corpus import Corpus, Sources
from hfbound._extend.report import Report, write_report
from hfbound._extend.tokenizer import Base, learn
from hfbound._tokenizer import load_any
from hfbound._train import reading
from hfbound._train.options import BREAKS, Options
from hfbound.conversion.base.display import counted
from hfbound.conversion.base.errors import OptionError, missing_extra
from hfbound.conversion.base.files import StrPath
from hfbound.conversion.base.options import one_of, whole_number
from hfbound.conversion.base.writing import (
    check_not_input,
    check_output,
    check_writable,
    filling,
    writing,
)
from hfbound.conversion.folder import config, layout
from hfbound.conversion.folder.writer import save_bpe

NEW_TOKENS, FIT_STEPS, MAX_BYTES = 2000, 200, 100_000_000

_HELD_OUT_ONE_IN, _MAX_HELD_OUT, _PASSAGE_CHARACTERS = 20, 500, 4000
_MODEL_FILES = (*layout.MODEL_CONFIGS, "model*.safetensors*", "pytorch_model*.bin*")


def extend(
    base: StrPath,
    corpus: Sources,
    out: StrPath,
    new_tokens: int = NEW_TOKENS,
    tokenizer_only: bool = False,
    *,
    break_at: str = "line",
    overwrite: bool = False,
    fit_steps: int = FIT_STEPS,
    device: str | None = None,
    max_bytes: int | str = MAX_BYTES,
    progress: bool = True,
    text_field: str = "text",
    separator: str | None = None,
    skip_bad: bool = False,
    encoding: str | None = None,
    input_format: str | None = None,
) -> Report:
    """Add tokens that span words to a pretrained model, and write the result to a new folder.

    `base` is a folder or hub id with a byte-level BPE tokenizer, and `corpus` and `break_at` are
    as for `train`. For any text, replacing each new id by its parts gives the base's ids. The
    model's new rows are fitted for `fit_steps` on `device`, a GPU by default if there is one.

    The report has the parts, the share of tokens saved, and the model's bits per byte before and
    after. The model is a start for further training.

    >>> texts = [f"Cat {n} sat on the mat." for n in range(40)]
    >>> report = hfbound.extend("flat.json", texts, "extended", 3, tokenizer_only=True)
    >>> len(report.parts), report.tokens_before - report.tokens_after
    (3, 12)
    """
    new_tokens = whole_number("new_tokens", new_tokens, 1, 1_000_000)
    fit_steps = whole_number("fit_steps", fit_steps)
    max_bytes = whole_number("max_bytes", max_bytes, 1)
    break_at = one_of("break_at", break_at, BREAKS)
    if not tokenizer_only and find_spec("torch") is None:
        raise missing_extra("torch", "torch").at("without --tokenizer-only")
    source, target = Base(base), Path(out).expanduser()
    settings, ends = source.tokenizer.config, source.tokenizer.ends_of_text()
    texts = Corpus(corpus, text_field, skip_bad, encoding, input_format, separator, ends)
    caps = Options(texts, max_bytes=max_bytes, progress=progress)
    # A stream has no size, so no run on one can be known for a repeat.
    recipe = texts.size and (
        f"{source.description.size:,} tokens extended by {new_tokens:,} with --break-at "
        f"{break_at}, on {min(texts.size, max_bytes):,} bytes"
    )
    old_files = _files_to_replace(target, source, texts)
    if not (overwrite or (tokenizer_only and _is_made_by(recipe, target))):
        for name in old_files:
            check_output(target / name)

    with filling(target) as folder:
        if not tokenizer_only:
            from hfbound._extend.fit import extend_model
            from hfbound._extend.model import LanguageModel

            model = LanguageModel(source, device)
        learned, held_out, unit = hold_out(list(reading.documents(caps)))
        extension = learn(source, learned, new_tokens, break_at, progress)
        save_bpe(extension.description, settings | {config.TRAINING: {"recipe": recipe}}, folder)
        extension.check(folder / layout.TOKENIZER_FILE, held_out)

        tokenizer = load_any(folder)
        ids = tokenizer.encode_arrays(held_out)[0].tolist()
        sizes = len(extension.expand(ids)), len(ids)
        report = Report(extension.parts, counted(len(held_out), unit), *sizes)
        if not tokenizer_only:
            figures = extend_model(
                model, extension, tokenizer, learned, held_out, fit_steps, progress
            )
            report = replace(report, model=figures)
            model.save(folder)
        write_report(folder, report, extension)
        _remove(target, old_files, folder, overwrite)
    return report


def _files_to_replace(out: Path, base: Base, corpus: Corpus) -> list[str]:
    """The tokenizer, model and card that `out` holds. None of them would fit the new ids."""
    place = Path(base.name).expanduser()
    if base.folder and out.resolve().is_relative_to(place.resolve()):
        raise OptionError(f"{out}: the base's folder is never changed, so write somewhere else")
    check_writable(out, is_folder=True)
    names = layout.files_in(out, (*_MODEL_FILES, *layout.TOKENIZER_FILES, layout.CARD_FILE))
    for name in names:
        check_not_input(out / name, [place, *corpus.paths])
    return names


def _is_made_by(recipe: object, out: Path) -> bool:
    """Whether `out` has a tokenizer and no model, which this run will probably make again."""
    if not recipe or layout.files_in(out, _MODEL_FILES):
        return False
    return bool(config.read_config(out).get(config.TRAINING, {}).get("recipe") == recipe)


def _remove(out: Path, names: list[str], new: Path, overwrite: bool) -> None:
    """Make way for the new files. Without `overwrite`, they must be the same as the old."""
    for name in names:
        if not (overwrite or ((new / name).exists() and cmp(new / name, out / name, False))):
            check_output(out / name)
    with writing(out):
        for name in names:
            (out / name).unlink()


def hold_out(documents: list[str]) -> tuple[list[str], list[str], str]:
    """Texts to learn from, a twentieth in random order to measure on, and what each text is.

    Copies of a held-out document are dropped. A few long documents are cut into passages first.
    """
    rng, distinct = random.Random(0), [text for text in dict.fromkeys(documents) if text]
    if len(distinct) >= _HELD_OUT_ONE_IN:
        held_out = rng.sample(distinct, _share_of(distinct))
        aside = {*held_out, ""}
        return [text for text in documents if text not in aside], held_out, "document"

    size = min(_PASSAGE_CHARACTERS, sum(map(len, documents)) // _HELD_OUT_ONE_IN + 1)
    # A passage goes on to the end of its last word, if that is near.
    passage = re.compile(rf".{{1,{size}}}\S{{0,{size}}}", re.DOTALL)
    passages = [found for text in documents for found in passage.findall(text)]
    if len(passages) < 2:
        raise OptionError("the corpus has too little text to learn from")
    rng.shuffle(passages)
    count = _share_of(passages)
    return passages[count:], passages[:count], "passage"


def _share_of(texts: list[str]) -> int:
    return min(max(len(texts) // _HELD_OUT_ONE_IN, 1), _MAX_HELD_OUT)
