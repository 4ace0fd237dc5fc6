"""Checks that a model exists, and which version it is, without importing PyTorch."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from inside_ray.components import Fingerprint, content_key
from inside_ray.config.schema import Model
from inside_ray.errors import InsideRayError, first_line
from inside_ray.stores import file_digest

Kind = Literal["causal", "joint", "seq2seq", "encoder"]
ADAPTER_CONFIG = "adapter_config.json"
_MODEL_FILES = ("*config.json", "*.safetensors", "*.bin", "tokenizer*", "vocab*", "merges.txt", "*.jinja", "*.py")


@dataclass(frozen=True)
class ModelInfo:
    revision: str
    config: dict[str, Any]  # for an adapter, that of its base
    base: str | None = None  # the model under an adapter

    @property
    def layers(self) -> int:
        shape = self.config.get("text_config") or self.config
        keys = ("num_hidden_layers", "n_layer", "n_layers", "num_layers")
        return next((shape[key] for key in keys if key in shape), 0)

    @property
    def kind(self) -> Kind:
        if self.config.get("is_encoder_decoder"):
            return "joint" if "tag_position" in self.config else "seq2seq"
        names = self.config.get("architectures") or ()
        encodes = any(name.endswith(("MaskedLM", "Classification", "BertModel")) for name in names)
        return "encoder" if encodes or not self.layers else "causal"


def load_error(name: str, error: BaseException) -> InsideRayError:
    from huggingface_hub.errors import GatedRepoError

    if isinstance(error, GatedRepoError) or isinstance(error.__cause__, GatedRepoError):
        return InsideRayError(
            f"the model {name} is gated. Ask for access at https://huggingface.co/{name}, then set HF_TOKEN"
        )
    return InsideRayError(f"cannot load the model {name}: {first_line(error)}")


def describe_model(settings: Model) -> ModelInfo:
    """A hub model's revision is its commit; a folder's is a digest of its files' names, sizes and times."""
    try:
        path, revision = _config_file(settings)
        config = json.loads(path.read_text(encoding="utf-8"))
        base = config["base_model_name_or_path"] if path.name == ADAPTER_CONFIG else None
    except (OSError, ValueError, KeyError) as error:
        raise load_error(settings.name, error) from error
    return ModelInfo(revision, describe_model(Model(name=base)).config if base else config, base)


def folder_fingerprint(setting: str, name: str) -> Fingerprint:
    """By content, so a copy of a model's folder is the same model, and another of the same name is not."""
    if not name or not Path(name).is_dir():
        return Fingerprint()
    files = sorted({path for pattern in _MODEL_FILES for path in Path(name).glob(pattern) if path.is_file()})
    digests = [(path.name, file_digest(path)) for path in files]
    return Fingerprint(digests={content_key(setting): hashlib.sha256(repr(digests).encode()).hexdigest()})


def _config_file(settings: Model) -> tuple[Path, str]:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError

    folder = Path(settings.name)
    if folder.is_dir():
        files = sorted(path for pattern in ("*config.json", "*.safetensors", "*.bin") for path in folder.glob(pattern))
        stamps = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
        name = ADAPTER_CONFIG if (folder / ADAPTER_CONFIG).is_file() else "config.json"
        return folder / name, hashlib.sha256(repr(stamps).encode()).hexdigest()[:40]
    if settings.name.startswith(("/", ".")):
        raise FileNotFoundError("there is no such folder")
    try:
        path = Path(hf_hub_download(settings.name, "config.json", revision=settings.revision))
    except RemoteEntryNotFoundError as error:
        try:
            path = Path(hf_hub_download(settings.name, ADAPTER_CONFIG, revision=settings.revision))
        except RemoteEntryNotFoundError:
            raise error from None
    return path, path.parent.name
