"""Time `hfbound count` on a small file, start-up included, beside a tiktoken one-liner.

    python benchmarks/count.py FOLDER_OF_RANK_FILES

The folder holds cl100k_base.tiktoken and o200k_base.tiktoken. Both sides read them from a
temporary tiktoken cache, and have their bytecode compiled.
"""

import argparse
import hashlib
import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

ONE_LINER = (
    "import sys, tiktoken; "
    "print(len(tiktoken.get_encoding(sys.argv[1]).encode_ordinary(open(sys.argv[2]).read())))"
)


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def fastest(env, *args):
    """The least CPU milliseconds of seven runs, and the output."""
    times = []
    for _ in range(7):
        start = cpu_seconds()
        output = subprocess.check_output([sys.executable, *args], env=env)
        times.append(1000 * (cpu_seconds() - start))
    return min(times), output


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    print("| Vocabulary | hfbound count, ms | tiktoken, ms |\n|---|--:|--:|")
    with TemporaryDirectory() as cache:
        env = {**os.environ, "TIKTOKEN_CACHE_DIR": cache, "PYTHONPYCACHEPREFIX": cache}
        env.pop("PYTHONDONTWRITEBYTECODE", None)
        for name in ("cl100k_base", "o200k_base"):
            url = f"https://openaipublic.blob.core.windows.net/encodings/{name}.tiktoken"
            key = hashlib.sha1(url.encode()).hexdigest()
            shutil.copy(folder / f"{name}.tiktoken", Path(cache, key))
            ours, count = fastest(env, "-m", "hfbound", "count", "-t", name, __file__)
            theirs, wanted = fastest(env, "-c", ONE_LINER, name, __file__)
            assert count == wanted
            print(f"| {name} | {ours:.0f} | {theirs:.0f} |")


if __name__ == "__main__":
    main()
