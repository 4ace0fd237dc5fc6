"""Detectors on what the answers mean, by an NLI model. The question stands before each answer."""

from collections.abc import Callable
from itertools import product

import numpy as np
from scipy.linalg import expm
from scipy.special import entr, softmax

from inside_ray.components import Signal
from inside_ray.detectors.registry import MOST_PAIRED, TOO_MANY_PAIRS, Evidence, Score, detector
from inside_ray.records import Floats, Unscored

ECCENTRICITY_CUT = 0.9  # eigenvectors below this eigenvalue place the samples
HEAT_TIME = 0.3
_TOO_LONG = Unscored("the answers are too long for the NLI model")
OnGraph = Callable[[Floats, Evidence], float]  # from [K, K, 3]: entailment, neutral, contradiction


def _on_graph(name: str, *needs: Signal) -> Callable[[OnGraph], Score]:
    def register(score: OnGraph) -> Score:
        @detector(name, needs={Signal.SAMPLES, Signal.NLI, *needs})
        def run(evidence: Evidence) -> float | Unscored:
            if len(evidence.samples) > MOST_PAIRED:
                return TOO_MANY_PAIRS
            texts = [evidence.in_context(sample.compared) for sample in evidence.samples]
            chances = evidence.helpers.entailment.chances(list(product(texts, texts)))
            graph = chances.reshape(len(texts), -1, 3)
            return _TOO_LONG if np.isnan(graph).any() else score(graph, evidence)

        return run

    return register


def _entropy(weights: np.ndarray) -> float:
    return float(entr(weights / weights.sum()).sum())


def _clusters(graph: Floats) -> list[int]:
    """Each sample joins the first cluster whose first member it entails, and is entailed by."""
    entails = graph.argmax(-1) == 0
    firsts: list[int] = []
    for at in range(len(graph)):
        alike = (first for first in sorted(set(firsts)) if entails[at, first] and entails[first, at])
        firsts.append(next(alike, at))
    return firsts


@_on_graph("semantic_entropy", Signal.LOGPROBS)
def semantic_entropy(graph: Floats, evidence: Evidence) -> float:
    """Entropy over clusters of meaning, weighted by length-normalised likelihood (Farquhar et al., 2024)."""
    weights = softmax([-sample.mean_surprise for sample in evidence.samples])
    return _entropy(np.bincount(_clusters(graph), weights))


@_on_graph("discrete_semantic_entropy")
def discrete_semantic_entropy(graph: Floats, _: Evidence) -> float:
    return _entropy(np.bincount(_clusters(graph)))


def _spectrum(graph: Floats) -> tuple[Floats, Floats]:
    """Of the normalised Laplacian of two-way entailment (Lin et al., 2023)."""
    similarity = (graph[..., 0] + graph[..., 0].T) / 2
    scale = similarity.sum(1) ** -0.5
    return np.linalg.eigh(np.eye(len(graph)) - scale[:, None] * similarity * scale)


@_on_graph("eigv")
def laplacian_eigenvalues(graph: Floats, _: Evidence) -> float:
    return float(np.maximum(1 - _spectrum(graph)[0], 0).sum())


@_on_graph("deg")
def degree(graph: Floats, _: Evidence) -> float:
    return 1 - float(graph[..., 0].mean())


@_on_graph("ecc")
def eccentricity(graph: Floats, _: Evidence) -> float:
    values, vectors = _spectrum(graph)
    places = vectors[:, values < ECCENTRICITY_CUT]
    return float(np.linalg.norm(places - places.mean(0)))


@_on_graph("kernel_language_entropy")
def kernel_language_entropy(graph: Floats, _: Evidence) -> float:
    """Von Neumann entropy of a heat kernel on the entailment graph (Nikitin et al., 2024)."""
    weights = np.array([1, 0.5, 0])[graph.argmax(-1)]
    weights = weights + weights.T
    kernel = expm(-HEAT_TIME * (np.diag(weights.sum(1)) - weights))
    scale = np.diag(kernel) ** -0.5
    return _entropy(np.maximum(np.linalg.eigvalsh(scale[:, None] * kernel * scale), 0))


@detector("selfcheck_nli", needs={Signal.ANSWER, Signal.SAMPLES, Signal.NLI})
def selfcheck_nli(evidence: Evidence) -> float | Unscored:
    """Mean chance that a sample contradicts the answer, against entailing it (Manakul et al., 2023)."""
    answer = evidence.in_context(evidence.answer.compared)
    chances = evidence.helpers.entailment.chances([(evidence.in_context(s.compared), answer) for s in evidence.samples])
    return _TOO_LONG if np.isnan(chances).any() else float(np.mean(chances[:, 2] / (chances[:, 0] + chances[:, 2])))
