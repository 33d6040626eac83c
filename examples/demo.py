"""Train a small BoundlessBPE model on Python's help texts, convert it, and use it.

python examples/demo.py FOLDER
"""

import os
import sys
from pathlib import Path
from pydoc_data.topics import topics

import hfbound

TEXT = "The value of the expression is one of the following: 中文 😀"


def main(folder: Path) -> None:
    hfbound.train(iter(topics.values()), "boundless", vocab_size=4096).export(folder / "demo.model")
    target = hfbound.convert(folder / "demo.model", folder / "tokenizer", eos="<|endoftext|>")
    print(f"Trained {folder / 'demo.model'}, and wrote the {target} folder {folder / 'tokenizer'}.")

    os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")  # Tokenizers need no torch.
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(folder / "tokenizer")
    ids = tokenizer(TEXT)["input_ids"]
    print("text:   ", TEXT)
    print("tokens: ", tokenizer.convert_ids_to_tokens(ids))
    print("ids:    ", ids)
    print("decoded:", tokenizer.decode(ids))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
