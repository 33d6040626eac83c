"""Dealing ids out to shards. Where a shard ends depends on the ids alone, never on the jobs."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from hfbound._corpus import Corpus
from hfbound._corpus.files import File
from hfbound._native import cores
from hfbound._protocol import AnyTokenizer
from hfbound._shards.encoding import Documents, Encoded, encode
from hfbound._shards.folder import Folder
from hfbound._shards.jobs import Parts, Threads, jobs_of
from hfbound._shards.layouts import LAYOUTS, OFFSET, Layout
from hfbound._shards.manifest import (
    Checkpoint,
    Digest,
    InputEntry,
    Manifest,
    Settings,
    ShardEntry,
    durably,
)
from hfbound._shards.reader import Shard
from hfbound.conversion.base.display import progress
from hfbound.conversion.base.errors import FormatError, OptionError
from hfbound.conversion.base.options import thread_count

MAX_SHARD_DOCUMENTS = 1 << 22
"""A shard's offsets stay in memory until it ends."""
_FLUSH_BYTES = 16 << 20


def write(
    corpus: Corpus,
    tokenizer: AnyTokenizer,
    out: Path,
    settings: Settings,
    threads: int | None = None,
    overwrite: bool = False,
    rank: int | None = None,
) -> Manifest:
    """Encode what `out` still lacks."""
    threads = thread_count(threads) or cores()
    folder = Folder(out, tokenizer, rank)
    folder.keep_apart(corpus)
    # An iterable's size is only an estimate.
    inputs = [InputEntry(i.name, i.size if isinstance(i, File) else None) for i in corpus.inputs]
    with folder.locked():
        manifest = folder.prepare(Manifest(tokenizer.name, settings, inputs), corpus, overwrite)
        if not manifest.checkpoint and rank is None:
            return manifest
        start, special = manifest.checkpoint or Checkpoint(), settings.match_special
        done = sum(entry.bytes or 0 for entry in manifest.inputs[: start.place.input])
        documents = Documents(tokenizer, settings)
        with (
            Threads(threads, spare=20) as pool,
            progress("encoding", corpus.size) as bar,
        ):

            def tick() -> None:
                bar.update(done + corpus.bytes_read - bar.n)

            parts = Parts(documents.tokenizer, special)
            jobs = jobs_of(corpus, parts, pool, start.place, manifest.inputs)
            encoded = encode(jobs, documents.tokenizer, special, pool, documents.finish)
            if not manifest.checkpoint:
                _check_same(encoded, manifest, folder)
                return manifest
            slices = _none_empty(_slices(encoded, start, settings.shard_tokens))
            layout = LAYOUTS[settings.format](settings.dtype)
            for first in slices:
                if not len(first.ids):
                    manifest.empty_documents = len(first.ends)
                    continue
                path = out / (folder.shard_name(len(manifest.shards)) + layout.suffix)
                entry, checkpoint = _write_shard(path, layout, chain([first], slices), tick)
                manifest.shards.append(entry)
                if checkpoint:
                    manifest.checkpoint = checkpoint
                    manifest.save(folder.unfinished)
        if not manifest.totals()["documents"] and (left_out := corpus.summary()):
            raise FormatError(f"{corpus.name}: there are no documents ({left_out})")
        manifest.checkpoint = None
        manifest.save(folder.manifest)
        folder.unfinished.unlink()
    return manifest


def _check_same(encoded: Iterable[Encoded], manifest: Manifest, folder: Folder) -> None:
    """A finished task is run again. Its documents are a stream, so only their ids can tell."""
    old, new = Digest(), Digest()
    for entry in manifest.shards:
        old.update(Shard(folder.path, entry, manifest.settings).ids().data)
    for batch in encoded:
        new.update(batch.ids.data)
    if old.hex() != new.hex():
        cause = "this task has finished, with other documents"
        raise OptionError(f"{folder.manifest}: {cause}; use another folder, or overwrite=True")


