"""Hallucination detectors, one family a file. A higher score always means more likely hallucinated."""

from inside_ray.detectors import agreement, likelihood, spectral, trivial

__all__ = ["agreement", "likelihood", "spectral", "trivial"]  # importing a family registers it
