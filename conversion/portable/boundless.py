"""Word, BoundlessBPE and SuperBPE models: BPE with the word merges before the supermerges."""

from collections.abc import Sequence

from hfbound import patterns
from hfbound.conversion.description import Boundless, Splitter
from hfbound.conversion.portable import repairs, scripts
from hfbound.conversion.portable.chains import Ended, seam_pattern
from hfbound.conversion.portable.dialect import translate
from hfbound.conversion.portable.merges import Merges, finish, from_clock
from hfbound.conversion.portable.pipeline import Difference, Pair, Pipeline, shown, text_of
from hfbound.conversion.portable.script_seams import ScriptSeams, script
from hfbound.conversion.portable.seams import Seams, token_of
from hfbound.conversion.portable.word_ends import SEAM_PATTERNS, word_end

_SCRIPT_PAIR = patterns.GPT4O_REGEX, patterns.SCRIPT_SPECIFIC_GPT4O_REGEX


def build(model: Boundless, splitter: Splitter | None, keys: list[str]) -> Pipeline:
    merges = from_clock(model)
    if splitter and model.supermerges and _knows_word_ends(splitter):
        pipeline = _with_supermerges(model, splitter, merges, keys)
    else:
        pipeline = finish(Pipeline(splits=scripts.word_splits(splitter)), merges)
        if splitter and model.supermerges:
            cause = "supermerges need the GPT-2, GPT-4 or GPT-4o pattern, or the script-aware pair"
            pipeline.differences.append(Difference(cause, _texts(model.supermerges)))
    if deleted := {operation[0] for operation in model.operations if len(operation) == 1}:
        cause = "stock BPE cannot undo a merge, as PickyBPE's deletions do"
        users = [op for op in model.operations if not deleted.isdisjoint(op)]
        pipeline.differences = [Difference(cause, _texts(users))]
    return pipeline


def _texts(operations: Sequence[Sequence[str]]) -> list[str]:
    return [text for tokens in operations[:500] if (text := text_of("".join(tokens)))]


def _knows_word_ends(splitter: Splitter) -> bool:
    if splitter.dialect != "regex":
        return False
    if splitter.script_pattern is None:
        return splitter.pattern in SEAM_PATTERNS
    return (splitter.pattern, splitter.script_pattern) == _SCRIPT_PAIR


def _with_supermerges(
    model: Boundless, splitter: Splitter, merges: Merges, keys: list[str]
) -> Pipeline:
    found = Seams(model, splitter, merges)
    differences = found.differences + found.out_of_order()
    seams, supermerges = list(found.seams), list(found.times)
    merges, wanted, crossed = repairs.repair(merges, splitter, seams, set(model.vocab))

    faults = {
        (token_of(x), token_of(y)): Difference(
            f"a word merge crosses the seam {x!r}+{y!r}", [x + y]
        )
        for x, y in crossed
    }
    for left, right in supermerges:
        if texts := found.words_holding(left, right):
            cause = f"the supermerge {shown(left)}+{shown(right)} can arise inside a word"
            faults[left, right] = Difference(cause, texts)
    alone = []
    for pair, difference in faults.items():
        if _can_stand_alone(pair, found):
            alone.append((text_of(pair[0]) or "", text_of(pair[1]) or ""))
        else:
            differences.append(difference)
    dropped = {*alone, *crossed}
    seams = [seam for seam in seams if seam not in dropped]
    supermerges = [pair for pair in supermerges if pair not in faults]

    # A word merge that no word reaches would come to life if a supermerge made its part.
    supertokens = {token for token in map("".join, supermerges) if not found.word(token)}
    pairs = [pair for pair in merges.pairs() if supertokens.isdisjoint(pair)]
    pairs += [pair for pair in supermerges if pair not in merges.ranks]
    pipeline = Pipeline(splits=_splits(splitter, seams, alone), differences=differences)
    pipeline.suspects = [x + y for x, y in found.seams]
    return finish(pipeline, Merges(pairs), keys, {token_of(x + y) for x, y in alone}, wanted)


def _can_stand_alone(pair: Pair, found: Seams) -> bool:
    """Whether two words always end as their own supertoken, whatever their neighbours are."""
    left, right = pair
    x, y = found.word(left), found.word(right)
    if pair not in found.times or (x, y) not in found.seams:
        return False
    if found.splitter.script_pattern:  # Only the last split can keep a piece from the others.
        unlisted = scripts.unlisted_scripts(found.splitter)
        if script(x or "") not in unlisted or script(y or "") not in unlisted:
            return False
    return not any(
        left + right in other
        or "".join(other) in pair
        or (time < found.times[pair] and (other[1] == left or other[0] == right))
        for other, time in found.times.items()
    )


def _splits(splitter: Splitter, seams: list[Pair], alone: list[Pair]) -> list[str]:
    if splitter.script_pattern:
        return ScriptSeams(splitter, seams, alone).splits()

    def ended(pairs: list[Pair]) -> list[Ended]:
        return [(x + y, word_end(splitter.pattern, x, y)) for x, y in pairs]

    return [seam_pattern(translate(splitter.pattern), ended(seams), ended(alone))]