@dataclass
class _Slice:
    ids: NDArray[Any]
    ends: NDArray[np.int64]
    checkpoint: Checkpoint | None
    """If the shard ends with this slice, where the next one starts."""


def _slices(batches: Iterable[Encoded], start: Checkpoint, target: int) -> Iterator[_Slice]:
    """A shard ends with the document that brings it to `target` tokens, or at twice that."""
    written_tokens, written_ends = start.tokens, start.documents
    tokens = documents = 0
    for batch in batches:
        at, first = min(written_tokens, len(batch.ids)), min(written_ends, len(batch.ends))
        written_tokens, written_ends = written_tokens - at, written_ends - first
        while at < len(batch.ids) or first < len(batch.ends):
            ends, limit = batch.ends[first:], at + 2 * target - tokens
            last = int(ends.searchsorted(limit - target))
            last = min(last, MAX_SHARD_DOCUMENTS - documents - 1)
            if last < len(ends) and ends[last] <= limit:
                end, count, is_full = int(ends[last]), last + 1, True
            else:
                end, count, is_full = min(limit, len(batch.ids)), last, limit < len(batch.ids)
            checkpoint = Checkpoint(batch.start, end, first + count) if is_full else None
            yield _Slice(batch.ids[at:end], ends[:count] - at, checkpoint)
            tokens, documents = (0, 0) if is_full else (tokens + end - at, documents + count)
            at, first = end, first + count


def _none_empty(slices: Iterable[_Slice]) -> Iterator[_Slice]:
    """Each slice that has no ids is joined to a neighbour, if there is one.

    Megatron and nanoGPT cannot map an empty file, so empty documents must not make a shard alone.
    """
    held: _Slice | None = None
    # The ends of empty documents that come after a full shard, or before any id.
    waiting: list[NDArray[np.int64]] = []
    for piece in slices:
        if len(piece.ids):
            if held:
                yield held
            ends = np.concatenate([*waiting, piece.ends]) if waiting else piece.ends
            held, waiting = _Slice(piece.ids, ends, piece.checkpoint), []
        elif held and not held.checkpoint:
            held = _followed_by(held, [piece.ends], piece.checkpoint)
        else:
            waiting.append(piece.ends)
    if waiting:
        yield _followed_by(held or _Slice(np.empty(0), np.empty(0, OFFSET), None), waiting, None)
    elif held:
        yield held


def _followed_by(
    piece: _Slice, ends: list[NDArray[np.int64]], checkpoint: Checkpoint | None
) -> _Slice:
    shifted = [each + len(piece.ids) for each in ends]
    return _Slice(piece.ids, np.concatenate([piece.ends, *shifted]), checkpoint)


def _write_shard(
    path: Path, layout: Layout, slices: Iterator[_Slice], tick: Callable[[], object]
) -> tuple[ShardEntry, Checkpoint | None]:
    digest, bounds, tokens, flushed = Digest(), [np.zeros(1, OFFSET)], 0, 0
    with durably(path) as file:
        file.write(bytes(layout.header_bytes))
        for piece in slices:
            file.write(piece.ids.data)
            digest.update(piece.ids.data)
            bounds.append(piece.ends + tokens)
            tokens += len(piece.ids)
            if digest.size - flushed > _FLUSH_BYTES:
                _start_flush(file)
                flushed = digest.size
            tick()
            if piece.checkpoint:
                break
        offsets = np.concatenate(bounds)
        documents, continues = len(offsets) - 1, bool(offsets[-1] < tokens)
        offsets = np.append(offsets, np.full(int(continues), tokens)).astype(OFFSET)
        digest.update(offsets.data)
        layout.finish(file, path, offsets)
    return ShardEntry(path.stem, tokens, documents, continues, digest.hex()), piece.checkpoint


def _start_flush(file: BinaryIO) -> None:
    """On Linux this begins writing to disk, so that the threads do not wait for it at the end."""
    with suppress(AttributeError, OSError):
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
