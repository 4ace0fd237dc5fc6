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
    """Sampling time is shared out by tokens. NLI is run once for all that use it, and each is charged for it whole."""
    tokens = {Signal.SAMPLES: cost.get("sample_tokens", 0), Signal.SELF_CHECK: cost.get("self_check_tokens", 0)}

    def seconds(name: str, method: Method) -> float:
        everything = Signal.SCORES in method.needs
        spared = sum(count for signal, count in tokens.items() if signal not in method.needs and not everything)
        share = 1 - spared / cost["tokens_forwarded"] if cost["tokens_forwarded"] else 1
        shared = [n for n, other in methods.items() if everything or n == name or method.needs & other.needs >= _GRAPH]
        return (cost["sampling_seconds"] * share + sum(cost.get(DETECTOR_SECONDS + n, 0) for n in shared)) / max(
            rows, 1
        )

    return {
        name: {"reads_answer": Signal.ANSWER in method.needs, "seconds": seconds(name, method)}
        for name, method in methods.items()
    }
