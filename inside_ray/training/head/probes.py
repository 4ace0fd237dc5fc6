"""Ridge probes on the words' states, each fitted once without each fold of the sources."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from inside_ray.records import ERROR_TAGS, Floats, Tag
from inside_ray.taggers.grounded.head import CONFLICT, KINDS, MEMBERS, OUTPUTS, SCORES, probe
from inside_ray.training.head.corpus import Example, Group

# Errors look different in each group of sources. So beside a probe for all, each group has one in which the others
# count for little: how much they do, and its penalty. All were chosen by cross-validation.
VIEWS: tuple[tuple[Group | None, float, float], ...] = (
    (None, 1, 3e4),
    ("dialogue", 0.05, 4e4),
    ("prose", 0.1, 4e4),
    ("planted", 0.1, 1e4),
)
DETAIL_PENALTY = 3e3  # of the probes for kinds and contradictions, which see only wrong words
ADAPTING_PENALTY, LEAST_SLOPE = 4e4, 0.05
SAMPLE_SENTENCES, CHUNK_SENTENCES = 1000, 500
Targets = Callable[[Example], tuple[Floats, Floats]]  # the states [words, layers, d], and [words, targets]
Sums = tuple[torch.Tensor, torch.Tensor]  # of x xᵀ, and of x yᵀ


def fit_probes(examples: Sequence[Example]) -> tuple[torch.Tensor, list[Floats]]:
    """The mean of the folds' probes, and each example's outputs from the probes that did not see it."""
    sample = _rows([one.states for one in examples[:: max(len(examples) // SAMPLE_SENTENCES, 1)]])
    mean, spread = sample.mean(0), sample.std(0, correction=0) + 1e-3

    def sums(own: Sequence[Example], targets: Targets, count: int) -> list[Sums]:
        """For each fold, over the other folds."""
        folds = [
            _sums([one for one in own if one.fold == fold], targets, count, mean, spread) for fold in range(MEMBERS)
        ]
        squares, products = (sum(part) for part in zip(*folds, strict=True))
        return [(squares - own_squares, products - own_products) for own_squares, own_products in folds]

    groups = {name: sums([one for one in examples if one.group == name], _wrong, 2) for name, *_ in VIEWS if name}
    kinds = sums([one for one in examples if one.labelled.typed], _kinds, len(ERROR_TAGS))
    conflicts = sums([one for one in examples if one.labelled.conflict is not None], _conflicts, 1)
    fitted = torch.zeros(MEMBERS, len(mean) + 1, OUTPUTS)
    for fold in range(MEMBERS):
        scores = []
        for favoured, others, penalty in VIEWS:
            weighted = [
                [part * (1 if name == favoured else others) for part in own[fold]] for name, own in groups.items()
            ]
            scores.append(_solve(*map(sum, zip(*weighted, strict=True)), penalty))  # type: ignore[call-arg]
        fitted[fold, :, SCORES] = torch.cat(scores, 1)
        fitted[fold, :, KINDS] = _solve(*kinds[fold], DETAIL_PENALTY)
        fitted[fold, :, CONFLICT] = _solve(*conflicts[fold], DETAIL_PENALTY)[:, 0]
    fitted[:, :-1] /= spread[:, None]  # so that they take states as they come
    fitted[:, -1] -= mean @ fitted[:, :-1]
    for own in fitted:  # and give the networks standardised scores
        found = sample @ own[:-1, SCORES]
        own[-1, SCORES] = -found.mean(0)
        own[:, SCORES] /= found.std(0, correction=0) + 1e-6
    return fitted.mean(0), [probe(fitted[one.fold], one.states) for one in examples]


def adapt_probes(start: torch.Tensor, examples: Sequence[Example]) -> tuple[torch.Tensor, list[Floats]]:
    """As `fit_probes`, from probes that exist. Each score gains a ridge fit to the errors that it still makes."""
    states = _rows([one.states for one in examples])
    mean, spread = states.mean(0), states.std(0, correction=0) + 1e-3
    rows = torch.nn.functional.pad((states - mean) / spread, (0, 1), value=1)
    scores = states @ start[:-1, SCORES] + start[-1, SCORES]
    labels = torch.from_numpy(np.concatenate([_wrong(one)[1] for one in examples])).float().repeat(1, len(VIEWS))
    folds = torch.tensor([one.fold for one in examples for _ in one.labelled.tags])
    fitted = start.repeat(MEMBERS, 1, 1)
    for fold, own in enumerate(fitted):
        x, found, wanted = (values[folds != fold] for values in (rows, scores, labels))
        found, wanted = found - found.mean(0), wanted - wanted.mean(0)
        # Scores are standardised, and labels are not: this many labels go to one unit of a score.
        slope = ((found * wanted).mean(0) / (found.var(0, correction=0) + 1e-6)).clamp(min=LEAST_SLOPE)
        change = _solve(x.T @ x, x.T @ (wanted - slope * found), ADAPTING_PENALTY) / slope
        own[:-1, SCORES] += change[:-1] / spread[:, None]
        own[-1, SCORES] += change[-1] - (mean / spread) @ change[:-1]
    return fitted.mean(0), [probe(fitted[one.fold], one.states) for one in examples]


def _rows(states: Sequence[Floats]) -> torch.Tensor:
    return torch.from_numpy(np.concatenate(states)).flatten(1).float()


def _sums(examples: Sequence[Example], targets: Targets, count: int, mean: torch.Tensor, spread: torch.Tensor) -> Sums:
    squares, products = torch.zeros(len(mean) + 1, len(mean) + 1), torch.zeros(len(mean) + 1, count)
    for start in range(0, len(examples), CHUNK_SENTENCES):
        states, labels = zip(*map(targets, examples[start : start + CHUNK_SENTENCES]), strict=True)
        rows = torch.nn.functional.pad((_rows(states) - mean) / spread, (0, 1), value=1)
        squares += rows.T @ rows
        products += rows.T @ torch.from_numpy(np.concatenate(labels)).float()
    return squares, products


def _solve(squares: torch.Tensor, products: torch.Tensor, penalty: float) -> torch.Tensor:
    penalties = torch.full((len(squares),), penalty)
    penalties[-1] = 1  # the bias is all but free
    return torch.cholesky_solve(products, torch.linalg.cholesky(squares + penalties.diag()))


def _is_wrong(example: Example) -> np.ndarray:
    return np.array([tag is not Tag.O for tag in example.labelled.tags])


def _wrong(example: Example) -> tuple[Floats, Floats]:
    """Whether the word is, and whether its sentence is."""
    wrong = _is_wrong(example)
    return example.states, np.column_stack([wrong, np.full(len(wrong), wrong.any())])


def _kinds(example: Example) -> tuple[Floats, Floats]:
    wrong, kinds = _is_wrong(example), [[tag is kind for kind in ERROR_TAGS] for tag in example.labelled.tags]
    return example.states[wrong], np.array(kinds)[wrong]


def _conflicts(example: Example) -> tuple[Floats, Floats]:
    """Its first few wrong words, since an invented clause has many more than a wrong number."""
    states = example.states[_is_wrong(example)][:3]
    return states, np.full((len(states), 1), example.labelled.conflict)
