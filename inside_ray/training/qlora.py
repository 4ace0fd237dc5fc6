"""QLoRA (Dettmers et al., 2023): adapters on every linear layer of a 4-bit model, with loss on the completion."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.nn.functional import cross_entropy
from transformers import AutoModelForCausalLM

from inside_ray.errors import InsideRayError
from inside_ray.models.batches import Limits, batches
from inside_ray.models.loading import choose_dtype, load, window_of, without_dropout
from inside_ray.training.base import VALIDATION_SUMMARIES, Training
from inside_ray.training.completions import MASKED, Completions, Item, Taught, items_of
from inside_ray.training.examples import Case
from inside_ray.training.loop import Point
from inside_ray.training.settings import TrainingSettings

PASS_TOKENS = 4096  # with their padding, unless one sequence has more
# The padding that one more sequence may add to a pass. Each pass unpacks all the 4-bit weights, which takes about as
# long as this many tokens do.
MOST_PADDING = {"cpu": 64, "cuda": 512}
FLOAT16_SCALE = 2.0**10


def adapted_model(settings: TrainingSettings) -> tuple[Any, Any]:
    """The start model in NF4, with new adapters and gradient checkpointing; and its tokenizer."""
    import peft

    start = settings.model.replace(name=settings.train.model, quantization="nf4")
    model, tokenizer = load(AutoModelForCausalLM, start)
    model = peft.prepare_model_for_kbit_training(model, activation_checkpointing_kwargs={"use_reentrant": False})
    torch.manual_seed(settings.seed)
    adapters = peft.LoraConfig(
        task_type="CAUSAL_LM",
        r=settings.train.lora_rank,
        lora_alpha=settings.train.lora_alpha,
        target_modules="all-linear",
    )
    return peft.get_peft_model(model, adapters), tokenizer


class QloraTraining(Training):
    def __init__(
        self, settings: TrainingSettings, train: Sequence[Case], held_out: Sequence[Case], rank: int, workers: int
    ) -> None:
        super().__init__(settings, rank, workers)
        self.model, self._tokenizer = adapted_model(settings)
        self._dtype = choose_dtype(settings.model.dtype, self.model.device)
        self._completions = Completions(settings.prompt, settings.train.modes, self._tokenizer)
        self._items = self._usable(items_of(train))
        measured = self._usable(items_of(held_out))
        if not self._items:
            raise InsideRayError("no usable rows: QLoRA needs gold or tagged summaries that fit the model's window")
        random = self._random("held out")
        chosen = random.sample(measured, min(VALIDATION_SUMMARIES, len(measured)))
        self._held_out = [self._completions.draw(item, random) for item in chosen]
        self._begin(None, self._epoch_steps(self._items, self._batch))

    def save(self, folder: Path) -> None:
        """An ordinary peft adapter."""
        self.model.save_pretrained(folder, save_embedding_layers=False)
        self._tokenizer.save_pretrained(folder)

    def next_batch(self) -> list[Taught]:
        return [self._completions.draw(item, random) for item, random in self._deal(self._items, self._batch)]

    def _usable(self, items: list[Item]) -> list[Item]:
        window = window_of(self.model.config)

        def fits(item: Item) -> bool:
            lengths = [_length(self._completions.taught(item, mode)) for mode in self._completions.modes(item)]
            return bool(lengths) and (not window or max(lengths) < window)

        usable = list(filter(fits, items))
        if left := len(items) - len(usable):
            self.notes.append(f"{left} summaries were left out: too long for the model, or of no use in train.modes.")
        return usable

    def _passes(self, batch: Sequence[Taught]) -> list[list[Taught]]:
        """Sequences of like length go through the model together."""
        return batches(batch, _length, Limits(PASS_TOKENS, len(batch), MOST_PADDING[self.model.device.type]))

    def _loss(self, together: Sequence[Taught]) -> torch.Tensor:
        """Summed over the completions. Padding comes last, where no token sees it, so it needs no mask."""
        device = self.model.device
        ids = torch.zeros(len(together), max(map(_length, together)), dtype=torch.long)
        labels = torch.full_like(ids, MASKED)
        for row, taught in enumerate(together):
            ids[row, : _length(taught)] = torch.tensor([*taught.prompt, *taught.completion[:-1]])
            labels[row, len(taught.prompt) - 1 : _length(taught)] = torch.tensor(taught.labels)
        known = labels != MASKED
        places = known.flatten().nonzero()[:, 0].to(device)
        # The LM head gets only the states that have a label.
        picking = self.model.get_output_embeddings().register_forward_pre_hook(
            lambda _, states: states[0].flatten(0, 1)[None, places]
        )
        # peft keeps all but the 4-bit weights in float32, which attention and the head would otherwise run in.
        with picking, torch.autocast(device.type, self._dtype, enabled=self._dtype != torch.float32):
            logits = self.model(input_ids=ids.to(device), use_cache=False).logits[0]
        return cross_entropy(logits.float(), labels[known].to(device), reduction="sum")

    def _losses(self) -> Iterator[torch.Tensor]:
        batch = self.next_batch()
        return (self._loss(together) / _labelled(batch) for together in self._passes(batch))

    def backward(self) -> float:
        """Small gradients vanish in float16, so there the loss is scaled up, by less if that overflows."""
        adapters = [weight for weight in self.model.parameters() if weight.requires_grad]
        scale = FLOAT16_SCALE if self._dtype == torch.float16 else 1
        while scale > 1:
            loss = self._backward(scale)
            gradients = [weight.grad.div_(scale) for weight in adapters]
            if torch.nn.utils.get_total_norm(gradients).isfinite():
                return loss
            self.model.zero_grad(set_to_none=False)
            scale /= 4
        return self._backward()

    @torch.no_grad()
    def _held_out_loss(self) -> Point:
        without_dropout(self.model)
        losses = [self._loss(together).item() for together in self._passes(self._held_out)]
        return {"held_out_loss": sum(losses) / _labelled(self._held_out)} if losses else {}


def _length(taught: Taught) -> int:
    """Of the model's input, which lacks the last token."""
    return len(taught.prompt) + len(taught.completion) - 1


def _labelled(batch: Sequence[Taught]) -> int:
    return sum(label != MASKED for taught in batch for label in taught.labels)
