"""Made-up text with the skew of a language, for training without any data."""

import random
from itertools import accumulate

LATIN = [a + b for a in "bdklmnprst" for b in "aeiou"]
CYRILLIC = [a + b for a in "бдклмнпрст" for b in "аеиоу"]
HAN = [chr(0x4E00 + 37 * i) for i in range(300)]


def prose(documents, seed=0, syllables=LATIN, space=" "):
    """Documents of about 1 KB. Every seed draws on the same words and phrases."""
    rng = random.Random(0)
    words = ["".join(rng.choices(syllables, k=rng.randint(1, 3))) for _ in range(600)]
    words += [space.join(rng.choices(words[:50], k=rng.randint(2, 3))) for _ in range(200)]
    rng.shuffle(words)
    weights = list(accumulate(1 / rank for rank in range(3, len(words) + 3)))
    rng = random.Random(seed)

    def sentence():
        chosen = rng.choices(words, cum_weights=weights, k=rng.randint(4, 14))
        return space.join(chosen) + rng.choice([". ", ", ", ".\n"])

    return ["".join(sentence() for _ in range(15)) for _ in range(documents)]
