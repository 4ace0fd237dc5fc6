"""Find hallucinations in language models, and measure how well you find them.

The supported interface is the `inside-ray` command, the run folder and the names in `__all__`.
"""

from importlib import import_module
from typing import Any

from inside_ray.errors import InsideRayError

__version__ = "0.2.0"
_HOMES = {
    **dict.fromkeys(("Detector", "Tagger"), "api"),
    **dict.fromkeys(("Check", "Tagged"), "results"),
    **dict.fromkeys(("detector", "Evidence"), "detectors.registry"),
    "rule": "metrics.rules",
    "Signal": "components",
    "tagger": "taggers.plugin",
    "Unscored": "records",
    "eigenscore": "detectors.spectral",
    "JointBart": "taggers.readers.joint",
}
__all__ = ["InsideRayError", *_HOMES]


def __getattr__(name: str) -> Any:
    """Imported on first use, so that `import inside_ray` loads neither PyTorch nor Ray."""
    if name not in _HOMES:
        raise AttributeError(f"module 'inside_ray' has no attribute {name!r}")
    return getattr(import_module(f"inside_ray.{_HOMES[name]}"), name)
