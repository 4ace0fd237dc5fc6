"""A token classifier from `train tagger`, or a BART from `train joint`, with its calibration."""

from collections.abc import Sequence
from pathlib import Path

import torch
from transformers import AutoModelForTokenClassification

from inside_ray.config.schema import Model
from inside_ray.models.hub import describe_model
from inside_ray.models.loading import load
from inside_ray.progress import reported
from inside_ray.records import TextRow, Unscored
from inside_ray.taggers.calibration import Calibration, StoredCalibration
from inside_ray.taggers.judgement import Judgement, by_source
from inside_ray.taggers.readers.base import Reader, error_odds
from inside_ray.taggers.readers.encoder import PairEncoder
from inside_ray.taggers.readers.joint import JointBart, JointReader
from inside_ray.taggers.word_probe import ProbedReader, WordProbe


def with_reference(dialogue: str, reference: str | None) -> str:
    return f"{dialogue}\nSummary: {reference}" if reference else dialogue


def judgement_of(logits: torch.Tensor, calibration: Calibration) -> Judgement:
    """From [words + 1, 6]."""
    odds = error_odds(logits).double().cpu().numpy()
    return calibration.judgement(odds[:-1], logits[:-1, 1:5].float().softmax(-1).cpu().numpy(), odds[-1])


class TrainedTagger:
    def __init__(self, source: Model, use_reference: bool = False) -> None:
        stored = StoredCalibration.read(Path(source.name))
        joint = describe_model(source).kind == "joint"
        model, tokenizer = load(JointBart if joint else AutoModelForTokenClassification, source)
        model.requires_grad_(False)
        self._reader: Reader = (JointReader if joint else PairEncoder)(model, tokenizer)
        if joint and (probe := WordProbe.read(Path(source.name))):
            self._reader = ProbedReader(model, tokenizer, probe)
        self._use_reference = use_reference
        self._calibration = stored.with_reference if use_reference else stored.without_reference
        self.cutoffs = self._calibration.cutoffs

    @torch.inference_mode()
    def judge(self, rows: Sequence[TextRow]) -> list[Judgement | Unscored]:
        results: list[Judgement | Unscored] = [Unscored("the row has no reference summary")] * len(rows)
        usable = [index for index, row in enumerate(rows) if row.reference or not self._use_reference]
        sources = [with_reference(rows[i].source, rows[i].reference if self._use_reference else None) for i in usable]
        for source, members in reported(by_source(sources).items()):
            indices = [usable[member] for member in members]
            outputs = self._reader.logits(source, [rows[index].text for index in indices])
            for index, logits in zip(indices, outputs, strict=True):
                results[index] = judgement_of(logits, self._calibration)
        return results
