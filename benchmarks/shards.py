"""From a corpus on disk to shards on disk, beside `encode_arrays` on the same texts in memory.

    python benchmarks/shards.py TOKENIZER FOLDER [--megabytes 1000] [--repeats 3]

The text files in FOLDER, such as Linux's source, are copied into one JSONL file and one text file
under TMPDIR. Each figure is the best wall time of fresh processes: loading the tokenizer is left
out, syncing to disk is not. MB are of text, and the ids must equal those of `encode_arrays`.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import time
import warnings
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import hfbound
from hfbound import shards
from hfbound._corpus import Corpus


def copy_corpus(folder: Path, megabytes: int, stem: Path) -> float:
    size = 0
    with (
        stem.with_suffix(".jsonl").open("wb") as lines,
        stem.with_suffix(".txt").open("wb") as plain,
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")
        for text in Corpus(folder, skip_bad=True):
            lines.write(json.dumps({"text": text}, ensure_ascii=False).encode() + b"\n")
            size += plain.write(text.encode())
            if size >= megabytes * 1e6:
                return size / 1e6
    sys.exit(f"{folder} has only {size / 1e6:.0f} MB of text")


def batches(path: Path) -> Iterator[list[str] | list[bytes]]:
    if path.suffix == ".txt":
        yield [path.read_bytes()]
        return
    texts = iter(Corpus(path))
    while batch := list(islice(texts, 2000)):
        yield batch


def measure(source: str, work: str, path: Path, threads: int) -> dict[str, Any]:
    tokenizer, seconds, checksum = hfbound.load(source), 0.0, 0
    if work == "memory":
        for batch in batches(path):
            start = time.perf_counter()
            ids, _ = tokenizer.encode_arrays(batch, threads)
            seconds += time.perf_counter() - start
            checksum = zlib.crc32(ids.data, checksum)
        return {"seconds": seconds, "checksum": checksum}
    out = path.with_name("shards")
    start, cpu = time.perf_counter(), time.process_time()
    shards.write(path, tokenizer, out, threads=threads, eos=0)
    result = {"seconds": time.perf_counter() - start, "cpu": time.process_time() - cpu}
    # Unlike `ru_maxrss`, this does not start at the parent's peak.
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    result |= {"peak": int(peak) * 1024, "disk": sum(p.stat().st_size for p in out.iterdir())}
    for ids in shards.TokenDataset(out, 1).documents():
        checksum = zlib.crc32(ids[:-1].astype(np.uint32).data, checksum)
    shutil.rmtree(out)
    return result | {"checksum": checksum}


def best(source: str, work: str, path: Path, threads: int, repeats: int) -> dict[str, Any]:
    command = [sys.executable, __file__, "--measure", source, work, str(path), str(threads)]
    runs = [json.loads(subprocess.check_output(command)) for _ in range(repeats)]
    return dict(min(runs, key=lambda run: run["seconds"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tokenizer")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()

    print(
        "| Input | Threads | MB/s | `encode_arrays`, MB/s | Share | Times one thread "
        "| CPU s a GB | Peak memory, MB | Shards, GB a GB | Ids |\n|---|" + "--:|" * 8 + "---|"
    )
    for megabytes, suffixes in [
        (args.megabytes // 10, [".jsonl"]),
        (args.megabytes, [".jsonl", ".txt"]),
    ]:
        with TemporaryDirectory() as scratch:
            size = copy_corpus(args.folder, megabytes, stem := Path(scratch, "corpus"))
            for path in map(stem.with_suffix, suffixes):
                is_lines, times = path.suffix == ".jsonl", []
                whole = {} if is_lines else best(args.tokenizer, "memory", path, 1, 1)
                for threads in (1, 2):
                    ours = best(args.tokenizer, "shards", path, threads, args.repeats)
                    peer = whole or best(args.tokenizer, "memory", path, threads, args.repeats)
                    times.append(ours["seconds"])
                    cells = [
                        f"{size:,.0f} MB, {'JSONL' if is_lines else 'one text file'}",
                        threads,
                        f"{size / ours['seconds']:.0f}",
                        f"{size / peer['seconds']:.0f}" * is_lines,
                        f"{peer['seconds'] / ours['seconds']:.0%}" * is_lines,
                        f"{times[0] / times[-1]:.2f}",
                        f"{ours['cpu'] / size * 1000:.1f}",
                        f"{ours['peak'] / 1e6:.0f}",
                        f"{ours['disk'] / size / 1e6:.2f}",
                        "equal" if ours["checksum"] == peer["checksum"] else "DIFFER",
                    ]
                    print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        print(json.dumps(measure(sys.argv[2], sys.argv[3], Path(sys.argv[4]), int(sys.argv[5]))))
    else:
        main()
