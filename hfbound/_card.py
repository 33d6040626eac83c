"""The model card of a converted folder."""

from pathlib import Path
from typing import TYPE_CHECKING

from hfbound.conversion.description import Description

if TYPE_CHECKING:
    from hfbound._tokenizer import Tokenizer

FILE = "README.md"

_MARK = "<!-- Written by hfbound. Delete this line to keep your edits when saving again. -->"
_LISTED_TOKENS = 32
_FAMILIES = {
    "word": "a byte-level BPE tokenizer in the format of BoundlessBPE (Schmidt et al., 2025)",
    "boundless": "a BoundlessBPE tokenizer (Schmidt et al., 2025), whose tokens can span words",
    "superbpe": "a SuperBPE tokenizer (Liu et al., 2025), whose tokens can span words",
    "greedyphrase": "a GreedyPhrase tokenizer, whose tokens can span words",
    "bufferpiece": "a byte-level SentencePiece tokenizer (Kudo and Richardson, 2018)",
    "tiktoken": "a byte-level BPE tokenizer from a tiktoken rank file",
}
_NATIVE_USE = """\
It is in hfbound's native format, so it needs the `hfbound` package:

```python
import hfbound  # or pass trust_remote_code=True
from transformers import AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained("this folder, or its hub id")
```"""


def may_replace(card: Path) -> bool:
    """A card that someone else wrote, such as the model's own, is kept."""
    return not card.is_file() or _MARK.encode() in card.read_bytes()


def escape(text: str) -> str:
    """`text` as Markdown that shows it and does nothing else."""
    shown = (char if char.isprintable() else ascii(char)[1:-1] for char in text)
    return "".join(c if c.isalnum() or c == " " else f"&#{ord(c)};" for c in "".join(shown))


def render(tokenizer: "Tokenizer", description: Description) -> str:
    family = description.family
    parts = [
        f"---\nlibrary_name: transformers\ntags:\n- tokenizer\n- hfbound\n- {family}\n---\n{_MARK}",
        f"# Tokenizer of {tokenizer.get_vocab_size():,} tokens",
        f"This is {_FAMILIES[family]}. It gives the ids of its source.",
        _NATIVE_USE,
    ]
    if description.losses:
        parts.append(f"Decoding may not give the text back: {'; '.join(description.losses)}.")
    if special := list(description.special_tokens.items()):
        rows = [f"| {escape(text)} | {id_} |" for text, id_ in special[:_LISTED_TOKENS]]
        rows += [f"| and {len(special) - len(rows)} more | |"] * (len(special) > len(rows))
        parts.append("\n".join(["| Special token | Id |", "|---|---|", *rows]))
    return "\n\n".join(parts) + "\n"
