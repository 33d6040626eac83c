"""Write hfbound/unicode17.txt. Run it with regex==2026.5.9, which holds Unicode 17.0."""

import sys
from collections import defaultdict
from pathlib import Path

import regex

BINARY = [
    "ALPHABETIC ALPHA",
    "ASCII",
    "EMOJI",
    "EMOJICOMPONENT ECOMP",
    "EMOJIMODIFIER EMOD",
    "EMOJIMODIFIERBASE EBASE",
    "EMOJIPRESENTATION EPRES",
    "EXTENDEDPICTOGRAPHIC EXTPICT",
    "IDEOGRAPHIC IDEO",
    "LOWERCASE LOWER",
    "REGIONALINDICATOR RI",
    "UPPERCASE UPPER",
    "WHITESPACE WSPACE SPACE",
    "WORD",
]
HEADER = """\
# Unicode 17.0 character properties (data (c) Unicode, Inc., under the Unicode License v3).
# Made by scripts/make_unicode_table.py. A line: kind, names, ranges in hexadecimal.
"""
EVERYTHING = "".join(map(chr, range(sys.maxunicode + 1)))


def row(kind: str, names: list[str], selector: str) -> str:
    runs = regex.finditer(rf"\p{{{selector}}}+", EVERYTHING)
    ranges = [f"{run.start():X}-{run.end() - 1:X}" for run in runs]
    return f"{kind} {','.join(names)} {','.join(ranges)}\n" if ranges else ""


def main() -> None:
    if regex.__version__ != "2026.5.9":
        sys.exit(__doc__)
    rows = [row("is", names.split(), names.split()[0]) for names in BINARY]
    for kind in ("gc", "sc"):
        aliases = defaultdict(list)
        for name, value in regex._regex.get_properties()[kind.upper()][1].items():
            if name.isalpha():
                aliases[value].append(name)
        rows += [row(kind, names, f"{kind}={names[0]}") for names in aliases.values()]
    path = Path(__file__).parent.parent / "hfbound" / "unicode17.txt"
    path.write_text(HEADER + "".join(rows), encoding="ascii")


if __name__ == "__main__":
    main()
