"""The `Plan`, and the jobs in it. `make.py` makes one, and `placement.py` fits it to the hardware."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from inside_ray.backends import BackendPart
from inside_ray.components import Fingerprint, Signal
from inside_ray.config.schema import Config, Sampling
from inside_ray.data.scan import Scan
from inside_ray.detectors.scorer import ScorerPart
from inside_ray.planning.hardware import Pool
from inside_ray.plugins import plugin_fingerprint
from inside_ray.runs.folder import Manifest, RunFolder, new_manifest
from inside_ray.sampling.request import Bounds
from inside_ray.stores import file_digest
from inside_ray.summarisers.part import SummariserPart
from inside_ray.taggers.part import TaggerPart


@dataclass(frozen=True)
class Answering:
    """Questions are answered and sampled, and the answers scored."""

    backend: BackendPart
    scorer: ScorerPart
    bounds: Bounds | None  # those of `clipping.path`
    batch_rows: int
    samplers: Pool = Pool()
    scorers: Pool = Pool()

    @property
    def self_check(self) -> bool:
        return Signal.SELF_CHECK in self.scorer.needs.signals

    @property
    def fingerprint(self) -> Fingerprint:
        fingerprint = self.backend.fingerprint | self.scorer.fingerprint
        if self.bounds:
            digest = hashlib.sha256(self.bounds.low.tobytes() + self.bounds.high.tobytes())
            fingerprint |= Fingerprint(digests={"thresholds file": digest.hexdigest()})
        return fingerprint | _thresholds_fingerprint(self.scorer)


@dataclass(frozen=True)
class Checking:
    """`Answering` for a `Detector`, where each call says whether it brings its answers."""

    answering: Answering
    scorers: Mapping[bool, ScorerPart]  # by whether the answers are given
    refusals: Mapping[bool, str]  # likewise: why there is no such scorer
    most_given_samples: int  # that count
    is_loaded: bool  # whether the model is the user's own object

    @property
    def fingerprint(self) -> Fingerprint:
        return self.answering.fingerprint


@dataclass(frozen=True)
class Rescoring:
    """`eval --from`: a stored run's signals are scored again, with no language model."""

    source: RunFolder
    stored: Manifest
    scorer: ScorerPart
    sampling: Sampling
    limit: int | None
    keep_signals: bool
    scorers: Pool

    @property
    def fingerprint(self) -> Fingerprint:
        scoring = self.scorer.fingerprint | _thresholds_fingerprint(self.scorer)
        return self.stored.fingerprint | scoring


@dataclass(frozen=True)
class Tagging:
    """Texts are tagged against their sources."""

    tagger: TaggerPart
    batch_rows: int
    taggers: Pool = Pool()

    @property
    def fingerprint(self) -> Fingerprint:
        return self.tagger.fingerprint | self.tagger.threshold_fingerprint


@dataclass(frozen=True)
class Summarising:
    """A summary is written of each source, and then tagged."""

    summariser: SummariserPart
    tagger: TaggerPart
    chooser: TaggerPart | None  # among candidates, where the tagger does not choose
    batch_rows: int
    writers: Pool = Pool()
    taggers: Pool = Pool()

    @property
    def shares_model(self) -> bool:
        """Whether the tagger asks the very copy of a local model that writes."""
        writer = self.summariser.backend
        is_local = writer.needs.gpu and writer.architecture == "causal"
        return self.tagger.asks_language_model and is_local

    @property
    def fingerprint(self) -> Fingerprint:
        digests = self.chooser.fingerprint.digests if self.chooser else {}
        choosing = Fingerprint(digests={f"choosing {name}": digests[name] for name in digests})
        writing = self.summariser.backend.model_fingerprint | self.summariser.fingerprint
        return writing | self.tagger.fingerprint | self.tagger.threshold_fingerprint | choosing


@dataclass(frozen=True)
class Plan:
    """All that is decided before a model loads. `inside-ray plan` prints it."""

    command: str
    config: Config  # with the defaults that suit the job; this is what a run stores
    plugins: tuple[str, ...]  # the modules that are loaded, by name
    scan: Scan | None = None  # the first pass over the data, where there is any
    notes: tuple[str, ...] = ()  # what the user should be told
    answering: Answering | None = None
    checking: Checking | None = None
    rescoring: Rescoring | None = None
    summarising: Summarising | None = None
    tagging: Tagging | None = None

    @property
    def fingerprint(self) -> Fingerprint:
        """All that changes the numbers. Raises if a model or file is not there."""
        fingerprint = Fingerprint()
        for job in (self.answering, self.checking, self.rescoring, self.summarising, self.tagging):
            if job:
                fingerprint |= job.fingerprint
        if self.scan:
            fingerprint |= Fingerprint(digests={"data": self.scan.digest})
        return fingerprint | plugin_fingerprint(self.plugins)

    def manifest(self) -> Manifest:
        """Of a new run of it."""
        manifest = new_manifest(self.command, self.config, self.fingerprint.digests)
        manifest.notes += self.notes
        if self.scan:
            manifest.columns = self.scan.columns
        if self.rescoring:
            manifest.columns = self.rescoring.stored.columns
        return manifest


def _thresholds_fingerprint(scorer: ScorerPart) -> Fingerprint:
    if not scorer.thresholds:
        return Fingerprint()
    return Fingerprint(digests={"file of `thresholds`": file_digest(Path(scorer.thresholds))})
