"""What each detector of a run looked at, and what it would cost alone."""

from collections.abc import Mapping
from typing import Any

from inside_ray.components import Signal
from inside_ray.detectors.registry import Method
from inside_ray.records import Generation

DETECTOR_SECONDS = "detector_seconds/"  # starts a key of a run's cost
SENTENCE_SECONDS = "sentence_seconds/"  # likewise, for sentence detectors
_GRAPH = {Signal.NLI, Signal.SAMPLES}  # detectors that need both share their NLI verdicts


def sample_tokens(generation: Generation) -> int:
    """The nodes of the question's tree that only its samples stand on."""
    nodes: dict[tuple[int, int], int] = {}  # by parent and token
    for completion in (generation.answer, *generation.samples, *generation.clipped):
        node = 0
        for token in completion.token_ids[: completion.length]:
            node = nodes.setdefault((node, token), len(nodes) + 1)
    return len(nodes) - len(generation.answer.token_ids[: generation.answer.length])


def detector_costs(methods: Mapping[str, Method], cost: Mapping[str, float], rows: int) -> dict[str, dict[str, Any]]:
    """Sampling time is shared out by tokens. Each detector that uses NLI is charged for all of it."""
    tokens = {Signal.SAMPLES: "sample_tokens", Signal.SELF_CHECK: "self_check_tokens"}
    costs = {}
    for name, method in methods.items():
        if Signal.SCORES in method.needs:  # it reads all the others
            spared, shared = 0.0, list(methods)
        else:
            spared = sum(cost.get(key, 0) for signal, key in tokens.items() if signal not in method.needs)
            shared = [other for other in methods if other == name or method.needs & methods[other].needs >= _GRAPH]
        share = 1 - spared / cost["tokens_forwarded"] if cost["tokens_forwarded"] else 1
        scoring = sum(cost.get(DETECTOR_SECONDS + other, 0) for other in shared)
        seconds = (cost["sampling_seconds"] * share + scoring) / max(rows, 1)
        costs[name] = {"reads_answer": Signal.ANSWER in method.needs, "seconds": seconds}
    return costs
