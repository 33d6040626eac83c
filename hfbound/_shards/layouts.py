"""The bytes of a shard in each format. Its ids are always one little-endian array in one file."""

import json
import struct
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from hfbound._shards.manifest import durably

DTYPES: dict[str, np.dtype[Any]] = {"u16": np.dtype("<u2"), "u32": np.dtype("<u4")}
OFFSET = np.dtype("<i8")


class Layout(ABC):
    """`offsets` are the bounds of the documents in a shard, from 0 to its number of tokens."""

    suffix = ".bin"
    header_bytes = 0

    def __init__(self, dtype: str) -> None:
        self.name, self.dtype = dtype, DTYPES[dtype]

    @abstractmethod
    def finish(self, file: BinaryIO, path: Path, offsets: NDArray[np.int64]) -> None:
        """Write the rest, when `file` has the ids after room for a header. It will be `path`."""

    @abstractmethod
    def read_offsets(self, path: Path, tokens: int, count: int) -> NDArray[np.int64]: ...

    def size(self, tokens: int, offsets: int) -> int:
        """Of the file with the ids."""
        return self.header_bytes + tokens * self.dtype.itemsize


class Bin(Layout):
    def finish(self, file: BinaryIO, path: Path, offsets: NDArray[np.int64]) -> None:
        with durably(path.with_suffix(".offsets")) as other:
            other.write(offsets.data)

    def read_offsets(self, path: Path, tokens: int, count: int) -> NDArray[np.int64]:
        return np.fromfile(path.with_suffix(".offsets"), OFFSET)


class Megatron(Layout):
    """An `IndexedDataset` of Megatron-LM, with one sequence a document. It takes u32 as int32."""

    _HEADER = struct.Struct("<9sQBQQ")

    def finish(self, file: BinaryIO, path: Path, offsets: NDArray[np.int64]) -> None:
        code, count = {"u16": 8, "u32": 4}[self.name], len(offsets) - 1
        with durably(path.with_suffix(".idx")) as index:
            index.write(self._HEADER.pack(b"MMIDIDX\0\0", 1, code, count, count + 1))
            index.write(np.diff(offsets).astype("<i4").data)
            index.write((offsets[:-1] * self.dtype.itemsize).astype(OFFSET).data)
            index.write(np.arange(count + 1, dtype=OFFSET).data)

    def read_offsets(self, path: Path, tokens: int, count: int) -> NDArray[np.int64]:
        lengths = np.fromfile(path.with_suffix(".idx"), "<i4", count - 1, offset=self._HEADER.size)
        return np.concatenate([[0], lengths.cumsum()]).astype(OFFSET)


class Safetensors(Layout):
    """The library cannot stream, so the header is made here, at a fixed size."""

    suffix = ".safetensors"
    header_bytes = 512

    def finish(self, file: BinaryIO, path: Path, offsets: NDArray[np.int64]) -> None:
        tokens = int(offsets[-1])
        # The format allows no holes, and PyTorch can map only aligned tensors.
        padding = np.zeros(self._padding(tokens), np.uint8)
        tensors = [
            ("ids", self.name.upper(), tokens, tokens * self.dtype.itemsize),
            ("padding", "U8", len(padding), len(padding)),
            ("offsets", "I64", len(offsets), offsets.nbytes),
        ]
        header, end = {}, 0
        for name, dtype, length, size in tensors:
            header[name] = {"dtype": dtype, "shape": [length], "data_offsets": [end, end + size]}
            end += size
        file.write(padding.tobytes() + offsets.tobytes())
        file.seek(0)
        room = self.header_bytes - 8
        file.write(struct.pack("<Q", room) + json.dumps(header).encode().ljust(room))

    def read_offsets(self, path: Path, tokens: int, count: int) -> NDArray[np.int64]:
        return np.fromfile(path, OFFSET, offset=self.size(tokens, 0))

    def size(self, tokens: int, offsets: int) -> int:
        return super().size(tokens, 0) + self._padding(tokens) + offsets * OFFSET.itemsize

    def _padding(self, tokens: int) -> int:
        return -tokens * self.dtype.itemsize % OFFSET.itemsize


LAYOUTS: dict[str, type[Layout]] = {"safetensors": Safetensors, "bin": Bin, "megatron": Megatron}
