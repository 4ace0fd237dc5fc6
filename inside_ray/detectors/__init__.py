"""Hallucination detectors, one family a file. A higher score always means more likely hallucinated."""

from inside_ray.detectors import agreement, learned, likelihood, relevance, risk, semantic, spectral, tokenwise, trivial

__all__ = [
    "agreement",
    "learned",
    "likelihood",
    "relevance",
    "risk",
    "semantic",
    "spectral",
    "tokenwise",
    "trivial",
]  # importing a family registers it
