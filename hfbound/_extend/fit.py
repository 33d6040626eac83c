"""Training the new tokens' rows to predict the next token, while every old weight stays frozen."""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from hfbound._extend.model import LanguageModel
from hfbound._extend.report import ModelReport
from hfbound._extend.tokenizer import Extension, Parts
from hfbound._protocol import AnyTokenizer
from hfbound.conversion.base.display import progress
from hfbound.conversion.base.errors import InternalError, OptionError

_WINDOWS, _WINDOW_LENGTH = 6, 128
_SAMPLED_TOKENS = 5000
_MEASURED_TOKENS, _MEASURED_LENGTH = 8192, 512

# The weights that a row starts with: for its first part, its last, their mean, and its share.
_TIED, _INPUT, _OUTPUT = (0.55, 0.5, 0.0, 0.5), (0.0, 0.5, 0.5, 0.0), (0.8, 0.2, 0.0, 0.5)


def extend_model(
    model: LanguageModel,
    extension: Extension,
    tokenizer: AnyTokenizer,
    learned: list[str],
    held_out: list[str],
    steps: int,
    show: bool,
) -> ModelReport:
    """Give the model rows for the new tokens, and measure what that costs it."""
    opening = tokenizer.ids_around()[0]
    length = min(_MEASURED_LENGTH, model.context) - len(opening)
    # A window's first token is only context, so that both models predict exactly the same text.
    new = [(opening + ids[:1], ids[1:]) for ids in _windows(extension, tokenizer, held_out, length)]
    old = [(extension.expand(context), extension.expand(ids)) for context, ids in new]
    size = sum(len(tokenizer.decode_bytes(ids)) for _, ids in new)
    if not size:
        raise OptionError("the text held out of the corpus is too short to measure a model on")

    parameters, before = model.parameters, _bits(model, old, show)
    model.grow(extension.description.size)
    ids, bounds = tokenizer.encode_arrays(learned)
    # As in pretraining, the documents follow each other, with an end of text between them.
    between = [id_ for id_ in (tokenizer.role_id("eos_token"), *opening) if id_ is not None]
    ids = np.insert(ids, bounds.repeat(len(between)), between * len(bounds))
    with torch.enable_grad():
        fit(model, extension.parts, ids, opening, steps, show)
    model.round_as_stored()
    after = _bits(model, new, show)
    if not math.isfinite(after):
        raise InternalError("the new rows are not finite numbers; try --device cpu")
    return ModelReport(before / size, after / size, size, parameters, model.parameters, steps)


def _windows(
    extension: Extension, tokenizer: AnyTokenizer, texts: list[str], length: int
) -> Iterator[list[int]]:
    """Enough stretches of the texts to measure on, each of at most `length` of the base's ids."""
    windows: list[list[int]] = []
    for text in texts:
        room = 0
        for id_ in tokenizer.ids(text):
            size = len(extension.expand([id_]))
            if size > room:
                windows.append([])
                room = length
            windows[-1].append(id_)
            room -= size
    tokens = 0
    for index in np.random.default_rng(0).permutation(len(windows)):
        if len(windows[index]) > 1 and tokens < _MEASURED_TOKENS:
            tokens += len(extension.expand(windows[index]))
            yield windows[index]


def _bits(model: LanguageModel, pairs: list[tuple[list[int], list[int]]], show: bool) -> float:
    """What it costs the model to predict each list of ids after its context."""
    nats = 0.0
    with progress("measuring", len(pairs), " windows", show=show) as bar:
        for context, wanted in pairs:
            ids = torch.tensor(context + wanted, device=model.device)
            logits = model.logits(ids[None, :-1])[0, -len(wanted) :]
            nats += float(nn.functional.cross_entropy(logits, ids[len(context) :], reduction="sum"))
            bar.update()
    return nats / math.log(2)


