"""Hallucination detectors, one family a file. A higher score always means more likely hallucinated."""

# Importing a family registers it.
# ruff: noqa: F401
from inside_ray.detectors import (
    agreement,
    doubt,
    learned,
    likelihood,
    relevance,
    risk,
    semantic,
    spectral,
    tokenwise,
    trivial,
    votes,
)
