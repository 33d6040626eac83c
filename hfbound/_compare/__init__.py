"""`hfbound.compare`: which tokenizer is the densest on a corpus, and is it safe for a model?"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hfbound._compare.checks import Passages, check
from hfbound._compare.report import Comparison
from hfbound._compare.tally import Candidate, Group
from hfbound._corpus import Corpus, Sources
from hfbound._protocol import AnyTokenizer
from hfbound._tokenizer import as_tokenizer
from hfbound.conversion.base.display import progress
from hfbound.conversion.base.errors import FormatError, LimitError, OptionError

_BATCH_BYTES = 4 << 20
_MAX_GROUPS = 10_000
_NO_GROUP = "(none)"


def compare(
    tokenizers: Sequence[Any] | Mapping[str, Any] | Any,
    corpus: Sources,
    by: str | None = None,
    **reading: Any,
) -> Comparison:
    """Count each tokenizer's tokens on a corpus, and check it for what would harm a model.

    `tokenizers` is one tokenizer, a list, or a dict by name. Each is an object of hfbound,
    tokenizers or transformers, or anything that `load` takes. The corpus is grouped by file, or by
    the field that `by` names. `reading` are the options of a corpus, such as `text_field`.

    >>> found = hfbound.compare(["word.model", "boundless.model"], ["It is one of the best"])
    >>> [row["tokenizer"] for row in found.rows]
    ['word.model', 'boundless.model']
    """
    loaded = _loaded(tokenizers)
    corpus = Corpus(corpus, eos=[end for each in loaded for end in each.ends_of_text()], **reading)
    candidates = list(map(Candidate, loaded))
    groups: dict[str, Group] = {}
    passages = Passages()
    with progress("comparing", corpus.size) as bar:
        for name, texts in _batches(corpus, by):
            if name not in groups and by is None:  # Files come one after another.
                for candidate in candidates:
                    candidate.end_groups()
            groups.setdefault(name, Group()).add(texts)
            passages.add(texts)
            for candidate in candidates:
                candidate.add(name, texts)
            bar.update(corpus.bytes_read - bar.n)
    if not groups:
        raise FormatError(f"{corpus.name}: there are no documents")
    if by and list(groups) == [_NO_GROUP]:
        raise OptionError(f"{corpus.name}: no document has the field {by!r}")
    if by:
        groups = dict(sorted(groups.items()))
    is_parallel = _is_parallel(list(groups.values()))
    with progress("checking", len(candidates), " tokenizers") as bar:
        for candidate in candidates:
            candidate.checks = check(candidate, passages, is_parallel)
            bar.update()
    return Comparison(corpus.name, by or "file", groups, candidates, is_parallel)


def _loaded(tokenizers: Any) -> list[AnyTokenizer]:
    if isinstance(tokenizers, Mapping):
        loaded = [as_tokenizer(each, name) for name, each in tokenizers.items()]
    else:
        listed = tokenizers if isinstance(tokenizers, list | tuple) else [tokenizers]
        loaded = list(map(as_tokenizer, listed))
    if not loaded:
        raise OptionError("there is no tokenizer to compare")
    for tokenizer in loaded:
        tokenizer.name = tokenizer.name or tokenizer.family
    return loaded


def _batches(corpus: Corpus, by: str | None) -> Iterator[tuple[str, list[str]]]:
    """Documents of one group at a time, with only a few MB held back."""
    if by is None:
        labelled = ((part.name, text) for part in corpus.parts() for text in part)
    else:
        labelled = (
            (_NO_GROUP if name is None else name, text) for name, text in corpus.labelled(by)
        )
    waiting: dict[str, list[str]] = {}
    size, seen = 0, set()
    for group, text in labelled:
        waiting.setdefault(group, []).append(text)
        seen.add(group)
        if by and len(seen) > _MAX_GROUPS:
            raise LimitError(f"the field {by!r} has over {_MAX_GROUPS:,} values")
        if (size := size + len(text) + 50) > _BATCH_BYTES:
            yield from waiting.items()
            waiting, size = {}, 0
    yield from waiting.items()


def _is_parallel(groups: list[Group]) -> bool:
    """Translations have equal numbers of documents, or of lines if each is one document."""
    rows = {(group.documents, group.lines if group.documents == 1 else 0) for group in groups}
    return len(groups) > 1 and len(rows) == 1
