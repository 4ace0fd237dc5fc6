"""Detectors for the sentences of a long answer. A higher score always means more likely made up."""

from inside_ray.detectors.sentences import plain, support  # noqa: F401 - this registers them
