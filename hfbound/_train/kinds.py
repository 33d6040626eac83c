"""What the options mean to each compiled trainer, and the tokenizer that its model makes."""

import json
import re
from dataclasses import asdict, replace
from math import inf
from pathlib import Path
from typing import Any

from hfbound._native import Splitter as CompiledSplitter
from hfbound._native import Trainer
from hfbound._tokenizer import Tokenizer, load, pattern_fault
from hfbound._train import compiled, reading
from hfbound._train.compiled import Fields
from hfbound._train.mix import Mix
from hfbound._train.options import FLAT, Options, plan_sizes, warn_if_smaller
from hfbound._train.outputs import Outputs, is_own_format
from hfbound.conversion.base import patterns
from hfbound.conversion.base.alphabet import byte_decode
from hfbound.conversion.base.errors import OptionError
from hfbound.conversion.description import Boundless, Description, Merges, Phrases, Splitter, Steps
from hfbound.conversion.description.phrases import RESERVED
from hfbound.conversion.description.splitter import saved_splitter
from hfbound.conversion.description.superbpe import ASCII_SPLIT, COLON_SPACE, MAX_WORDS, PAPER_SPLIT
from hfbound.conversion.formats.greedyphrase import describe as describe_phrases

WHOLE_TEXT = r"[\s\S]+"
"""What `pattern="none"` stands for, since the file format needs a pattern."""

_SCRIPT_AWARE = Splitter(
    patterns.GPT4O_REGEX,
    patterns.SCRIPT_SPECIFIC_GPT4O_REGEX,
    sorted(patterns.DEFAULT_SCRIPT_SPECIFIC_SCRIPTS),
)


def flat(mix: Mix, options: Options, outputs: Outputs, steps: Steps | None = None) -> Description:
    """SuperBPE as Liu et al. (2025) published it, which is a plain BPE file."""
    planned, split = plan_sizes(options, least=256), _word_splitter(options).options()
    steps = steps or (ASCII_SPLIT if options.ascii_digits else PAPER_SPLIT)
    digits = options.digits
    if steps in (PAPER_SPLIT, ASCII_SPLIT) and options.limits.break_at != "none":
        digits = digits or 3
    # The second pass knows no pattern, and would join again the digits that it parts.
    if (by_pattern := CompiledSplitter(**split).word_ends(b"111")[0]) < 3:
        digits = min(by_pattern, digits or 3)
    max_words = MAX_WORDS if options.max_words is None else options.max_words or None
    forbidden = [] if options.allow_colon_space else [COLON_SPACE]
    # Time and memory grow with the sample, but past 8 KiB a token the vocabulary gains little.
    sample_bytes = min(max(1 << 28, planned.learnt << 13), 1 << 30)
    trainer = compiled.start(
        mix,
        options,
        replace(options.limits, digits=digits, max_words=max_words, forbidden=forbidden),
        lambda settings: Trainer.flat(settings, json.dumps(saved_splitter(steps))),
        split=split,
        sample_bytes=options.sample_bytes or sample_bytes,
        **asdict(planned),
    )
    description = compiled.learn(trainer, mix, options, lambda f: Description(Merges(**f), steps))
    model = description.model
    warn_if_smaller(model.size, planned.learnt)
    for size in options.checkpoints or ():
        if size <= model.size:  # Each merge makes one token, so a smaller model is a prefix.
            start = Merges(model.vocab[:size], model.as_merges()[: size - 256])
            outputs.checkpoint(Description(start, steps))
    return description


