"""Whether the chosen detectors, rules and thresholds can work, found out before any model loads."""

import hashlib
from operator import attrgetter
from pathlib import Path

from inside_ray.config.load import changed, check_holds
from inside_ray.config.schema import Config, Model
from inside_ray.detectors.acceptance import Acceptance
from inside_ray.detectors.plugins import load_plugins
from inside_ray.detectors.registry import Signal, find_detector
from inside_ray.errors import InsideRayError
from inside_ray.metrics.rules import find_rule
from inside_ray.models.checks import Inputs
from inside_ray.models.hub import describe_model
from inside_ray.models.probe import PROBE_FILE, Probe

_LOCAL_ONLY = {Signal.LOGITS, Signal.EMBEDDINGS, Signal.SELF_CHECK}
_SHORT_ANSWER_SETTINGS = {"prompt.stop": [], "prompt.examples": [], "prompt.system": "", "sampling.max_new_tokens": 128}


def checked_detectors(config: Config, *, given_answers: bool) -> Config:
    """Suits the default detectors to the job, and adds those that the thresholds or the combination read."""
    load_plugins(config.plugins)
    names = list(config.detectors)

    def servable(name: str) -> bool:
        """An endpoint gives text, and the log-probabilities of what it wrote itself."""
        needs = find_detector(name).needs
        return not needs & _LOCAL_ONLY and not (given_answers and {Signal.ANSWER, Signal.LOGPROBS} <= needs)

    if config.detectors == Config().detectors and not config.from_run:
        names = ["sequence_nll", "answer_overlap", *names] if given_answers else names
        names = [name for name in names if not config.api.base_url or servable(name)]
    if config.thresholds:
        names.append(Acceptance.read(config.thresholds).detector)
    if {"probe", "combination"} & set(names):
        if not config.scoring.probe:
            raise InsideRayError("probe and combination need scoring.probe=DIR, the folder of `train probe`")
        names += Probe.read(config.scoring.probe).detectors if "combination" in names else ()
    if any(Signal.SELF_CHECK in find_detector(name).needs for name in names):
        names.append("p_true")
    if config.api.base_url and (local := [name for name in names if not servable(name)]):
        raise InsideRayError(f"{local[0]} needs a local model: an endpoint does not give what it reads")
    if config.api.base_url and config.clipping.source != "off":
        raise InsideRayError("clipping needs a local model, not api.base_url")
    config = changed(config, {"detectors": names, "rules": [*config.rules, "rouge_l", "exact"]})
    _check_second_models(config)
    return _for_long_answers(config) if config.sentences else config


def _check_second_models(config: Config) -> None:
    needs = {signal for name in config.detectors for signal in find_detector(name).needs}
    scoring, rules = config.scoring, [name for name in config.rules if find_rule(name)]
    for name, wanted in (
        (scoring.bertscore_model, "selfcheckgpt" in config.detectors),
        (scoring.similarity_model, "similarity" in rules or Signal.SIMILARITY in needs),
        (scoring.nli_model, Signal.NLI in needs),
        (scoring.judge_model, "judge" in rules),
    ):
        if wanted:
            describe_model(Model(name=name))


def _for_long_answers(config: Config) -> Config:
    """Whatever the user left at its default, which is for short ones."""
    usual = Config()
    unset = {
        key: value for key, value in _SHORT_ANSWER_SETTINGS.items() if attrgetter(key)(config) == attrgetter(key)(usual)
    }
    return changed(config, unset)


def checked_fitted(config: Config) -> Inputs:
    """Once the model is pinned: thresholds and probes hold only for what they were made with."""
    files = {
        f"plugin {module.__name__}": Path(module.__file__) for module in load_plugins(config.plugins) if module.__file__
    }
    if config.thresholds:
        check_holds(config.thresholds, Acceptance.read(config.thresholds).holds_for, config)
        files["file of `thresholds`"] = Path(config.thresholds)
    if config.scoring.probe:
        check_holds(config.scoring.probe, Probe.read(config.scoring.probe).holds_for, config)
        files["probe"] = Path(config.scoring.probe, PROBE_FILE)
    return {name: hashlib.sha256(path.read_bytes()).hexdigest() for name, path in files.items()}
