"""Every change that planning makes to the settings. What the user chose stays as it is."""

from collections.abc import Set

from inside_ray.backends import BackendPart
from inside_ray.config.schema import NO_MODEL, Config
from inside_ray.data.scan import Scan
from inside_ray.detectors import choice
from inside_ray.detectors.risk import RISK
from inside_ray.detectors.votes import SELF_CONSISTENCY
from inside_ray.metrics.answers import BASELINES
from inside_ray.metrics.rules import FINAL_ANSWER
from inside_ray.runs.folder import Manifest

LONG_ANSWER_TOKENS = 128
_PAPERS_RULES = ("rouge_l", "exact")
# A letter's probability says more than ten draws of it. A working's likelihood is mostly its wording's.
_EXAM_DETECTORS = {
    "choice": (RISK, "sequence_nll", SELF_CONSISTENCY, "eigenscore", "ln_entropy", *BASELINES),
    "worked": (RISK, SELF_CONSISTENCY, "eigenscore", "perplexity", "sequence_nll", *BASELINES),
}


def as_begun(config: Config, begun: Manifest | None) -> Config:
    """A resumed run keeps its precision, whatever the hardware is now."""
    if begun is None or config.model.dtype != "auto":
        return config
    return with_dtype(config, begun.settings["model.dtype"])


def with_dtype(config: Config, dtype: str) -> Config:
    return config.replace(model=config.model.replace(dtype=dtype))


def kinds_asked(config: Config, kinds: Set[str]) -> Set[str]:
    """`kinds` are those that the rows have by their form."""
    return kinds if config.prompt.kind == "auto" else {config.prompt.kind}


def for_kinds(config: Config, kinds: Set[str]) -> Config:
    """A choice or a worked answer is judged by its final answer."""
    kinds = kinds_asked(config, kinds)
    if kinds <= {"short"}:
        return config
    chosen = config.rules if _is_chosen(config, "rules") else ()
    return config.replace(rules=(*chosen, FINAL_ANSWER, *(_PAPERS_RULES if "short" in kinds else ())))


def for_data(config: Config, scan: Scan) -> Config:
    """Labels are used. With given samples no model is loaded, and every sample counts."""
    if scan.labelled_sentences and "sentences" not in config.model_fields_set:
        config = config.replace(sentences=True)
    if scan.labelled and "given" not in config.rules:
        config = config.replace(rules=("given", *config.rules))
    if not scan.most_samples:
        return config
    if "name" not in config.model.model_fields_set and not config.api.base_url:
        config = config.replace(model=config.model.replace(name=NO_MODEL))
    if "k" not in config.sampling.model_fields_set:
        config = config.replace(sampling=config.sampling.replace(k=scan.most_samples))
    return config


def for_long_answers(config: Config) -> Config:
    """With `sentences`: the prompt's defaults, and the limit on tokens, are for short ones."""
    if not config.sentences:
        return config
    prompt = config.prompt.replace(
        stop=config.prompt.stop if "stop" in config.prompt.model_fields_set else (),
        examples=config.prompt.examples or (),
        system=config.prompt.system or "",
    )
    most_tokens = config.sampling.max_new_tokens or LONG_ANSWER_TOKENS
    return config.replace(prompt=prompt, sampling=config.sampling.replace(max_new_tokens=most_tokens))


def with_detectors(
    config: Config, backend: BackendPart, *, given_answers: bool, kinds: Set[str] = frozenset()
) -> Config:
    """Those that were chosen, or else the defaults that suit the job; and all that they read."""
    detectors = config.detectors
    if not (_is_chosen(config, "detectors") or config.from_run):
        detectors = choice.default_detectors(backend, given_answers=given_answers, sentences=config.sentences)
        detectors = _suited(detectors, kinds_asked(config, kinds))
    detectors = choice.choose_detectors(
        detectors, backend, given_answers=given_answers, thresholds=config.thresholds, probe=config.scoring.probe
    )
    if detectors != config.detectors:  # else they stay unset, for a sweep plans each point twice
        config = config.replace(detectors=detectors)
    if config.sentences:
        names = config.sentence_detectors
        if not _is_chosen(config, "sentence_detectors"):
            names = choice.default_sentence_detectors(backend, given_answers=given_answers)
        names = choice.choose_sentence_detectors(
            names, backend, given_answers=given_answers, thresholds=config.thresholds
        )
        config = config.replace(sentence_detectors=names)
    return config if FINAL_ANSWER in config.rules else config.replace(rules=(*config.rules, *_PAPERS_RULES))


def _suited(served: tuple[str, ...], kinds: Set[str]) -> tuple[str, ...]:
    """`served` are the defaults for short questions that the back end serves."""
    if kinds <= {"short"}:
        return served
    served = (*served, SELF_CONSISTENCY)
    return served if len(kinds) > 1 else tuple(name for name in _EXAM_DETECTORS[min(kinds)] if name in served)


def with_backend(config: Config, backend: BackendPart) -> Config:
    """What the back end has settled: its model's path and revision, and the embedding layer."""
    return config.replace(model=backend.settings.model, embedding=backend.settings.embedding)


def with_stored_layer(config: Config, stored: Config) -> Config:
    """`eval --from` reads the embedding layer that its run stored."""
    if config.embedding.layer is not None:
        return config
    return config.replace(embedding=config.embedding.replace(layer=stored.embedding.layer))


def _is_chosen(config: Config, key: str) -> bool:
    """A stored config lists every key, so the default that it wrote down is no choice."""
    if "format_version" in config.model_fields_set:
        return getattr(config, key) != Config.model_fields[key].default
    return key in config.model_fields_set
