"""Trains BART to summarise and to tag at once: the LM head on faithful summaries, the tag head on tagged ones."""

import math
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import torch
from torch.nn.functional import cross_entropy

from inside_ray.errors import InsideRayError
from inside_ray.models.loading import load
from inside_ray.taggers.readers.joint import JointBart, JointReader
from inside_ray.taggers.word_probe import FeatureReader, ProbedReader, WordProbe
from inside_ray.text.words import tidy
from inside_ray.training.base import Training
from inside_ray.training.examples import Case
from inside_ray.training.loop import Point
from inside_ray.training.recipes import SixTagRecipe
from inside_ray.training.settings import TrainingSettings
from inside_ray.training.tag_head import TagTeacher
from inside_ray.training.word_probe import fit_word_probe

VALIDATION_SUMMARIES = 32
Pair = tuple[list[int], list[list[int]]]  # a dialogue's tokens, and those of its summaries


class JointTraining(Training):
    def __init__(
        self, settings: TrainingSettings, train: Sequence[Case], held_out: Sequence[Case], rank: int, workers: int
    ) -> None:
        super().__init__(settings, rank, workers)
        self.model, self._tokenizer = load(JointBart, self._start, attention_dropout=0.0, activation_dropout=0.0)
        self.model.config.tag_position = settings.train.tag_position
        self.model.get_input_embeddings().requires_grad_(False)  # tied to the LM head; too few words to learn from

        self._written, self._held_out = (self._to_write(cases) for cases in (train, held_out))
        if not self._written:
            raise InsideRayError(
                "no usable rows: the LM head needs gold or faithful summaries that fit the model's window"
            )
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
        """Dialogues with only a gold summary, as in SAMSum; with none of those, the tagged ones' faithful summaries."""
        plain = [case for case in cases if not case.labelled] or cases
        texts = [(case.source, [case.reference] if case.reference else case.faithful[:1]) for case in plain]
        pairs = [self._pair(dialogue, summaries) for dialogue, summaries in texts if summaries]
        if None in pairs:
            self.notes.append(
                f"{pairs.count(None)} dialogues or summaries were too long for the LM head to learn from."
            )
        return [pair for pair in pairs if pair]

    def _pair(self, dialogue: str, summaries: Sequence[str]) -> Pair | None:
        config = self.model.config
        texts = [dialogue, *map(tidy, summaries)]
        bare = self._tokenizer(texts, add_special_tokens=False, split_special_tokens=True, verbose=False).input_ids
        source, *targets = ([config.bos_token_id, *ids, config.eos_token_id] for ids in bare)
        return (source, targets) if max(map(len, [source, *targets])) < config.max_position_embeddings else None

    def _lm_loss(self, pair: Pair) -> torch.Tensor:
        source, targets = pair
        logits = torch.cat(list(map(self.model.token_logits, self.model.decode(self.model.encode(source), targets))))
        return cross_entropy(logits, torch.tensor([token for own in targets for token in own], device=logits.device))

    def _backward(self) -> float:
        settings, total = self._settings.train, 0.0

        def learn(loss: torch.Tensor) -> None:
            nonlocal total
            loss.backward()
            total += loss.item()

        for pair, _ in self._deal(self._written, self._batch):
            learn(self._lm_loss(pair) / self._batch)
        for case, random in self._deal(self._tagged, self._tagged_batch):
            texts = [example.text for example in case.labelled]
            if settings.imitate_tagged and texts and (tagged := self._pair(case.source, texts)):
                learn(self._lm_loss(tagged) / self._batch)
            if settings.tag_weight:
                learn(settings.tag_weight * self._teacher.loss(self._recipe.lesson(case, random)) / self._tagged_batch)
        return total

    @torch.no_grad()
    def _held_out_loss(self) -> Point:
        self.model.eval()
        losses = [self._lm_loss(pair).item() for pair in self._held_out[:VALIDATION_SUMMARIES]]
        return {"held_out_loss": fmean(losses)} if losses else {}

    def _before(self) -> Point:
        return {f"{name}_before": loss for name, loss in self._held_out_loss().items()}

    def _validate(self) -> Point:
        settings = self._settings.train
        if not settings.tag_weight:
            return self._held_out_loss()
        if self.loop.step == self.loop.steps and settings.tag_position == "reading":  # the probe sees each word
            self._fit_probe()
        return self._held_out_loss() | self._teacher.figures()

    def _fit_probe(self) -> None:
        cases = self._random("probe").sample(self._tagged, len(self._tagged))
        self._probe, note = fit_word_probe(FeatureReader(self.model, self._tokenizer), cases)
        self.notes.append(note)
        if self._probe:
            self._teacher.tag_with(ProbedReader(self.model, self._tokenizer, self._probe))
