"""Chunk Python's standard library, without its tests, beside other chunkers.

    python benchmarks/chunk.py cl100k_base.tiktoken

It needs tiktoken; semchunk and semantic-text-splitter are shown if they are installed. Each
chunker runs in a new process, on one thread, over text that it has not seen. tiktoken counts
every chunk again.
"""

import argparse
import ast
import base64
import multiprocessing
import sysconfig
import time
from bisect import bisect_right
from importlib.util import find_spec
from itertools import accumulate
from pathlib import Path

import tiktoken

import hfbound

SKIPPED = {"test", "tests", "idle_test", "site-packages", "dist-packages"}


def sources(folder):
    paths = sorted(p for p in folder.rglob("*.py") if not SKIPPED & {*p.relative_to(folder).parts})
    return [path.read_bytes().decode(errors="replace") for path in paths]


def tiktoken_of(ranks):
    rows = map(bytes.split, ranks.read_bytes().splitlines())
    return tiktoken.Encoding(
        "cl100k",
        pat_str=hfbound.patterns.CL100K_REGEX,
        mergeable_ranks={base64.b64decode(token): int(rank) for token, rank in rows},
        special_tokens={},
    )


def chunker(name, ranks, budget):
    """A function from a text to its chunks, and one from those to their (offset, text) pairs."""
    if name == "tiktoken, encoding only":
        return tiktoken_of(ranks).encode_ordinary, lambda ids: []
    if name == "semchunk":
        import semchunk

        encode = tiktoken_of(ranks).encode_ordinary
        split = semchunk.chunkerify(lambda text: len(encode(text)), budget)
        return (
            lambda text: split(text, offsets=True),
            lambda found: [(start, text) for text, (start, _) in zip(*found, strict=True)],
        )
    if name == "semantic-text-splitter":
        from semantic_text_splitter import TextSplitter

        return TextSplitter.from_tiktoken_model("gpt-4", budget).chunk_indices, list
    tokenizer, boundary = hfbound.load(ranks), name.removeprefix("hfbound ")

    def placed(chunks):
        texts = [chunk.text for chunk in chunks]
        return list(zip(accumulate(map(len, texts), initial=0), texts, strict=False))

    return lambda text: tokenizer.chunk(text, budget, boundary), placed


def run(name, ranks, budget, folder):
    texts = sources(folder)
    split, placed = chunker(name, ranks, budget)
    start = time.process_time()
    results = [split(text) for text in texts]
    return time.process_time() - start, list(map(placed, results))


def fitting_functions(text, count, budget):
    """From the first decorator to the last character, for each function whose lines fit."""
    starts = list(accumulate((len(line) + 1 for line in text.split("\n")), initial=0))
    try:
        nodes = ast.walk(ast.parse(text.removeprefix("\ufeff")))
    except SyntaxError:
        return
    for node in nodes:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            first = min(part.lineno for part in [node, *node.decorator_list])
            start = starts[first - 1]
            lines = text[start : starts[node.end_lineno]]
            if count(lines) <= budget:
                yield start + len(lines) - len(lines.lstrip()), start + len(lines.rstrip())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("ranks", type=Path, help="cl100k's rank file")
    parser.add_argument("--folder", type=Path, default=sysconfig.get_path("stdlib"))
    parser.add_argument("--budget", type=int, default=512)
    parser.add_argument("--runs", type=int, default=3, help="the fastest counts")
    parser.add_argument("--no-peers", action="store_true")
    args = parser.parse_args()

    texts, encode = sources(args.folder), tiktoken_of(args.ranks).encode_ordinary
    size = sum(len(text.encode()) for text in texts) / 1e6

    def count(text):
        return len(encode(text))

    functions = [list(fitting_functions(text, count, args.budget)) for text in texts]
    total = sum(map(len, functions))
    print(f"{len(texts)} files, {size:.1f} MB, {total:,} functions fit in {args.budget} tokens\n")
    print("| Chunker | MB/s | × tiktoken | Mean fill | Functions cut | Over budget |")
    print("|---|--:|--:|--:|--:|--:|")
    peers = [] if args.no_peers else ["semchunk", "semantic-text-splitter"]
    names = ["tiktoken, encoding only", "hfbound auto", "hfbound line", "hfbound none"]
    for name in names + [peer for peer in peers if find_spec(peer.replace("-", "_"))]:
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            job = (name, args.ranks, args.budget, args.folder)
            seconds, files = min(pool.apply(run, job) for _ in range(args.runs))
        if name == names[0]:
            baseline = seconds
            print(f"| {name} | {size / seconds:.1f} | 1.0 | | | |", flush=True)
            continue
        counts = [count(text) for chunks in files for _, text in chunks]
        cut = 0
        for chunks, spans in zip(files, functions, strict=True):
            starts = [start for start, _ in chunks]
            cut += sum(bisect_right(starts, a) != bisect_right(starts, b - 1) for a, b in spans)
        fill, over = sum(counts) / len(counts) / args.budget, sum(n > args.budget for n in counts)
        print(
            f"| {name} | {size / seconds:.1f} | {baseline / seconds:.1f} | {fill:.1%} "
            f"| {cut:,} ({cut / total:.2%}) | {over} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
