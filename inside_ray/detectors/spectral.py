"""Detectors on the spread of the samples' hidden states."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import entr

from inside_ray.components import Signal
from inside_ray.detectors.registry import Evidence, detector
from inside_ray.errors import InsideRayError


def eigenscore(embeddings: ArrayLike, alpha: float = 0.001, form: Literal["paper", "authors"] = "paper") -> float:
    """EigenScore (Chen et al., 2024) of K embeddings, given as K rows of d features."""
    rows = np.asarray(embeddings, dtype=np.float64)
    if rows.ndim != 2 or rows.shape[0] < 1 or rows.shape[1] < 2:
        raise InsideRayError(f"eigenscore takes K rows of at least two features, not the shape {rows.shape}")
    if not np.isfinite(rows).all():
        return float("nan")
    centred = rows - rows.mean(axis=1, keepdims=True)
    # Squared singular values: the eigenvalues of the K x K matrix, without rounding below zero.
    eigenvalues = np.zeros(len(rows))
    singular = np.linalg.svd(centred, compute_uv=False)
    eigenvalues[: len(singular)] = singular**2
    if form == "authors":
        return float(np.log10(eigenvalues / (rows.shape[1] - 1) + alpha).mean())
    return float(np.log(eigenvalues + alpha).mean())


@detector("eigenscore", needs={Signal.SAMPLES, Signal.EMBEDDINGS})
def _eigenscore(evidence: Evidence) -> float:
    settings = evidence.eigenscore
    return eigenscore(evidence.embeddings, settings.alpha, settings.form)


@detector("effective_rank", needs={Signal.SAMPLES, Signal.EMBEDDINGS})
def effective_rank(evidence: Evidence) -> float:
    """exp of the entropy of the embeddings' normalised singular values (Roy and Vetterli, 2007)."""
    embeddings = evidence.embeddings.astype(float)
    if not np.isfinite(embeddings).all():
        return float("nan")
    singular = np.linalg.svd(embeddings, compute_uv=False)
    return float(np.exp(entr(singular / singular.sum()).sum()))
