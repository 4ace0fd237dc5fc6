"""Taggers by name. Each imports its model's libraries only when it loads."""

import hashlib
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from inside_ray.backends import BackendPart, choose_backend
from inside_ray.components import Fingerprint, Locate, Needs
from inside_ray.config.schema import Model, Tagging
from inside_ray.errors import InsideRayError, unknown
from inside_ray.models.hub import describe_model
from inside_ray.sampling.settings import SamplerSettings
from inside_ray.stores import file_digest
from inside_ray.taggers.calibration import CALIBRATION_FILE, calibration_fingerprint
from inside_ray.taggers.frozen_head.file import HEAD_FILE, SHIPPED_HEAD, read_head
from inside_ray.taggers.grounded.weights import FOLDERS, SHIPPED, Kind, checker_files, has_checker, read_about
from inside_ray.taggers.judgement import WordJudge
from inside_ray.taggers.part import TaggerPart
from inside_ray.taggers.replying import ReplyingTagger
from inside_ray.taggers.templates import read_template
from inside_ray.taggers.trained_on import TrainedOn
from inside_ray.taggers.trivial import TRIVIAL_RULES, TrivialTagger

MEMORY_GB = 4  # a large encoder and its activations


class GroundedPart(TaggerPart):
    """With the weights that ship in the package, or with those of a folder."""

    def _files(self, locate: Locate = str) -> dict[Kind, Path]:
        name = self.settings.name
        return checker_files(FOLDERS.get(name) or Path(locate(name)))

    @property
    def needs(self) -> Needs:
        """The multilingual models are fetched by the first text that needs them."""
        english = read_about(self._files()["english"])
        return Needs((self.settings.name, english.backbone, english.embedder), gpu=True, memory_gb=MEMORY_GB)

    @property
    def fingerprint(self) -> Fingerprint:
        weights = {f"tagger's {kind} weights": file_digest(path) for kind, path in self._files().items()}
        return Fingerprint(digests={"tagger": " ".join(map(_revision, self.needs.files[1:]))} | weights)

    def build(self, locate: Locate) -> WordJudge:
        from inside_ray.taggers.grounded.checker import Checker
        from inside_ray.taggers.grounded.tagger import GroundedTagger

        def load(kind: Kind) -> Checker:
            path = self._files(locate)[kind]
            checker = Checker.read(self.model, path, locate(read_about(path).backbone))
            checker.network.compress()
            return checker

        return GroundedTagger(load, self.settings.threshold)


class FrozenHeadPart(TaggerPart):
    def _file(self, locate: Locate = str) -> Path:
        name = self.settings.name
        return SHIPPED_HEAD if name in TAGGERS else Path(locate(name), HEAD_FILE)

    @property
    def needs(self) -> Needs:
        backbone = read_head(self._file()).backbone
        return Needs((self.settings.name, backbone), gpu=True, memory_gb=MEMORY_GB)

    @property
    def fingerprint(self) -> Fingerprint:
        head = file_digest(self._file())
        return Fingerprint(digests={"tagger": _revision(self.needs.files[1]), "tagger's head": head})

    def build(self, locate: Locate) -> WordJudge:
        from inside_ray.taggers.frozen_head.tagger import FrozenHeadTagger

        path = self._file(locate)
        return FrozenHeadTagger(path, self.own_model(locate(read_head(path).backbone)), self.settings.threshold)


@dataclass(frozen=True)
class PromptedPart(TaggerPart):
    asks_language_model = True

    backend: BackendPart  # pinned

    def placed(self, *, on_gpu: bool) -> Self:
        part = TaggerPart.placed(replace(self, model=self.backend.settings.model), on_gpu=on_gpu)
        return replace(part, backend=self.backend.with_model(part.model))

    @property
    def needs(self) -> Needs:
        model = self.backend.needs
        copy_gb = math.inf if model.gpu else 0  # no GPU is planned to hold a second copy of the language model
        return replace(model, files=(*model.files, self.settings.prompt), memory_gb=copy_gb)

    @property
    def fingerprint(self) -> Fingerprint:
        template = hashlib.sha256(repr(read_template(self.settings.prompt)).encode()).hexdigest()
        return Fingerprint(digests={"tagger's template": template}) | self.backend.model_fingerprint

    def build(self, locate: Locate) -> WordJudge:
        template, backend = read_template(locate(self.settings.prompt)), self.backend.load(locate)
        if backend.sampler is None:
            return ReplyingTagger(template, backend)
        from inside_ray.taggers.constrained import ConstrainedTagger

        return ConstrainedTagger(template, backend.sampler)


