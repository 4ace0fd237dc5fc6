"""What can be trained: its defaults, and the models that it can start from. No PyTorch until it is built."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from inside_ray.config.load import changed
from inside_ray.config.schema import NLI_MODEL, Config
from inside_ray.errors import InsideRayError
from inside_ray.models.hub import ModelInfo
from inside_ray.training.examples import Case

if TYPE_CHECKING:
    from inside_ray.training.base import Training

_KEYS = ("model", "epochs", "learning_rate", "batch_size")
DEFAULTS = {
    "tagger": (NLI_MODEL, 1, 4e-5, 2),
    "proxy": ("FacebookAI/roberta-base", 2, 2e-5, 2),
    "joint": ("facebook/bart-base", 3, 5e-5, 2),
    "qlora": ("HuggingFaceTB/SmolLM2-135M-Instruct", 1, 1e-3, 2),
}
_MODEL_TYPES = {"tagger": ("deberta-v2", "roberta", "xlm-roberta", "bert", "electra"), "joint": ("bart",)}


def with_defaults(kind: str, config: Config) -> Config:
    if config.model.gpu_gb or config.model.cpu_gb:
        raise InsideRayError("training cannot offload weights: leave model.gpu_gb and model.cpu_gb unset")
    defaults = DEFAULTS["proxy" if (kind, config.train.recipe) == ("tagger", "proxy") else kind]
    unset = {
        f"train.{key}": value for key, value in zip(_KEYS, defaults, strict=True) if not getattr(config.train, key)
    }
    return changed(config, {**unset, "workers": config.workers or 1})


def check_start(kind: str, name: str, info: ModelInfo) -> None:
    if info.base:
        raise InsideRayError(f"{name} is an adapter. Training starts from a whole model, such as {info.base}")
    found = info.config.get("model_type")
    if info.kind != "causal" if kind == "qlora" else found not in _MODEL_TYPES[kind]:
        needed = "a causal language model" if kind == "qlora" else f"one of: {', '.join(_MODEL_TYPES[kind])}"
        raise InsideRayError(f"{name} is a {found} model, but `train {kind}` needs {needed}")


def build_training(
    kind: str, config: Config, train: Sequence[Case], held_out: Sequence[Case], rank: int = 0, workers: int = 1
) -> "Training":
    from inside_ray.training.joint import JointTraining
    from inside_ray.training.qlora import QloraTraining
    from inside_ray.training.tagger import TaggerTraining

    builders: dict[str, Any] = {"tagger": TaggerTraining, "joint": JointTraining, "qlora": QloraTraining}
    return builders[kind](with_defaults(kind, config), train, held_out, rank, workers)
