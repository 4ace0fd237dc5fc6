"""Every change that planning makes to the settings. What the user chose stays as it is."""

from inside_ray.backends import BackendPart
from inside_ray.config.schema import NO_MODEL, Config
from inside_ray.data.scan import Scan
from inside_ray.detectors import choice
from inside_ray.runs.folder import Manifest

LONG_ANSWER_TOKENS = 128


def as_begun(config: Config, begun: Manifest | None) -> Config:
    """A resumed run keeps its precision, whatever the hardware is now."""
    if begun is None or config.model.dtype != "auto":
        return config
    return with_dtype(config, begun.settings["model.dtype"])


def with_dtype(config: Config, dtype: str) -> Config:
    return config.replace(model=config.model.replace(dtype=dtype))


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


def with_detectors(config: Config, backend: BackendPart, *, given_answers: bool) -> Config:
    """Those that were chosen, or else the defaults that suit the job; and all that they read."""
    detectors = config.detectors
    if not (_is_chosen(config, "detectors") or config.from_run):
        detectors = choice.default_detectors(backend, given_answers=given_answers, sentences=config.sentences)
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
    return config.replace(rules=(*config.rules, "rouge_l", "exact"))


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
