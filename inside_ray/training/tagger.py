"""Trains a token classifier to tag summaries, and chooses its thresholds on held-out dialogues."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from random import Random

import torch
from sklearn.metrics import f1_score, roc_auc_score
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from transformers import AutoModelForTokenClassification

from inside_ray.config.schema import Config
from inside_ray.errors import InsideRayError
from inside_ray.faithfulness.calibration import Calibration, Observation, calibrate
from inside_ray.faithfulness.encoder import LABELS, PairEncoder, error_odds
from inside_ray.faithfulness.trained import StoredThresholds, with_reference
from inside_ray.models.loading import load, second_model
from inside_ray.records import Tag
from inside_ray.training.examples import Case, Example
from inside_ray.training.loop import Loop, Point
from inside_ray.training.recipes import Lesson, ProxyRecipe, Recipe, SixTagRecipe

CLASS_WEIGHT_POWER = 0.35  # a tag's weight is (words tagged O / words with the tag) to this power
SUMMARY_WEIGHT = 2.0  # a summary's own label counts as much as this many words
WORDS_IN_A_LESSON = 200  # a fixed divisor, so that a word weighs the same in a short lesson and a long one


class TaggerTraining:
    """One worker's part. Every random choice follows from the seed and the step, so a resume is exact."""

    def __init__(
        self, config: Config, train: Sequence[Case], held_out: Sequence[Case], rank: int = 0, workers: int = 1
    ) -> None:
        self._seed, self._rank, self._workers = config.seed, rank, workers
        self._batch = config.train.batch_size
        self._recipe: Recipe = (ProxyRecipe if config.train.recipe == "proxy" else SixTagRecipe)(config)
        self._cases = [case for case in train if self._recipe.suits(case)]
        self._held_out = held_out
        if not self._cases:
            raise InsideRayError("no usable rows: the proxy needs gold summaries from outside SAMSum's test split")
        counts = self._tag_counts(sample=8 if config.train.recipe == "proxy" else 500)
        self._learned_missing = counts[Tag.M] > 0
        self._encoder = _new_classifier(config, counts)
        self.model = self._encoder.model
        weights = [(max(counts[Tag.O], 1) / max(counts[tag], 1)) ** CLASS_WEIGHT_POWER for tag in LABELS]
        self._weights = torch.tensor(weights, device=self.model.device)
        self._epoch_steps = math.ceil(len(self._cases) / (self._batch * workers))
        steps = self._epoch_steps * config.train.epochs
        self.loop = Loop(self.model, self.model.classifier, config.train.learning_rate, steps)

    def advance(self) -> Point:
        point = self.loop.advance(self._backward)
        if self._rank == 0 and self.loop.step % self._epoch_steps == 0:
            point.update(self._validate())
        return point

    def save(self, folder: Path) -> None:
        """An ordinary transformers model, with its thresholds beside it."""
        plain, shown = (self._calibrate(self._observe(reference)) for reference in (False, True))
        self.model.save_pretrained(folder)
        self._encoder.tokenizer.save_pretrained(folder)
        StoredThresholds(plain, shown).save(folder)

    def _lesson(self, case: Case, *place: object) -> Lesson:
        return self._recipe.lesson(case, Random(repr((self._seed, *place))))

    def _tag_counts(self, sample: int) -> Counter[Tag]:
        cases = Random(self._seed).sample(self._cases, min(sample, len(self._cases)))
        examples = [example for at, case in enumerate(cases) for example in self._lesson(case, at).examples]
        counts = Counter(tag for example in examples for tag in example.tags or ())
        counts[Tag.M] = sum(bool(example.missing) for example in examples)
        return counts

    def _backward(self) -> float:
        epoch, step = divmod(self.loop.step, self._epoch_steps)
        order = Random(repr((self._seed, epoch))).sample(range(len(self._cases)), len(self._cases))
        first = (step * self._workers + self._rank) * self._batch
        torch.manual_seed(Random(repr((self._seed, epoch, first))).getrandbits(63))
        self.model.train()
        total = 0.0
        for index in order[first : first + self._batch]:
            lesson = self._lesson(self._cases[index], epoch, index)
            outputs = self._encoder.logits(lesson.source, [example.text for example in lesson.examples])
            loss = torch.stack(list(map(self._loss, outputs, lesson.examples))).sum()
            loss = loss / (WORDS_IN_A_LESSON * self._batch)
            loss.backward()
            total += loss.item()
        return total

    def _loss(self, logits: torch.Tensor, example: Example) -> torch.Tensor:
        masked = -100
        labels = [LABELS.index(tag) for tag in example.tags] if example.tags else [masked] * (len(logits) - 1)
        loss = cross_entropy(logits[:-1], logits.new_tensor(labels).long(), self._weights, reduction="sum")
        odds = error_odds(logits)
        for score, label in ((odds[:-1].max(), example.faulty), (odds[-1], example.missing)):
            if label is not None:
                loss = loss + SUMMARY_WEIGHT * binary_cross_entropy_with_logits(score, score.new_tensor(label))
        if example.missing is not None:  # keeps the word tags off [EOS] for those who take the argmax
            loss = loss - logits[-1].log_softmax(-1)[[0, 5]].logsumexp(0)
        return loss

    @torch.no_grad()
    def _observe(self, reference: bool) -> list[Observation]:
        """Held-out summaries: people's labels where there are any, else the recipe's own examples."""
        self.model.eval()
        labelled = any(case.labelled for case in self._held_out)
        seen = []
        for at, case in enumerate(self._held_out):
            synthetic = not labelled and self._recipe.suits(case)
            examples = self._lesson(case, "held out", at).examples if synthetic else case.labelled
            if not examples:
                continue
            source = with_reference(case.dialogue, case.reference if reference else None)
            outputs = self._encoder.logits(source, [example.text for example in examples])
            for logits, example in zip(outputs, examples, strict=True):
                odds = error_odds(logits).double().cpu().numpy()
                wrong = None if example.tags is None else [tag is not Tag.O for tag in example.tags]
                seen.append(Observation(odds[:-1], wrong, example.faulty, odds[-1], example.missing))
        return seen

    def _calibrate(self, seen: list[Observation]) -> Calibration:
        return calibrate(seen, learned_missing=self._learned_missing)

    def _validate(self) -> Point:
        seen = self._observe(reference=False)
        fitted = self._calibrate(seen)
        point: Point = {}
        if words := [s for s in seen if s.wrong is not None]:
            marked = [p >= fitted.thresholds.word for s in words for p in fitted.word(s.odds)]
            gold = [wrong for s in words for wrong in s.wrong or ()]
            point["held_out_word_f1"] = float(f1_score(gold, marked, zero_division=0))
        summaries = [s for s in seen if s.faulty is not None]
        if len({s.faulty for s in summaries}) == 2:
            risks = [fitted.judgement(s.odds, s.odds).risk for s in summaries]
            point["held_out_auroc"] = float(roc_auc_score([s.faulty for s in summaries], risks))
        return point


def _new_classifier(config: Config, counts: Counter[Tag]) -> PairEncoder:
    assert config.train.model is not None
    model, tokenizer = load(
        AutoModelForTokenClassification,
        second_model(config.train.model, config.model),
        id2label=dict(enumerate(map(str, LABELS))),
        label2id={str(tag): index for index, tag in enumerate(LABELS)},
        ignore_mismatched_sizes=True,
    )
    encoder = PairEncoder(model, tokenizer)
    for name, module in model.named_modules():
        if name.endswith("attention.self.dropout"):  # drawing its mask is a tenth of a step on a CPU
            module.p = 0.0
    # Most of the weights, and too few words to learn from: their gradients would double a step's time.
    model.get_input_embeddings().requires_grad_(False)
    torch.manual_seed(config.seed)
    with torch.no_grad():
        model.classifier.weight.normal_(std=0.005)
        model.classifier.bias.copy_(torch.tensor([counts[tag] + 0.1 for tag in LABELS]).log_().log_softmax(0))
    return encoder