class ModelPart(TaggerPart):
    """One whose name is that of its model."""

    @property
    def needs(self) -> Needs:
        return Needs((self.settings.name,), gpu=True, memory_gb=MEMORY_GB)

    @property
    def fingerprint(self) -> Fingerprint:
        return Fingerprint(digests={"tagger": _revision(self.settings.name)})


class TrainedPart(ModelPart):
    takes_reference = True

    @property
    def fingerprint(self) -> Fingerprint:
        return super().fingerprint | calibration_fingerprint(Path(self.settings.name), "tagger")

    def build(self, locate: Locate) -> WordJudge:
        from inside_ray.taggers.trained import TrainedTagger

        return TrainedTagger(self.own_model(locate(self.settings.name)), self.settings.use_reference)


class LettucePart(ModelPart):
    def build(self, locate: Locate) -> WordJudge:
        from inside_ray.taggers.lettuce import LettuceTagger

        return LettuceTagger(self.own_model(locate(self.settings.name)))


class ClassifierPart(ModelPart):
    def build(self, locate: Locate) -> WordJudge:
        from inside_ray.taggers.classifier import ClassifierTagger

        return ClassifierTagger(self.own_model(locate(self.settings.name)))


class TrivialPart(TaggerPart):
    def build(self, locate: Locate) -> WordJudge:
        return TrivialTagger(self.settings.name)


TAGGERS: dict[str, type[TaggerPart]] = {
    **dict.fromkeys(FOLDERS, GroundedPart),
    "noncommercial": FrozenHeadPart,
    "prompted": PromptedPart,
    **dict.fromkeys(TRIVIAL_RULES, TrivialPart),
}


def choose_tagger(settings: Tagging, language_model: SamplerSettings) -> TaggerPart:
    """Only a tagger that asks the language model gets a back end. The others run on its device."""
    kind = _find(settings.name)
    if settings.use_reference and not kind.takes_reference:
        raise InsideRayError(f"tagger.use_reference is for a trained tagger, not {settings.name}")
    if kind is PromptedPart:
        return PromptedPart(settings, language_model.model, choose_backend(language_model).pinned())
    return kind(settings, language_model.model)


def trained_on(name: str) -> TrainedOn:
    """What a tagger is known to have been fitted on."""
    if name in FOLDERS:
        return TrainedOn.read(SHIPPED)
    return TrainedOn() if name in TAGGERS else TrainedOn.read(Path(name))


def _find(name: str) -> type[TaggerPart]:
    if name in TAGGERS:
        return TAGGERS[name]
    if (Path(name) / CALIBRATION_FILE).is_file():
        return TrainedPart
    if (Path(name) / HEAD_FILE).is_file():
        return FrozenHeadPart
    if has_checker(Path(name)):
        return GroundedPart
    if name == "surprise":
        raise InsideRayError("the tagger surprise has been removed. Use --tagger grounded, the default")
    if not Path(name).is_dir() and "/" not in name:
        raise unknown("tagger", name, TAGGERS)
    config = (
        {}
        if Path(name).is_dir() and not Path(name, "config.json").exists()
        else describe_model(Model(name=name)).config
    )
    architectures = " ".join(config.get("architectures") or ())
    if "ForSequenceClassification" in architectures:
        return ClassifierPart
    if "ForTokenClassification" in architectures and len(config.get("id2label", "01")) == 2:
        return LettucePart
    raise InsideRayError(
        f"{name} is no tagger. Give a finished folder of `train tagger` or `train joint`, a token classifier with two "
        "labels as LettuceDetect's are, or an NLI or fact-checking sequence classifier"
    )


def _revision(name: str) -> str:
    return describe_model(Model(name=name)).revision
