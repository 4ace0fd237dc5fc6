"""What can be trained: its defaults, and the models that it can start from. No PyTorch until it is built."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from inside_ray.config.schema import NLI_MODEL, Train
from inside_ray.errors import InsideRayError
from inside_ray.models.hub import ModelInfo
from inside_ray.training.examples import Case
from inside_ray.training.settings import TrainingSettings

if TYPE_CHECKING:
    from inside_ray.training.base import Training

_KEYS = ("model", "epochs", "learning_rate", "batch_size")
DEFAULTS = {
    "tagger": (NLI_MODEL, 1, 4e-5, 2),
    "head": (None, 1, 2e-4, 12),  # its model goes by the rows' language
    "proxy": ("FacebookAI/roberta-base", 2, 2e-5, 2),
    "joint": ("facebook/bart-base", 3, 5e-5, 2),
    "qlora": ("HuggingFaceTB/SmolLM2-135M-Instruct", 1, 1e-3, 2),
}
_MODEL_TYPES = {"tagger": ("deberta-v2", "roberta", "xlm-roberta", "bert", "electra"), "joint": ("bart",)}


def with_defaults(kind: str, settings: Train) -> Train:
    defaults = DEFAULTS[settings.recipe if kind == "tagger" and settings.recipe != "six_tag" else kind]
    unset = {key: value for key, value in zip(_KEYS, defaults, strict=True) if not getattr(settings, key)}
    return settings.replace(**unset)


def check_start(kind: str, name: str, info: ModelInfo) -> None:
    if info.base:
        raise InsideRayError(f"{name} is an adapter. Training starts from a whole model, such as {info.base}")
    model_type = info.config.get("model_type")
    if not (info.kind == "causal" if kind == "qlora" else model_type in _MODEL_TYPES[kind]):
        needed = "a causal language model" if kind == "qlora" else f"one of: {', '.join(_MODEL_TYPES[kind])}"
        raise InsideRayError(f"{name} is a {model_type} model, but `train {kind}` needs {needed}")


def build_training(
    kind: str,
    settings: TrainingSettings,
    train: Sequence[Case],
    held_out: Sequence[Case],
    rank: int = 0,
    workers: int = 1,
) -> "Training":
    from inside_ray.training.joint import JointTraining
    from inside_ray.training.qlora import QloraTraining
    from inside_ray.training.tagger import TaggerTraining

    builders: dict[str, Any] = {"tagger": TaggerTraining, "joint": JointTraining, "qlora": QloraTraining}
    settings = replace(settings, train=with_defaults(kind, settings.train))
    return builders[kind](settings, train, held_out, rank, workers)
