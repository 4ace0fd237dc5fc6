"""Teaching a six-way tag head, and calibrating it on held-out rows; whichever model it sits on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from random import Random

import torch
from scipy.special import logsumexp
from sklearn.metrics import roc_auc_score
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from inside_ray.models.batches import batches, limits_for
from inside_ray.records import Tag
from inside_ray.taggers.calibration import Calibration, StoredCalibration, probe_digest
from inside_ray.taggers.readers.base import LABELS, Reader, Reading, error_odds
from inside_ray.taggers.trained import with_reference
from inside_ray.training.calibrating import Observation, calibrate, cross_fitted_word_f1
from inside_ray.training.examples import Case, Example, has_peoples_labels
from inside_ray.training.loop import Point
from inside_ray.training.recipes import Lesson, Recipe

CLASS_WEIGHT_POWER = 0.35  # a tag's weight is (words tagged O / words with the tag) to this power
TEXT_WEIGHT = 2.0  # a text's own label counts as much as this many words
WORDS_IN_A_LESSON = 200  # a fixed divisor, so that a word weighs the same in a short lesson and a long one


class TagTeacher:
    def __init__(self, reader: Reader, recipe: Recipe, sample: Sequence[Case], held_out: Sequence[Case]) -> None:
        """The lessons of `sample` show how rare each tag is."""
        self._reader = reader
        self._recipe = recipe
        self._held_out = held_out
        self._fitted: Calibration | None = None  # for the weights as they are now
        lessons = [recipe.lesson(case, Random(at)) for at, case in enumerate(sample)]
        examples = [example for lesson in lessons for example in lesson.examples]
        self._counts = Counter(tag for example in examples for tag in example.tags or ())
        self._counts[Tag.M] = sum(bool(example.missing) for example in examples)
        weights = [(max(self._counts[Tag.O], 1) / max(self._counts[tag], 1)) ** CLASS_WEIGHT_POWER for tag in LABELS]
        self._weights = torch.tensor(weights)

    @torch.no_grad()
    def reset(self, head: torch.nn.Linear, seed: int) -> None:
        """A new head starts out saying how common each tag is."""
        torch.manual_seed(seed)
        head.weight.normal_(std=0.005)
        head.bias.copy_(torch.tensor([self._counts[tag] + 0.1 for tag in LABELS]).log_().log_softmax(0))

    def tag_with(self, reader: Reader) -> None:
        """The finished model tags through this reader, so it is the one to measure and calibrate."""
        self._reader = reader
        self._fitted = None

    def losses(self, lessons: Sequence[Lesson]) -> Iterator[torch.Tensor]:
        """Their sum is that of the lessons' losses. Each is of as many lessons as one pass holds."""
        self._fitted = None
        reader = self._reader
        for batch in batches(lessons, lambda lesson: reader.length(_reading(lesson)), limits_for(reader.model)):
            outputs = chain.from_iterable(reader.logits(list(map(_reading, batch))))
            examples = [example for lesson in batch for example in lesson.examples]
            yield torch.stack(list(map(self._loss, outputs, examples))).sum() / WORDS_IN_A_LESSON

    def _loss(self, logits: torch.Tensor, example: Example) -> torch.Tensor:
        loss = logits.new_zeros(())
        if example.tags:
            labels = torch.tensor(list(map(LABELS.index, example.tags)))
            loss = cross_entropy(logits[:-1], labels, self._weights, reduction="sum")
        odds = error_odds(logits)
        for score, label in ((odds[:-1].max(), example.faulty), (odds[-1], example.missing)):
            if label is not None:
                loss = loss + TEXT_WEIGHT * binary_cross_entropy_with_logits(score, score.new_tensor(label))
        if example.missing is not None:  # keeps the word tags off [EOS] for those who take the argmax
            loss = loss - logits[-1].log_softmax(-1)[[0, 5]].logsumexp(0)
        return loss

    def figures(self) -> Point:
        """Only against people's labels: agreement with a teacher, or with planted errors, is no such figure."""
        if not has_peoples_labels(self._held_out):
            return {}
        by_source = self._observe(reference=False)
        self._fitted = self._calibrate(by_source)
        point: Point = {}
        if (f1 := cross_fitted_word_f1(by_source)) is not None:
            point["held_out_word_f1"] = f1
        texts = [text for texts in by_source for text in texts if text.faulty is not None]
        if len({text.faulty for text in texts}) == 2:
            odds = [logsumexp(text.odds) for text in texts]  # before any fit to these rows
            point["held_out_auroc"] = float(roc_auc_score([text.faulty for text in texts], odds))
        return point

    def save_calibration(self, folder: Path) -> None:
        """Any word probe is already in the folder."""
        plain = self._fitted or self._calibrate(self._observe(reference=False))
        with_gold = self._calibrate(self._observe(reference=True))
        StoredCalibration(plain, with_gold, probe_digest(folder)).save(folder)

    @torch.no_grad()
    def _observe(self, reference: bool) -> list[list[Observation]]:
        """By source: its labels where there are any, else the recipe's own examples; so too for M."""
        self._reader.model.eval()
        labelled = [case for case in self._held_out if case.labelled]
        knows_missing = any(example.missing is not None for case in labelled for example in case.labelled)
        readings = []
        by_source = []
        for at, case in enumerate(labelled or self._held_out):
            examples = list(case.labelled)
            if self._recipe.suits(case) and case.may_corrupt and not knows_missing:
                made = self._recipe.lesson(case, Random(at), as_given=True).examples
                if labelled:  # they serve for M alone
                    made = [replace(new, tags=None, faulty=None) for new in made if new.missing is not None]
                examples += made
            if examples:
                source = with_reference(case.source, case.reference if reference else None)
                readings.append((source, [example.text for example in examples]))
                by_source.append(examples)
        outputs = zip(self._reader.logits(readings), by_source, strict=True)
        return [list(map(_observation, logits, examples)) for logits, examples in outputs]

    def _calibrate(self, by_source: list[list[Observation]]) -> Calibration:
        texts = [text for texts in by_source for text in texts]
        return calibrate(texts, learned_missing=self._counts[Tag.M] > 0)


def _reading(lesson: Lesson) -> Reading:
    return lesson.source, [example.text for example in lesson.examples]


def _observation(logits: torch.Tensor, example: Example) -> Observation:
    odds = error_odds(logits).double().numpy()
    wrong = None if example.tags is None else [tag is not Tag.O for tag in example.tags]
    return Observation(odds[:-1], wrong, example.faulty, odds[-1], example.missing)
