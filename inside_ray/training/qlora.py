"""QLoRA (Dettmers et al., 2023): adapters on every linear layer of a 4-bit model, with loss on the completion."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch.nn.functional import cross_entropy
from transformers import AutoModelForCausalLM

from inside_ray.errors import InsideRayError
from inside_ray.models.loading import load, window_of, without_dropout
from inside_ray.training.base import Training
from inside_ray.training.completions import MASKED, Completions, Item, Taught, items_of
from inside_ray.training.examples import Case
from inside_ray.training.loop import Point
from inside_ray.training.settings import TrainingSettings

VALIDATION_SUMMARIES = 32


def adapted_model(settings: TrainingSettings) -> tuple[Any, Any]:
    """The start model in NF4, with new adapters and gradient checkpointing; and its tokenizer."""
    import peft

    model, tokenizer = load(AutoModelForCausalLM, settings.model.replace(name=settings.train.model, quantization="nf4"))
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
        self._completions = Completions(settings.prompt, settings.train.modes, self._tokenizer)
        self._items, measured = (self._usable(items_of(cases)) for cases in (train, held_out))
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
        window, teach = window_of(self.model.config), self._completions

        def fits(item: Item) -> bool:
            lengths = [
                len(one.prompt) + len(one.completion) for one in (teach.taught(item, m) for m in teach.modes(item))
            ]
            return bool(lengths) and (not window or max(lengths) <= window)

        usable = list(filter(fits, items))
        if left := len(items) - len(usable):
            self.notes.append(f"{left} summaries were left out: too long for the model, or of no use in train.modes.")
        return usable

    def _loss(self, taught: Taught) -> torch.Tensor:
        """Summed over the completion. One sequence at a time: there is no padding, and memory stays small."""
        ids = torch.tensor([[*taught.prompt, *taught.completion[:-1]]], device=self.model.device)
        logits = self.model(input_ids=ids, logits_to_keep=len(taught.labels), use_cache=False).logits[0]
        labels = torch.tensor(taught.labels, device=logits.device)
        return cross_entropy(logits[-len(labels) :].float(), labels, reduction="sum")

    def _backward(self) -> float:
        batch, total = self.next_batch(), 0.0
        for taught in batch:
            loss = self._loss(taught) / _labelled(batch)
            loss.backward()
            total += loss.item()
        return total

    @torch.no_grad()
    def _validate(self) -> Point:
        without_dropout(self.model)
        losses = [self._loss(taught).item() for taught in self._held_out]
        return {"held_out_loss": sum(losses) / _labelled(self._held_out)} if losses else {}

    def _before(self) -> Point:
        return {f"{name}_before": loss for name, loss in self._validate().items()}


def _labelled(batch: Sequence[Taught]) -> int:
    return sum(label != MASKED for taught in batch for label in taught.labels)
