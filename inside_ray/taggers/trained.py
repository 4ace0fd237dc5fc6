"""A token classifier from `train tagger`, or a BART from `train joint`, with its calibration."""

from collections.abc import Sequence
from pathlib import Path

import torch
from transformers import AutoModelForTokenClassification

from inside_ray.config.schema import Model
from inside_ray.models.hub import describe_model
from inside_ray.models.loading import load
from inside_ray.records import TextRow, Unscored
from inside_ray.taggers.calibration import Calibration, StoredCalibration
from inside_ray.taggers.judgement import Judgement, WordJudge, by_source, source_with_question
from inside_ray.taggers.readers.base import Reader, error_odds
from inside_ray.taggers.readers.encoder import PairEncoder
from inside_ray.taggers.readers.joint import JointBart, JointReader
from inside_ray.taggers.word_probe import ProbedReader, WordProbe


def with_reference(source: str, reference: str | None) -> str:
    return f"{source}\nSummary: {reference}" if reference else source


def judgement_of(logits: torch.Tensor, calibration: Calibration) -> Judgement:
    """From [words + 1, 6]."""
    odds = error_odds(logits).double().cpu().numpy()
    kinds = logits[:-1, 1:5].float().softmax(-1).cpu().numpy()
    return calibration.judgement(odds[:-1], kinds, odds[-1])


class TrainedTagger(WordJudge):
    def __init__(self, settings: Model, use_reference: bool = False) -> None:
        folder = Path(settings.name)
        stored = StoredCalibration.read(folder)
        self._reader: Reader
        if describe_model(settings).kind == "joint":
            bart = load(JointBart, settings)
            probe = WordProbe.read(folder)
            self._reader = ProbedReader(*bart, probe) if probe else JointReader(*bart)
        else:
            self._reader = PairEncoder(*load(AutoModelForTokenClassification, settings))
        self._reader.model.requires_grad_(False)
        self._use_reference = use_reference
        self._calibration = stored.with_reference if use_reference else stored.without_reference
        self.cutoffs = self._calibration.cutoffs

    @torch.inference_mode()
    def judge(self, rows: Sequence[TextRow]) -> list[Judgement | Unscored]:
        results: list[Judgement | Unscored] = [Unscored("the row has no reference summary")] * len(rows)
        groups = by_source(map(self._source, rows))
        readable = {source: indices for source, indices in groups.items() if source is not None}
        readings = [(source, [rows[index].text for index in indices]) for source, indices in readable.items()]
        for indices, outputs in zip(readable.values(), self._reader.logits(readings), strict=True):
            for index, logits in zip(indices, outputs, strict=True):
                results[index] = judgement_of(logits, self._calibration)
        return results

    def _source(self, row: TextRow) -> str | None:
        if not self._use_reference:
            return source_with_question(row)
        return with_reference(source_with_question(row), row.reference) if row.reference else None
