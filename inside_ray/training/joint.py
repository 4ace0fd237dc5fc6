"""Trains BART to summarise and to tag at once: the LM head on faithful summaries, the tag head on tagged ones."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from torch.nn.functional import cross_entropy

from inside_ray.errors import InsideRayError
from inside_ray.models.batches import batches, limits_for
from inside_ray.models.loading import load
from inside_ray.taggers.readers.base import tokenize
from inside_ray.taggers.readers.joint import JointBart, JointReader
from inside_ray.taggers.word_probe import FeatureReader, ProbedReader, WordProbe
from inside_ray.text.words import tidy
from inside_ray.training.base import VALIDATION_SUMMARIES, Training
from inside_ray.training.examples import Case
from inside_ray.training.loop import Point
from inside_ray.training.recipes import SixTagRecipe
from inside_ray.training.settings import TrainingSettings
from inside_ray.training.tag_head import TagTeacher
from inside_ray.training.word_probe import fit_word_probe

Pair = tuple[list[int], list[list[int]]]  # a source's tokens, and those of its summaries


class JointTraining(Training):
    def __init__(
        self, settings: TrainingSettings, train: Sequence[Case], held_out: Sequence[Case], rank: int, workers: int
    ) -> None:
        super().__init__(settings, rank, workers)
        self.model, self._tokenizer = load(JointBart, self._start, attention_dropout=0.0, activation_dropout=0.0)
        self.model.config.tag_position = settings.train.tag_position
        self.model.get_input_embeddings().requires_grad_(False)  # tied to the LM head; too few words to learn from

        self._written = self._to_write(train)
        self._held_out = self._to_write(held_out)
        if not self._written:
            raise InsideRayError("no usable rows: the LM head needs gold or faithful summaries that fit its window")
        self._tagged = [case for case in train if case.labelled] or list(train)
        self._tagged_batch = math.ceil(self._batch / 2)
        self._recipe = SixTagRecipe(settings.train.synthetic)
        sample = self._random().sample(self._tagged, min(500, len(self._tagged)))
        self._teacher = TagTeacher(JointReader(self.model, self._tokenizer), self._recipe, sample, held_out)
        self._teacher.reset(self.model.tag_head, settings.seed)
        self._probe: WordProbe | None = None
        epoch = max(self._epoch_steps(self._written, self._batch), self._epoch_steps(self._tagged, self._tagged_batch))
        self._begin(self.model.tag_head, epoch)

    def save(self, folder: Path) -> None:
        """The control's tag head has learned nothing, so it gets no thresholds, and is no tagger."""
        self.model.save_pretrained(folder)
        self._tokenizer.save_pretrained(folder)
        if self._probe:
            self._probe.save(folder)
        if self._settings.train.tag_weight:
            self._teacher.save_calibration(folder)

    def _to_write(self, cases: Sequence[Case]) -> list[Pair]:
        """Sources with only a gold summary, as in SAMSum; with none of those, the tagged ones' faithful summaries."""
        plain = [case for case in cases if not case.labelled] or cases
        texts = [(case.source, [case.reference] if case.reference else case.faithful[:1]) for case in plain]
        pairs = [self._pair(source, summaries) for source, summaries in texts if summaries]
        if too_long := pairs.count(None):
            self.notes.append(f"{too_long} sources or summaries were too long for the LM head to learn from.")
        return [pair for pair in pairs if pair]

    def _pair(self, source: str, summaries: Sequence[str]) -> Pair | None:
        encoded = tokenize(self._tokenizer, [source, *map(tidy, summaries)]).input_ids
        framed = list(map(self.model.framed, encoded))
        fits = max(map(len, framed)) < self.model.config.max_position_embeddings
        return (framed[0], framed[1:]) if fits else None

    def _lm_losses(self, pairs: Sequence[Pair]) -> Iterator[torch.Tensor]:
        """For each pass, the sum over its pairs of the mean over their tokens."""
        for batch in batches(pairs, _length, limits_for(self.model)):
            sources = [source for source, targets in batch for _ in targets]
            targets = [target for _, own in batch for target in own]
            logits = torch.cat(list(map(self.model.token_logits, self.model.decode(sources, targets))))
            tokens = torch.tensor([token for target in targets for token in target], device=logits.device)
            losses = cross_entropy(logits, tokens, reduction="none").split([sum(map(len, own)) for _, own in batch])
            yield torch.stack([own.mean() for own in losses]).sum()

    def _losses(self) -> Iterator[torch.Tensor]:
        settings = self._settings.train
        pairs = [pair for pair, _ in self._deal(self._written, self._batch)]
        dealt = self._deal(self._tagged, self._tagged_batch)
        for case, _ in dealt:
            texts = [example.text for example in case.labelled]
            if settings.imitate_tagged and texts and (tagged := self._pair(case.source, texts)):
                pairs.append(tagged)
        for loss in self._lm_losses(pairs):
            yield loss / self._batch
        if settings.tag_weight:
            for loss in self._teacher.losses([self._recipe.lesson(case, random) for case, random in dealt]):
                yield settings.tag_weight * loss / self._tagged_batch

    @torch.no_grad()
    def _held_out_loss(self) -> Point:
        self.model.eval()
        pairs = self._held_out[:VALIDATION_SUMMARIES]
        return {"held_out_loss": sum(map(float, self._lm_losses(pairs))) / len(pairs)} if pairs else {}

    def _tag_figures(self) -> Point:
        settings = self._settings.train
        if not settings.tag_weight:
            return {}
        if self.loop.is_over and settings.tag_position == "reading":  # the probe sees each word
            self._fit_probe()
        return self._teacher.figures()

    def _fit_probe(self) -> None:
        cases = self._random("probe").sample(self._tagged, len(self._tagged))
        self._probe, note = fit_word_probe(FeatureReader(self.model, self._tokenizer), cases)
        self.notes.append(note)
        if self._probe:
            self._teacher.tag_with(ProbedReader(self.model, self._tokenizer, self._probe))


def _length(pair: Pair) -> int:
    source, targets = pair
    return len(source) + sum(map(len, targets))
