"""Find hallucinations in language models, and measure how well you find them.

The supported interface is the `inside-ray` command, the run folder and the names in `__all__`.
"""

from inside_ray.errors import InsideRayError

__version__ = "0.1.0"
__all__ = ["InsideRayError"]