def greedyphrase(mix: Mix, options: Options, outputs: Outputs) -> Description:
    special = [token for token in options.special if token not in RESERVED.values()]
    if special and is_own_format(options.out):
        raise OptionError(f"{options.out}: the format cannot hold {special[0]!r}; write a folder")
    least = len(RESERVED) + 256
    size = plan_sizes(options, least, default=65_536, own=RESERVED.values()).vocab_size
    slots = min(3000, (size - least) // 20) if options.bpe_slots is None else options.bpe_slots
    if slots > size - least:
        raise OptionError(f"bpe_slots can be at most {size - least:,} with this vocab_size")

    trainer = compiled.start(
        mix,
        options,
        options.limits,
        vocab_size=size,
        special_tokens=[*RESERVED.values(), *special, *options.token],
        bpe_slots=slots,
        **options.given("compound_passes", "template_budget"),
    )
    description = compiled.learn(
        trainer, mix, options, lambda f: describe_phrases(Phrases(**f).with_reserved_as_text())
    )
    warn_if_smaller(description.model.size, size)
    return description


def boundless(mix: Mix, options: Options, outputs: Outputs) -> Description:
    """The kinds `word`, `boundless` and `superbpe`, as BoundlessBPE's authors define them."""
    counts, word_model, inherited = None, None, None
    if options.merge_pattern is not None:
        options = replace(options, merge_pattern=(pattern := _resolve(options.merge_pattern)))
        if fault := pattern_fault(pattern):  # A word model records it, but never runs it.
            raise OptionError(f"merge_pattern: {fault}")
    if options.word_model is not None:
        word_model, inherited, options = _follow(options.word_model, options)
        outputs.options = options  # They now have the special tokens of the word model.
    elif options.word_counts is not None:
        counts, inherited = reading.read_counts(options.word_counts)
    splitter = _word_splitter(options, inherited)
    all_bytes = splitter.pattern == WHOLE_TEXT
    if all_bytes and options.kind != "word":
        raise OptionError(
            f"{options.kind} joins words, so it needs a pattern; `none` is for the kind word"
        )
    planned = plan_sizes(options, least=256 if all_bytes else 243)

    settings: Fields = asdict(planned) | {"split": splitter.options(), "all_bytes": all_bytes}
    settings |= options.given("tau", "blowup", "merge_pattern", "checkpoints")
    settings |= options.given("greedy_split", "min_count", "max_ngram_len")
    trainer = compiled.start(mix, options, options.limits, **settings)
    if word_model:
        trainer.use_word_model(json.dumps(word_model.saved()))
    if counts is not None:
        trainer.use_word_counts(counts)

    def save_counts() -> None:
        if options.save_word_counts is not None:
            path, overwrite = Path(options.save_word_counts), bool(options.overwrite)
            reading.write_counts(path, trainer.word_counts(), splitter, overwrite)

    def describe(fields: Fields) -> Description:
        return Description(Boundless(**fields), splitter)

    description = compiled.learn(trainer, mix, options, describe, outputs.checkpoint, save_counts)
    warn_if_smaller(description.model.size, planned.learnt, _advice(description, splitter))
    return description


def _advice(description: Description, splitter: Splitter) -> str:
    """If each Chinese character is a word, the first pass ends early, however long the text."""
    vocab = description.model.vocab
    han = sum(bool(re.fullmatch("Ġ?[ä-é]..", token)) for token in vocab)
    if splitter.script_pattern and han > len(vocab) / 10:
        option = "--simple" if description.family == "word" else "--fill or --simple"
        return f" (each Chinese character is a word here, so merges run out: try {option})"
    return ""


def _follow(given: Any, options: Options) -> tuple[Boundless, Splitter | None, Options]:
    """The word model, its splitter, and the options with its settings and special tokens."""
    description = (given if isinstance(given, Tokenizer) else load(given)).description
    model = description.model
    if not (isinstance(model, Boundless) and model.family == "word" and "words" in model.record):
        raise OptionError(f"{given}: the word model must be a BoundlessBPE v2 model of kind word")
    if not all(model.record["words"]["counts"]):
        raise OptionError(f"{given}: it lacks the counts of its merges, as an exported folder may")
    if options.word_counts is not None:
        raise OptionError("word_counts are for the first pass, which word_model replaces")
    limits, longest = options.limits, options.max_token_bytes or inf
    for token in map(byte_decode, model.vocab):
        if len(token) > longest or not limits.allow(token):
            raise OptionError(f"{given}: its token {token!r:.60} is past the limits that you set")
    recorded = model.record["words"]["settings"]
    settings = {name: recorded[name] for name in ("tau", "blowup", "merge_pattern")}
    settings = {name: value for name, value in settings.items() if value is not None}
    for name, value in options.given(*settings).items():
        if value != settings[name]:
            raise OptionError(f"{given}: its {name} is {settings[name]!r}; leave the option out")
    # A larger size is what a first pass on too small a corpus was asked for.
    settings["vocab_size"] = options.vocab_size or model.size
    if settings["vocab_size"] < model.size:
        raise OptionError(f"{given}: its vocab_size is {model.size}; leave the option out")
    special = sorted(description.special_tokens, key=description.special_tokens.__getitem__)
    settings["special"] = list(dict.fromkeys([*special, *options.special]))
    assert isinstance(description.splitter, Splitter | None)
    return model, description.splitter, replace(options, **settings)


def _resolve(name_or_regex: object) -> str:
    if not isinstance(name_or_regex, str) or not name_or_regex:
        raise OptionError(f"a pattern is a name or a regular expression, not {name_or_regex!r}")
    return patterns.resolve(name_or_regex)


def _word_splitter(options: Options, inherited: Splitter | None = None) -> Splitter:
    """A pattern given alone applies to all scripts. Options may only repeat what is inherited."""
    by_script = options.given("script_pattern", "scripts")
    if options.simple and by_script:
        raise OptionError("simple splitting has no script_pattern and no scripts")
    is_simple = options.simple
    if is_simple is None:
        is_simple = not inherited and bool(options.trainer in ("word", FLAT) or options.pattern)
    splitter = replace(inherited or _SCRIPT_AWARE)
    if isinstance(options.pattern, str) and options.pattern.lower() == "none":
        if by_script:
            raise OptionError("the pattern `none` has no script_pattern and no scripts")
        splitter.pattern, is_simple = WHOLE_TEXT, True
    elif options.pattern is not None:
        splitter.pattern = _resolve(options.pattern)
    if is_simple and not by_script:
        splitter.script_pattern = splitter.scripts = None
    if options.script_pattern is not None:
        splitter.script_pattern = _resolve(options.script_pattern)
    if options.scripts is not None:
        splitter.scripts = list(options.scripts)
    if inherited and splitter != inherited:
        source = "word counts" if options.word_model is None else "word model"
        raise OptionError(f"the options split text differently from the {source}; leave them out")
    return splitter
