"""What thresholds or a probe hold for, if they are fitted to a stored run's scores."""

from inside_ray.backends.base import settings_fingerprint
from inside_ray.backends.registry import sampler_settings
from inside_ray.components import ASKING, Fingerprint
from inside_ray.detectors.scorer import scoring_fingerprint
from inside_ray.runs.stored import StoredRun

_DIGESTS = ("content of", "probe", "plugin", ASKING)


def scores_fingerprint(run: StoredRun) -> Fingerprint:
    manifest = run.folder.manifest()
    assert manifest is not None
    digests = {name: digest for name, digest in manifest.inputs.items() if name.startswith(_DIGESTS)}
    sampling = settings_fingerprint(sampler_settings(run.config))
    scoring = scoring_fingerprint(run.config.eigenscore, run.config.scoring)
    return sampling | scoring | Fingerprint(digests=digests)
