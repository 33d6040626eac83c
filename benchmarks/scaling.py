"""How time and memory grow with ten times the input, on ordinary, repetitive and ever-new text.

    python benchmarks/scaling.py DATA

Each cell is one fresh process that encodes one text in one call. Memory is the growth of its peak
resident size, on Linux. The last column is what stays allocated after many texts of new words.
"""

import random
import subprocess
import sys
import time
from pathlib import Path

from encoders import documents

import hfbound

MODELS = ["boundless-script.model", "superbpe-pairs.model", "cl100k_base.tiktoken"]
MODELS += ["greedyphrase.vocab", "bufferpiece.model", "bufferpiece-bpe.model"]
TEXTS = ["English", "a", "7", " the"]
SMALL = 1_000_000


def megabytes(field: str) -> float:
    status = Path("/proc/self/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) / 1e3


def new_words(rng: random.Random) -> str:
    letters = bytes(b"abcdefghijklmnopqrstuvwxyz   "[byte % 29] for byte in range(256))
    return rng.randbytes(SMALL).translate(letters).decode()


def measure(data: Path, model: str, kind: str, size: int) -> tuple[float, float]:
    tokenizer = hfbound.load(data / "models" / model)
    if kind == "new":
        rng, before = random.Random(0), megabytes("VmRSS")
        for _ in range(size // SMALL):
            tokenizer.count(new_words(rng))
        return 0, megabytes("VmRSS") - before
    english = documents(data / "corpus/english-train.jsonl.gz") if kind == "English" else None
    text = ("".join(english) if english else kind * (size // len(kind)))[:size].encode()
    tokenizer.count("warm up")
    Path("/proc/self/clear_refs").write_text("5")  # Forget the peak so far.
    start, before = time.process_time(), megabytes("VmRSS")
    ids, _ = tokenizer.encode_arrays([text], threads=1)
    result = time.process_time() - start, megabytes("VmHWM") - before
    assert "bufferpiece" in model or tokenizer.decode_bytes(ids) == text  # Those two are lossy.
    return result


def in_new_process(*arguments: object) -> list[float]:
    command = [sys.executable, __file__, sys.argv[1], *map(str, arguments)]
    return list(map(float, subprocess.check_output(command).split()))


def main() -> None:
    print("| Model |", " | ".join(f"`{kind}`" for kind in TEXTS), "| New words, 10 → 100 MB |")
    print("|---" * (len(TEXTS) + 2) + "|")
    for model in MODELS:
        cells = []
        for kind in TEXTS:
            (t1, m1), (t2, m2) = (in_new_process(model, kind, n) for n in (SMALL, 10 * SMALL))
            cells.append(f"{t1:.2f} → {t2:.2f} s, {m1:.0f} → {m2:.0f} MB")
        few, many = (in_new_process(model, "new", n * SMALL)[1] for n in (10, 100))
        cells.append(f"{few:.0f} → {many:.0f} MB")
        print(f"| {model.rpartition('.')[0]} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    if len(sys.argv) == 2:
        main()
    else:
        import numpy  # noqa: F401 (so that its import is not measured)

        print(*measure(Path(sys.argv[1]), sys.argv[2], sys.argv[3], int(sys.argv[4])))
