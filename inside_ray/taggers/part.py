"""A tagger as it is known before it loads."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

from inside_ray.components import Fingerprint, Locate, Needs
from inside_ray.config.schema import Model, Tagging
from inside_ray.taggers.judgement import RiskCutoffs, WordJudge

THRESHOLD_DIGEST = "calibrated threshold"


@dataclass(frozen=True)
class TaggerPart(ABC):
    asks_language_model: ClassVar[bool] = False
    takes_reference: ClassVar[bool] = False

    settings: Tagging
    model: Model  # says where its own models run
    flag_from: float | None = field(default=None, kw_only=True)  # a risk, from `calibrate`

    @property
    def needs(self) -> Needs:
        return Needs()

    @property
    def fingerprint(self) -> Fingerprint:
        """Raises if a model or file that it needs is not there."""
        return Fingerprint()

    @abstractmethod
    def build(self, locate: Locate) -> WordJudge: ...

    def load(self, locate: Locate = str) -> WordJudge:
        """With the calibrated threshold, or the user's cutoff for words, where there is one."""
        if self.flag_from is None:
            judge = self.build(locate)
            judge.cutoffs = judge.cutoffs.with_word(self.settings.threshold)
            return judge
        # Those that judge sentences take the riskiest one's for a text's risk, so one number serves both.
        settings = self.settings.model_copy(update={"threshold": self.flag_from})
        judge = replace(self, settings=settings).build(locate)
        judge.cutoffs = RiskCutoffs(self.flag_from, self.flag_from, judge.cutoffs.missing)
        return judge

    @property
    def threshold_fingerprint(self) -> Fingerprint:
        return Fingerprint(digests={} if self.flag_from is None else {THRESHOLD_DIGEST: repr(self.flag_from)})

    def placed(self, *, on_gpu: bool) -> Self:
        """Whole on one device, beside the job's language model."""
        device = "cuda" if on_gpu else "cpu"
        model = self.model.replace(device=device, gpus=None, shards=None, gpu_gb=None)
        return replace(self, model=model)

    def own_model(self, name: str) -> Model:
        return self.model.beside(name)
