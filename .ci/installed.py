"""Check an installed hfbound: every module is there, and it loads the native folder given."""

import sys
from importlib.resources import files
from pathlib import Path

import hfbound

CHECKOUT = Path(__file__).resolve().parent.parent
TEXT = "It is one of the best"


def main(folder: str) -> None:
    from transformers import AutoTokenizer

    package = files("hfbound")
    assert CHECKOUT not in Path(str(package)).parents
    for source, prefix in ((CHECKOUT / "hfbound", "."), (CHECKOUT / "conversion", "conversion")):
        for path in source.rglob("*.*"):
            name = str(prefix / path.relative_to(source))
            assert path.suffix in (".so", ".pyc") or (package / name).is_file(), name
    ids = AutoTokenizer.from_pretrained(folder)(TEXT)["input_ids"]
    assert ids == hfbound.reference.load(folder).encode_ordinary(TEXT)
    print(ids)


if __name__ == "__main__":
    main(sys.argv[1])
