"""Times one tagger in a process of its own, for `default_tagger.py speed`. Any release of inside-ray can run it.

python taggers.py inside-ray TAGGER < rows.json
python taggers.py fresh-weights FOLDER && python taggers.py lettucedetect FOLDER < rows.json
"""

import json
import resource
import sys
import time
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

LETTUCE_SHAPE = "answerdotai/ModernBERT-large"
WARM_UP = {"passages": ["The shop opens at nine."], "text": "The shop opens at ten.", "question": None}
Tag = Callable[[list[dict[str, Any]]], None]


def fresh_weights(folder: str) -> None:
    """Of the shape of LettuceDetect's large checkpoint. Only the config and the tokenizer are downloaded."""
    import transformers

    config = transformers.AutoConfig.from_pretrained(LETTUCE_SHAPE, num_labels=2)
    transformers.AutoModelForTokenClassification.from_config(config).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(LETTUCE_SHAPE).save_pretrained(folder)


def lettucedetect(folder: str) -> tuple[Tag, str]:
    """It has no batches: its `predict_prompt_batch` is a loop."""
    from lettucedetect.detectors.transformer import TransformerDetector

    detector = TransformerDetector(folder)

    def tag(rows: list[dict[str, Any]]) -> None:
        for row in rows:
            detector.predict(row["passages"], row["text"], row["question"], "spans")

    return tag, version("lettucedetect")


def inside_ray(name: str) -> tuple[Tag, str]:
    from inside_ray import Tagger, __version__

    tagger = Tagger(name)

    def tag(rows: list[dict[str, Any]]) -> None:
        results = tagger.tag(*([row[key] for row in rows] for key in ("passages", "text", "question")))
        if reasons := [result.unscored for result in results if result.unscored]:
            sys.exit(f"{name} left {len(reasons)} rows unscored, so its time does not compare: {reasons[0]}")

    return tag, __version__


def measure(tag: Tag, calls: list[list[dict[str, Any]]]) -> dict[str, float]:
    import torch

    tag([WARM_UP])
    started = time.perf_counter()
    cpu_before = time.process_time()
    for rows in calls:
        tag(rows)
    return {
        "seconds": time.perf_counter() - started,
        "cpu_seconds": time.process_time() - cpu_before,
        "peak_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9,
        "threads": torch.get_num_threads(),
    }


if __name__ == "__main__":
    command, argument = sys.argv[1:]
    if command == "fresh-weights":
        fresh_weights(argument)
    else:
        contender, release = {"inside-ray": inside_ray, "lettucedetect": lettucedetect}[command](argument)
        print(json.dumps({"version": release, **measure(contender, json.load(sys.stdin))}))