def fit(
    model: LanguageModel,
    parts: Parts,
    text: NDArray[np.uint32],
    opening: list[int],
    steps: int,
    show: bool,
) -> None:
    """Set the new rows by the ids of a `text`. Every window starts with the ids of `opening`."""
    embedding, head, device = model.embedding, model.head, model.device
    counts = torch.tensor(np.bincount(text, minlength=len(head.weight)).tolist()).to(device) + 0.5
    new = torch.tensor(list(parts), device=device)
    batches = _batches(text, opening, min(_WINDOW_LENGTH, model.context), device)
    if head.bias is not None:
        head.bias[new] = head.bias[[ids[0] for ids in parts.values()]]

    table = embedding.weight
    table[new] = torch.stack([table[[ids[0], ids[-1]]].mean(0) for ids in parts.values()])
    loss = _Loss(model, counts, new)
    basis, unit = _geometry(model, batches, loss)
    if model.is_tied:
        inputs = outputs = _Rows(table, parts, counts, _TIED, basis, unit)
    else:
        even = torch.eye(table.shape[1], device=device) * 2.5 * table.std()
        inputs = _Rows(table, parts, counts, _INPUT, even, even.new_zeros(len(even)))
        outputs = _Rows(head.weight, parts, counts, _OUTPUT, basis, unit)

    with progress("fitting", steps, " steps", show=show) as bar:
        for step, ids in zip(range(steps), batches, strict=False):
            rows = {matrix: matrix.rows() for matrix in (inputs, outputs)}
            vectors = _looked_up(ids[:, :-1], table, new, rows[inputs])
            vectors.register_hook(_clipped)
            loss(model.states(ids[:, :-1], vectors), ids[:, 1:], rows[outputs]).backward()
            for each in rows:  # The rates rise over a few steps, and later fall to nothing.
                each.step(pace=min((step + 1) / 5, 1, 1.5 * (1 - step / steps)))
            bar.update()
    for each in (inputs, outputs):
        each.table[new] = each.rows().detach().to(each.table.dtype)


def _looked_up(ids: Tensor, table: Tensor, new: Tensor, new_rows: Tensor) -> Tensor:
    """The rows of these ids. Those of the `new` ones, which are in rising order, are given."""
    found = torch.isin(ids, new)
    return table[ids].float().index_put((found,), new_rows[torch.searchsorted(new, ids[found])])


def _clipped(gradients: Tensor) -> Tensor:
    """A few positions have gradients fifty times the usual size, and would drown the others."""
    sizes = gradients.norm(dim=-1, keepdim=True).clamp(1e-12)
    return gradients * (3 * sizes.median() / sizes).clamp(max=1)


def _batches(
    text: NDArray[np.uint32], opening: list[int], length: int, device: torch.device
) -> Iterator[Tensor]:
    """Windows from random places, for ever."""
    rng, length = np.random.default_rng(0), min(length + 1 - len(opening), len(text))
    while True:
        starts = rng.integers(len(text) - length, size=_WINDOWS, endpoint=True)
        yield torch.tensor([opening + text[at : at + length].tolist() for at in starts]).to(device)


class _Loss:
    """The next token's cross entropy, by a sampled softmax.

    In a small model, the whole vocabulary's logits cost as much as all its layers.
    """

    def __init__(self, model: LanguageModel, counts: Tensor, new: Tensor) -> None:
        self.model, self.new, self.generator = model, new, torch.Generator().manual_seed(0)
        self.chances = (_SAMPLED_TOKENS * nn.functional.normalize(counts**0.75, 1, 0)).clamp(max=1)
        self.chances[new] = 1

    def __call__(self, states: Tensor, targets: Tensor, new_rows: Tensor) -> Tensor:
        head, targets = self.model.head, targets.flatten()
        chances = self.chances.index_fill(0, targets, 1)
        draws = torch.rand(len(chances), generator=self.generator).to(chances.device)
        sample = (draws < chances).nonzero()[:, 0]
        offsets = -chances[sample].log()  # Each id stands in for those that were left out.
        if head.bias is not None:
            offsets += head.bias[sample] * self.model.scale
        logits = states.flatten(0, 1) @ _looked_up(sample, head.weight, self.new, new_rows).T
        places = torch.searchsorted(sample, targets)
        return nn.functional.cross_entropy(logits + offsets, places, reduction="sum")


