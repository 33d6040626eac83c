"""The ids of files, and their number, in memory that does not grow with a file."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from hfbound._corpus import Corpus, about
from hfbound._corpus.files import MAX_TEXT_BYTES, File
from hfbound._corpus.inputs import Run
from hfbound._corpus.sources import Walker
from hfbound._corpus.streams import Blocks, peek
from hfbound._native import cores
from hfbound._protocol import AnyTokenizer
from hfbound.conversion.base.errors import LimitError, OptionError
from hfbound.conversion.base.files import StrPath
from hfbound.conversion.base.options import thread_count

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hfbound._shards.jobs import Parts

WHOLE_BYTES = 4 << 20
"""A shorter text is encoded in one call, which spares importing numpy and finding split points."""
_GROUP = 32  # Files that a thread takes at once.


class Count(NamedTuple):
    """What one file holds."""

    path: str
    tokens: int
    bytes: int


class Counter:
    """With `special`, special tokens in the text get their ids. `raw` is as for `File.text`.

    A file is one text, unless it is counted `by_documents`.
    """

    def __init__(
        self,
        tokenizer: AnyTokenizer,
        special: bool,
        raw: bool,
        by_documents: bool = False,
        threads: int | None = None,
    ) -> None:
        self._tokenizer, self._special, self._raw = tokenizer, special, raw
        self._by_documents, self._threads = by_documents, thread_count(threads) or cores()
        self._whole = WHOLE_BYTES if tokenizer.core else WHOLE_BYTES // 4

    def ids(self, file: File) -> Iterator[list[int]]:
        """Those of a file as one text, a part at a time."""
        run = self._whole_text(file, in_place="ids")
        if not isinstance(run, list):
            return (ids.tolist() for ids in self._long(run, file, self._threads))
        with about(file.name):
            return iter([self._tokenizer.ids(run[0], self._special)])

    def counts(self, corpus: Corpus) -> list[Count]:
        """For each file that is not left out."""
        files = [each for each in corpus.inputs if isinstance(each, File)]
        threads = max(1, min(self._threads, len(files)))

        def count(file: File) -> Count | None:
            return self._count(file, self._threads // threads)

        if len(files) < 2:
            return list(filter(None, map(count, files)))
        from multiprocessing.pool import ThreadPool  # Its threads do not hold up Ctrl-C.

        from hfbound.conversion.base.display import progress

        group, counts = max(1, min(_GROUP, len(files) // (8 * threads))), []
        with ThreadPool(threads) as pool, progress("counting", len(files), " files") as bar:
            for each in pool.imap(count, files, group):
                counts.append(each)
                bar.update()
        return list(filter(None, counts))

    def _count(self, file: File, threads: int) -> Count | None:
        tokens = size = 0

        def measured(blocks: Blocks) -> Blocks:
            nonlocal size
            for block in blocks:
                size += len(block)
                yield block

        # Parquet and Arrow hold no text but that of their documents.
        by_documents = self._by_documents or (file.is_columnar and not self._raw)
        for run in file.runs(self._whole) if by_documents else [self._whole_text(file)]:
            if isinstance(run, list):
                with about(file.name):
                    tokens += sum(self._tokenizer.count(text, self._special) for text in run)
                size += sum(map(len, run))
            else:
                tokens += sum(map(len, self._long(measured(run), file, threads)))
        path = file.name if file.path else "-"
        return None if file.is_left_out else Count(path, tokens, size)

    def _whole_text(self, file: File, in_place: str = "") -> Run:
        head, blocks = peek(file.text(self._raw, in_place), self._whole + 1)
        return blocks if len(head) > self._whole else [head]

    def _long(self, blocks: Blocks, file: File, threads: int) -> Iterator["NDArray[Any]"]:
        from hfbound._shards import encoding, jobs
        from hfbound._shards.manifest import Place

        # With no split points, the text has to be in memory whole.
        limit = 0 if self._parts.cutter else MAX_TEXT_BYTES
        if limit and (file.size or 0) > limit and not self._by_documents:
            cause = "this tokenizer has no known safe split point"
            raise LimitError(f"{file.name}: {cause}, so the limit is {limit >> 20:,} MiB")
        with jobs.Threads(threads) as pool:
            parts = self._parts.of(blocks, file.name, Place(), limit)
            for encoded in encoding.encode(parts, self._tokenizer, self._special, pool):
                yield encoded.ids

    @cached_property
    def _parts(self) -> "Parts":
        from hfbound._shards.jobs import Parts

        return Parts(self._tokenizer, self._special)


def count(
    paths: Iterable[StrPath],
    tokenizer: AnyTokenizer,
    *,
    match_special: bool = False,
    raw: bool = False,
    ignore: bool = True,
    threads: int | None = None,
    **reading: Any,
) -> tuple[list[Count], Corpus]:
    """See `shards.count`. It also gives the corpus, which can tell what it left out."""
    reading = {name: value for name, value in reading.items() if value is not None}
    by_documents = not reading.keys().isdisjoint(["text_field", "input_format", "separator"])
    if raw and by_documents:
        raise OptionError("--raw takes each file's bytes as one text, and has no records")
    if by_documents and not match_special:
        reading["eos"] = tokenizer.ends_of_text()
    walker = Walker(as_git=True, use_ignores=ignore)
    corpus = Corpus(list(dict.fromkeys(paths)), walker=walker, **reading)
    return Counter(tokenizer, match_special, raw, by_documents, threads).counts(corpus), corpus
