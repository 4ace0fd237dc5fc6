"""A transformers model in this process, sampled by the token tree or by the plain engine."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from inside_ray.backends.base import Backend, BackendPart, Draw, Placement, Reply
from inside_ray.backends.registry import backend
from inside_ray.components import MODEL_REVISION, Fingerprint, Locate, Needs, Signal
from inside_ray.config.paths import model_path
from inside_ray.config.schema import Model
from inside_ray.errors import InsideRayError
from inside_ray.models.hub import ModelInfo, describe_model, folder_fingerprint
from inside_ray.records import QARow, Unscored
from inside_ray.sampling.request import Answered, Bounds, Decoding, Request

if TYPE_CHECKING:
    from inside_ray.sampling.sampler import Sampler


@backend("auto", "tree", "plain")
@dataclass(frozen=True)
class LocalPart(BackendPart):
    gives = BackendPart.gives | {Signal.LOGPROBS, Signal.LOGITS, Signal.EMBEDDINGS, Signal.SELF_CHECK}
    gives |= {Signal.ATTENTION, Signal.ALTERNATIVES}
    reads_given_answers = True
    clips = True
    can_be_sharded = True
    batch_rows = 256  # a batch ends in passes of few tokens, so large ones are faster
    title = "a local model"

    layers: int = 0
    users_own: tuple[Any, Any] | None = None  # a model that is loaded already, and its tokenizer

    @property
    def needs(self) -> Needs:
        return Needs(files=(self.settings.model.name,), gpu=True)

    def pinned(self) -> Self:
        model = self.settings.model.replace(name=model_path(self.settings.model.name))
        info = describe_model(model)
        if model.shard_count > 1:
            _check_shards(model, info)
        if not Path(model.name).is_dir():
            model = model.replace(revision=info.revision)
        found = Fingerprint(digests={MODEL_REVISION: info.revision}) | folder_fingerprint("model.name", model.name)
        return replace(self.with_model(model), architecture=info.kind, layers=info.layers, found=found)

    def for_answers(self) -> Self:
        part = self.pinned()
        if part.architecture != "causal":
            raise InsideRayError(f"{self.settings.model.name} is not a causal language model")
        return part._with_layer()

    def around(self, model: Any, tokenizer: Any) -> Self:
        if model.config.is_encoder_decoder or not model.can_generate():
            raise InsideRayError(f"a {type(model).__name__} is not a causal language model")
        if self.settings.model.shard_count > 1:
            raise InsideRayError("a model that is loaded already cannot be cut into model.shards")
        name = self.settings.model.name and model_path(self.settings.model.name)
        revision = getattr(model.config, "_commit_hash", None)
        part = self.with_model(self.settings.model.replace(name=name, revision=revision))
        layers = model.config.get_text_config().num_hidden_layers
        found = folder_fingerprint("model.name", name)
        return replace(part, layers=layers, found=found, users_own=(model, tokenizer))._with_layer()

    def _with_layer(self) -> Self:
        """Checks the layers that the settings name. An unset embedding layer is the middle one."""
        name = self.settings.model.name
        embedding = self.settings.embedding
        block = self.settings.clipping.block
        if beyond := [layer for layer in (embedding.layer or 0, *embedding.store) if not 0 <= layer <= self.layers]:
            raise InsideRayError(f"embedding layer {beyond[0]} does not exist: {name} has 0 to {self.layers}")
        if block is not None and not -self.layers <= block < self.layers:
            raise InsideRayError(f"clipping.block={block} does not exist: {name} has {self.layers} blocks")
        if embedding.layer is None:
            embedding = embedding.replace(layer=self.layers // 2)
        return replace(self, settings=replace(self.settings, embedding=embedding))

    def placed(self, gpu_gb: float, beside_gb: float, batch_rows: int) -> Placement:
        """By the sums of `plan`. The placement changes no result."""
        from inside_ray.models.memory import Load, needs_on_gpus
        from inside_ray.models.shape import shape_of

        model = self.settings.model
        sampling = self.settings.sampling
        if self.architecture != "causal":
            return super().placed(gpu_gb, beside_gb, batch_rows)
        info = describe_model(model)
        try:
            shape = shape_of(info.config)
        except InsideRayError:  # a model with code of its own
            return super().placed(gpu_gb, beside_gb, batch_rows)
        load = Load(sampling.cache_gb, batch_rows, self.settings.clipping.source != "off", bool(info.base), beside_gb)
        plan = needs_on_gpus(shape, model, gpu_gb, load)
        model = model.replace(gpus=plan.gpus, shards=plan.shards, gpu_gb=plan.weights_on_each)
        settings = replace(self.settings, model=model, sampling=sampling.replace(cache_gb=plan.cache))
        return Placement(replace(self, settings=settings), plan.beside == beside_gb, plan.warning)

    def load(self, locate: Locate = str) -> Backend:
        from inside_ray.sampling.sampler import Sampler

        settings = self.settings
        if self.users_own is None:
            model = settings.model.replace(name=locate(settings.model.name))
            return LocalBackend(Sampler.load(replace(settings, model=model)), settings.prompt.stop)
        users_model, tokenizer = self.users_own
        # A peft wrapper's adapters live in the layers of the model under it.
        bare = users_model.get_base_model() if hasattr(users_model, "get_base_model") else users_model
        with _evaluating(users_model):
            return LocalBackend(Sampler(settings, bare, tokenizer), settings.prompt.stop, users_model)


def _check_shards(model: Model, info: ModelInfo) -> None:
    from inside_ray.models.memory import usable_shards
    from inside_ray.models.shape import shape_of

    if info.kind != "causal":
        raise InsideRayError(f"model.shards is for a causal language model, which {model.name} is not")
    usable_shards(shape_of(info.config), model, adapter=bool(info.base))


class LocalBackend(Backend):
    sampler: "Sampler"

    def __init__(self, sampler: "Sampler", stop: tuple[str, ...], users_model: Any = None) -> None:
        self.sampler = sampler
        self.note = sampler.note
        self._stop = stop
        self._users_model = users_model

    @property
    def tokens(self) -> Mapping[str, int]:
        return self.sampler.tokens

    def answer(
        self,
        rows: Sequence[QARow],
        bounds: Bounds | None = None,
        *,
        activations: bool = False,
        self_check: bool = False,
    ) -> list[Answered | Unscored]:
        with _evaluating(self._users_model):
            return self.sampler.answer(rows, bounds, activations=activations, self_check=self_check)

    def write(self, requests: Sequence[str], most_tokens: int, draw: Draw | None = None) -> list[Reply | Unscored]:
        prompts = map(self.sampler.prompter.summary, requests)
        chat = self.sampler.prompter.chats
        decoding = Decoding(draw.sample if draw else None)
        results = self.sampler.run(
            [Request(prompt, (decoding,), most_tokens, self._stop, embed=False, chat=chat) for prompt in prompts]
        )
        written = (result if isinstance(result, Unscored) else result.completions[0] for result in results)
        return [item if isinstance(item, Unscored) else Reply(item.text, item.cut_off) for item in written]


@contextmanager
def _evaluating(model: Any) -> Iterator[None]:
    """Turns a user's dropout off, and gives each module its own mode back."""
    if model is None:
        yield
        return
    from inside_ray.models.loading import without_dropout

    modes = {module: module.training for module in model.modules()}
    try:
        without_dropout(model)
        yield
    finally:
        for module, mode in modes.items():
            module.training = mode