def _geometry(
    model: LanguageModel, batches: Iterator[Tensor], loss: _Loss
) -> tuple[Tensor, Tensor]:
    """From a sample of the text: a basis to train output rows in, and a unit direction.

    The loss curves far more along a few axes than along the rest. For an output row those are the
    axes of the final states, and for a tied one also those of the gradients at the input, as in
    K-FAC. The basis shortens the steps along them, so that one learning rate suits all. Every state
    measures about 1 along the unit direction, so adding that to a row adds 1 to its logit.
    """
    table, seen = model.embedding.weight, []
    for ids in islice(batches, math.ceil(4 * table.shape[1] / (_WINDOWS * _WINDOW_LENGTH))):
        vectors = table[ids[:, :-1]].float().requires_grad_()
        states = model.states(ids[:, :-1], vectors)
        loss(states, ids[:, 1:], model.head.weight[loss.new].float()).backward()
        # A window's first position is an outlier in most models.
        seen.append(
            [each.detach()[:, 1:].flatten(0, 1) for each in (states, _clipped(vectors.grad))]
        )
    states, gradients = (torch.cat(each).cpu().double() for each in zip(*seen, strict=True))

    spread = states.T @ states / len(states)
    floor = 1e-5 * spread.diag().mean()  # It keeps the direction short enough for half precision.
    unit = torch.linalg.solve(spread + floor * torch.eye(len(spread)), states.mean(0))
    if model.is_tied:
        spread += gradients.T @ gradients / len(gradients)
    curvatures, axes = torch.linalg.eigh(spread)
    basis = axes / (curvatures + 35 * max(curvatures.median(), floor)).sqrt()
    return basis.T.float().to(model.device), unit.float().to(model.device)


class _Rows:
    """The new rows of one matrix. Each is the sum of three terms:

    - a blend of its parts' rows, lowered by the log of its share among the tokens that start alike;
    - a linear map of its parts' rows, through which rare tokens learn from the frequent ones;
    - a change of its own.
    """

    def __init__(
        self,
        table: Tensor,
        parts: Parts,
        counts: Tensor,
        blend: tuple[float, ...],
        basis: Tensor,
        unit: Tensor,
    ) -> None:
        self.table, self.basis = table, basis
        firsts = torch.tensor([ids[0] for ids in parts.values()], device=table.device)
        own_counts = counts[list(parts)]
        shares = own_counts / counts.index_add(0, firsts, own_counts)[firsts]
        of_parts = (table[list(ids)].float() for ids in parts.values())
        sources = torch.stack([torch.stack([t[0], t[-1], t.mean(0)]) for t in of_parts])
        self.sources = torch.cat([sources, shares.log()[:, None, None] * unit], 1)
        self.features = _principal_components(sources.flatten(1), own_counts / own_counts.sum())

        self.blend = torch.tensor(blend, device=table.device, requires_grad=True)
        self.adam = torch.optim.Adam([self.blend], betas=(0.8, 0.99))
        self.shared = _RowwiseAdagrad(self.features.shape[1], basis, rate=0.06, damping=1e-12)
        self.own = _RowwiseAdagrad(len(parts), basis, rate=0.14, damping=6)

    def rows(self) -> Tensor:
        changes = self.features @ self.shared.values + self.own.values
        return self.blend @ self.sources + changes @ self.basis

    def step(self, pace: float) -> None:
        self.adam.param_groups[0]["lr"] = 0.02 * pace
        self.adam.step()
        self.adam.zero_grad()
        self.shared.step(pace)
        self.own.step(pace)


def _principal_components(rows: Tensor, shares: Tensor) -> Tensor:
    """The rows on their leading axes, with a constant beside them. The first axes count most."""
    rows = rows - shares @ rows
    rows = nn.functional.pad(
        rows / (shares @ rows.square()).sum().sqrt().clamp(1e-12), (0, 1), value=0.3
    )
    _, sizes, axes = torch.linalg.svd((rows * shares.sqrt()[:, None]).cpu(), full_matrices=False)
    rows = rows @ (axes.T * sizes)[:, : rows.shape[1] // 3].to(rows.device)
    return rows / (shares @ rows.square()).sum().sqrt()


class _RowwiseAdagrad:
    """A matrix that starts at zero, and is trained with one step size for each row."""

    def __init__(self, rows: int, like: Tensor, rate: float, damping: float) -> None:
        self.values, self.rate = like.new_zeros(rows, len(like), requires_grad=True), rate
        self.squares = like.new_full((rows, 1), damping)

    def step(self, pace: float) -> None:
        gradient, self.values.grad = self.values.grad, None
        self.squares += gradient.square().mean(1, keepdim=True)
        self.values.data -= pace * self.rate * gradient / self.squares.sqrt()
