"""The work loads of the speed benchmark."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inside_ray.config.schema import Data
from inside_ray.data.sources import Reading, read_rows
from inside_ray.summarisers.modes import MOST_TOKENS, summary_request


@dataclass(frozen=True)
class Workload:
    """The sizes are in questions, for one repeat on two cores. Where there are several, the fastest counts."""

    name: str
    settings: dict[str, Any]
    ours: int
    batched: tuple[int, ...] = ()  # transformers' batch sizes
    polygraph: tuple[int, ...] = ()  # its batch sizes
    llama: int = 0
    llama_clients: tuple[int, ...] = ()


def workloads(nq: str, coqa: str, samsum: str, scratch: Path) -> list[Workload]:
    dialogues: Any = read_rows(Data(sources=[samsum]), Reading.DIALOGUES)
    requests = scratch / "samsum.jsonl"
    requests.write_text("\n".join(json.dumps({"question": summary_request("plain", r.source)}) for r in dialogues))
    long = {"prompt.examples": "[]", "prompt.system": "", "sampling.max_new_tokens": MOST_TOKENS["plain"]}
    hot = {"sampling.temperature": 1, "sampling.top_k": 0, "sampling.top_p": 1}
    return [
        Workload("NQ", {"data.sources": nq}, 128, (8, 16, 32), (4, 8), 8, (1, 4)),
        Workload("CoQA", {"data.sources": coqa}, 64, (2, 4, 8), (2,), 16, (1,)),
        Workload("SAMSum", {"data.sources": str(requests), **long}, 8, (4, 8), (4,), 4, (4,)),
        Workload("NQ, hot", {"data.sources": nq, **hot}, 16),
    ]
