"""Checks that a model exists, and which version it is, without importing PyTorch."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inside_ray.config.schema import Model
from inside_ray.errors import InsideRayError, first_line


@dataclass(frozen=True)
class ModelInfo:
    revision: str
    config: dict[str, Any]


def load_error(name: str, error: BaseException) -> InsideRayError:
    from huggingface_hub.errors import GatedRepoError

    if isinstance(error, GatedRepoError) or isinstance(error.__cause__, GatedRepoError):
        return InsideRayError(
            f"the model {name} is gated. Ask for access at https://huggingface.co/{name}, then set HF_TOKEN"
        )
    return InsideRayError(f"cannot load the model {name}: {first_line(error)}")


def describe_model(settings: Model) -> ModelInfo:
    """A hub model's revision is its commit; a folder's is a digest of its files' names, sizes and times."""
    from huggingface_hub import hf_hub_download

    folder = Path(settings.name)
    try:
        if folder.is_dir():
            stamps = [(f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in sorted(folder.iterdir())]
            model_files = [stamp for stamp in stamps if stamp[0].endswith((".json", ".safetensors", ".bin"))]
            revision = hashlib.sha256(repr(model_files).encode()).hexdigest()[:40]
        elif settings.name.startswith(("/", ".")):
            raise FileNotFoundError("there is no such folder")
        else:
            folder = Path(hf_hub_download(settings.name, "config.json", revision=settings.revision)).parent
            revision = folder.name
        return ModelInfo(revision, json.loads((folder / "config.json").read_text(encoding="utf-8")))
    except (OSError, ValueError) as error:
        raise load_error(settings.name, error) from error
