"""A token classifier from `train tagger`, or a BART from `train joint`, with its thresholds."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from pydantic import TypeAdapter
from transformers import AutoModelForTokenClassification

from inside_ray.config.schema import Config
from inside_ray.errors import InsideRayError, check_version, first_line
from inside_ray.faithfulness.calibration import Calibration
from inside_ray.faithfulness.encoder import PairEncoder
from inside_ray.faithfulness.joint import JointBart, JointReader
from inside_ray.faithfulness.reading import error_odds
from inside_ray.faithfulness.registry import THRESHOLDS_FILE
from inside_ray.faithfulness.tagger import Judgement, by_source
from inside_ray.models.hub import describe_model
from inside_ray.models.loading import load, second_model
from inside_ray.records import SummaryRow, Unscored

THRESHOLDS_VERSION = 1


@dataclass(frozen=True)
class StoredThresholds:
    without_reference: Calibration
    with_reference: Calibration
    format_version: int = THRESHOLDS_VERSION

    def save(self, folder: Path) -> None:
        (folder / THRESHOLDS_FILE).write_bytes(TypeAdapter(StoredThresholds).dump_json(self, indent=2))

    @classmethod
    def read(cls, folder: Path) -> "StoredThresholds":
        path = folder / THRESHOLDS_FILE
        try:
            stored = json.loads(path.read_bytes())
            check_version(str(path), stored.get("format_version"), THRESHOLDS_VERSION)
            return TypeAdapter(cls).validate_python(stored)
        except (OSError, ValueError, AttributeError) as error:
            raise InsideRayError(f"cannot read {path}: {first_line(error)}") from error


def with_reference(dialogue: str, reference: str | None) -> str:
    return f"{dialogue}\nSummary: {reference}" if reference else dialogue


def judgement_of(logits: torch.Tensor, calibration: Calibration) -> Judgement:
    """From [words + 1, 6]."""
    odds = error_odds(logits).double().cpu().numpy()
    return calibration.judgement(odds[:-1], logits[:-1, 1:5].float().softmax(-1).cpu().numpy(), odds[-1])


class TrainedTagger:
    def __init__(self, config: Config) -> None:
        settings = config.tagger
        stored = StoredThresholds.read(Path(settings.name))
        source = second_model(settings.name, config.model)
        joint = describe_model(source).kind == "joint"
        model, tokenizer = load(JointBart if joint else AutoModelForTokenClassification, source)
        model.requires_grad_(False)
        self._reader = (JointReader if joint else PairEncoder)(model, tokenizer)
        self._use_reference = settings.use_reference
        self._calibration = stored.with_reference if settings.use_reference else stored.without_reference
        self.thresholds = self._calibration.thresholds

    @torch.inference_mode()
    def judge(self, rows: Sequence[SummaryRow]) -> list[Judgement | Unscored]:
        results: list[Judgement | Unscored] = [Unscored("the row has no reference summary")] * len(rows)
        usable = [index for index, row in enumerate(rows) if row.reference or not self._use_reference]
        sources = [with_reference(rows[i].dialogue, rows[i].reference if self._use_reference else None) for i in usable]
        for source, members in by_source(sources).items():
            indices = [usable[member] for member in members]
            outputs = self._reader.logits(source, [rows[index].summary for index in indices])
            for index, logits in zip(indices, outputs, strict=True):
                results[index] = judgement_of(logits, self._calibration)
        return results
