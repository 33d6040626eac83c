"""Encoding speed on one thread, on the first pass over a text, beside peers in the same run.

    python benchmarks/encode.py DATA [--tokenizers-1 PYTHON] [--plot FILE] [--only TEXT]

DATA holds `models/` and `corpus/`; docs/speed.md says what. It needs tiktoken, sentencepiece,
gigatoken, fastokens and matplotlib, and downloads GPT-2's tokenizer. Each figure is the best CPU
time of several fresh processes, and counts only if the ids equal a peer's or the reference's.
"""

import argparse
import json
import os
import subprocess
import sys
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import hfbound

CL100K, O200K = "cl100k_base.tiktoken", "o200k_base.tiktoken"
MINIPILE, GPT2 = "minipile-picky.v1.model", "openai-community/gpt2"
ONE_THREAD = {"RAYON_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false", "OMP_NUM_THREADS": "1"}
# The spellings in Hugging Face's own conversions, which are those that tokenizers 1.0 speeds up.
STOCK_PATTERNS = {
    CL100K: r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    O200K: hfbound.patterns.O200K_REGEX,
}


@dataclass(frozen=True)
class Run:
    encoder: str
    model: str
    corpus: str = "english-train"
    work: str = "documents"


@dataclass(frozen=True)
class Row:
    label: str
    run: Run
    peer: Run
    same_ids_as: Run


def rows() -> list[Row]:
    table = []
    for model in (CL100K, O200K):
        for encoder in ("hfbound", "gigatoken", "fastokens", "tokenizers_1", "tiktoken"):
            label = f"{model.partition('_')[0]}: {encoder.replace('_1', ' 1.0')}"
            table.append(Row(label, Run(encoder, model), TIKTOKEN, Run("tiktoken", model)))
    for model, corpus in [
        *((name, "english-train") for name in (MINIPILE, "boundless-script.model")),
        *((name, "english-train") for name in ("boundless-picky.model", "superbpe-pairs.model")),
        ("greedyphrase.vocab", "english-train"),
        ("boundless-script.model", "multilingual"),
    ]:
        label = model.rpartition(".")[0] + ", multilingual" * (corpus == "multilingual")
        peer, plain = Run("tiktoken", CL100K, corpus), Run("reference", model, corpus)
        table.append(Row(f"{label}: hfbound", Run("hfbound", model, corpus), peer, plain))
    for model in ("bufferpiece.model", "bufferpiece-bpe.model"):
        peer = Run("sentencepiece", model)
        table.append(Row(f"{model.rpartition('.')[0]}: hfbound", Run("hfbound", model), peer, peer))
    for encoder, label in (("transformers", ""), ("transformers_offsets", " with offsets")):
        run, plain = Run(encoder, MINIPILE), Run("reference", MINIPILE)
        table.append(
            Row(f"minipile-picky.v1: tokenizer(texts){label}", run, Run(encoder, GPT2), plain)
        )
    for work, encoder in (("lines", "hfbound_lists"), ("decode", "hfbound")):
        peer, label = (
            Run("tiktoken", CL100K, work=work),
            work.replace("lines", "60-character calls"),
        )
        table.append(Row(f"cl100k: hfbound, {label}", Run(encoder, CL100K, work=work), peer, peer))
    return table


TIKTOKEN = Run("tiktoken", CL100K)


class Bench:
    def __init__(self, args: argparse.Namespace, scratch: Path) -> None:
        self.args, self.scratch = args, scratch
        self.measure = cache(self._measure)

    def model_for(self, run: Run) -> Path | str:
        source, made = self.args.data / "models" / run.model, self.scratch / run.model
        if run.model == GPT2:
            return GPT2
        if run.encoder.startswith("transformers"):
            hfbound.convert(source, made, "native")
        elif run.encoder == "tokenizers_1":
            from transformers.convert_slow_tokenizer import TikTokenConverter

            TikTokenConverter(str(source), STOCK_PATTERNS[run.model]).converted().save(str(made))
        else:
            return source
        return made

    def agree(self, *runs: Run) -> bool:
        if any(run.encoder == "reference" for run in runs):  # It is too slow for the whole text.
            runs = tuple(replace(run, work="sample") for run in runs)
        return len({self.measure(run)["checksum"] for run in runs}) == 1

    def _measure(self, run: Run) -> dict[str, Any]:
        python = self.args.tokenizers_1 if run.encoder == "tokenizers_1" else sys.executable
        corpus = self.args.data / "corpus" / f"{run.corpus}.jsonl.gz"
        script = Path(__file__).with_name("encoders.py")
        command = [python, script, run.encoder, self.model_for(run), corpus, run.work]
        is_slow = run.work == "sample" or run.model == GPT2
        results = [json.loads(_output(command)) for _ in range(1 if is_slow else self.args.repeats)]
        return {key: min(result[key] for result in results) for key in results[0]}


def _output(command: list[Any]) -> str:
    env = os.environ | ONE_THREAD | {"TRANSFORMERS_VERBOSITY": "error"}
    return subprocess.run(command, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout


def plot(speeds: dict[str, float], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 0.26 * len(speeds) + 0.8), layout="constrained")
    axes = figure.subplots()
    colours = ["#1f6feb" if "hfbound" in label else "#9aa4af" for label in speeds]
    axes.bar_label(axes.barh(list(speeds), list(speeds.values()), color=colours), fmt=" %.0f")
    axes.set(xlabel="MB/s on one thread, first pass", ylim=(len(speeds) - 0.4, -0.6))
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tokenizers-1", help="a Python with tokenizers 1.0 and numpy")
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--only", default="", help="only the rows whose label holds this")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()

    print(
        "| Work | MB/s | Peer | Its MB/s | Ratio | Load, ms | Ids |\n|---|--:|---|--:|--:|--:|---|"
    )
    speeds = {}
    with TemporaryDirectory() as scratch:
        bench = Bench(args, Path(scratch))
        for row in rows():
            if args.only not in row.label or ("1.0" in row.label and not args.tokenizers_1):
                continue
            ours, peer = bench.measure(row.run), bench.measure(row.peer)
            speed, peer_speed = (each["bytes"] / each["seconds"] / 1e6 for each in (ours, peer))
            is_batch = row.run.work == "documents" and "transformers" not in row.run.encoder
            name = "stock GPT-2" if row.peer.model == GPT2 else row.peer.encoder
            cells = [
                row.label,
                f"{speed:.1f}",
                name,
                f"{peer_speed:.1f}",
                f"{speed / peer_speed:.1f}",
            ]
            cells.append(f"{ours['load'] * 1e3:.0f}" if is_batch else "")
            cells.append("equal" if bench.agree(row.run, row.same_ids_as) else "DIFFER")
            print("|", " | ".join(cells), "|", flush=True)
            if is_batch:
                speeds[row.label] = speed
    if args.plot:
        plot(speeds, args.plot)


if __name__ == "__main__":
    main()
