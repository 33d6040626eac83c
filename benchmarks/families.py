"""Train each family to one size on English and Chinese, and compare them on held-out files.

    python benchmarks/families.py linux-source-6.1/Documentation

The text is Linux's documentation and its translation into simplified Chinese. Every tenth file is
held out. It needs sentencepiece.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import hfbound

KINDS = ("word", "boundless", "superbpe", "greedyphrase", "bufferpiece")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("documentation", type=Path)
    parser.add_argument("--vocab-size", type=int, default=32768)
    args = parser.parse_args()

    pages = sorted(args.documentation.rglob("*.rst"))
    languages = {
        "English": [page for page in pages if "translations" not in page.parts],
        "Chinese": [page for page in pages if "zh_CN" in page.parts],
    }
    training, held_out = [], []
    for lang, paths in languages.items():
        texts = [path.read_text("utf-8") for path in paths]
        held_out += [json.dumps({"text": text, "lang": lang}) for text in texts[::10]]
        del texts[::10]
        training += texts
        print(f"{lang}: {sum(len(text.encode()) for text in texts) / 1e6:.1f} MB to train on")

    with TemporaryDirectory() as folder:
        for kind in KINDS:
            # SuperBPE's supermerges come on top of its vocabulary size.
            extra = {"supermerges": args.vocab_size // 4} if kind == "superbpe" else {}
            size = args.vocab_size - sum(extra.values())
            tokenizer = hfbound.train(iter(training), kind, size, **extra)
            tokenizer.save(Path(folder, kind))
        Path(folder, "test.jsonl").write_text("\n".join(held_out))
        command = ["compare", *KINDS, "--corpus", "test.jsonl", "--by", "lang"]
        subprocess.run([sys.executable, "-m", "hfbound", *command], cwd=folder, check=True)


if __name__ == "__main__":
    main()
