"""Times a trained tagger beside transformers' token-classification pipeline, on the same model and rows.

    python benchmarks/tagger_speed.py TAGGER_FOLDER FILE

Each contender runs in a process of its own, for its peak memory. Loading is not timed. Word F1 is binary,
at the tagger's threshold, where the file has labels.
"""

import argparse
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
from sklearn.metrics import f1_score

from inside_ray.config.schema import Data, Model
from inside_ray.data.sources import Reading, read_rows
from inside_ray.text.words import gold_tags, tidy


def ours(folder: str, rows: list[Any], int8: bool, shared: bool) -> tuple[float, list[Any]]:
    import torch

    from inside_ray.taggers.trained import TrainedTagger

    tagger = TrainedTagger(Model().beside(folder))
    if int8:  # not offered as a setting: it ruins DeBERTa's tags
        layers = tagger._reader.model.base_model.encoder.layer
        scheme = {torch.nn.Linear: torch.ao.quantization.per_channel_dynamic_qconfig}
        torch.ao.quantization.quantize_dynamic(layers, scheme, inplace=True)
    tagger.judge(rows[:1])
    started = time.perf_counter()
    judged: list[Any] = tagger.judge(rows) if shared else [tagger.judge([row])[0] for row in rows]
    return time.perf_counter() - started, [one.wrong >= tagger.cutoffs.word for one in judged]


def pipeline(folder: str, rows: list[Any], batch_size: int) -> tuple[float, list[Any]]:
    """The pipeline takes one text, so the pair is joined with the separator that the tokenizer would add."""
    import transformers

    tag = transformers.pipeline("token-classification", folder, ignore_labels=[])
    sources = [f"{row.source}{tag.tokenizer.sep_token}" for row in rows]
    texts = [source + tidy(row.text) for source, row in zip(sources, rows, strict=True)]
    tag(texts[:1])
    started = time.perf_counter()
    tag(texts, batch_size=batch_size)
    return time.perf_counter() - started, []


def measure(contender: Any, folder: str, source: str, limit: int, *options: Any) -> tuple[float, float, str]:
    rows: list[Any] = list(read_rows(Data(sources=[source]), Reading.SUMMARIES, limit))
    seconds, marks = contender(folder, rows, *options)
    pairs = [(gold[:-1], own) for row, own in zip(rows, marks, strict=False) if (gold := gold_tags(row))]
    f1 = "-"
    if pairs:
        f1 = f"{f1_score([tag != 'O' for gold, _ in pairs for tag in gold], np.concatenate([m for _, m in pairs])):.3f}"
    return len(rows) / seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, f1


CONTENDERS = {
    "pipeline, one at a time": (pipeline, 1),
    "pipeline, batches of 8": (pipeline, 8),
    "ours": (ours, False, True),
    "ours, int8": (ours, True, True),
    "ours, no source shared": (ours, False, False),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder")
    parser.add_argument("data")
    parser.add_argument("--rows", type=int, default=120)
    arguments = parser.parse_args()
    print("| | summaries a second | against the faster pipeline | peak GB | word F1 |\n|---|---|---|---|---|")
    results = {}
    for name, (contender, *options) in CONTENDERS.items():
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            task = pool.submit(measure, contender, arguments.folder, arguments.data, arguments.rows, *options)
            results[name] = task.result()
    best = max(speed for name, (speed, *_) in results.items() if name.startswith("pipeline"))
    for name, (speed, memory, f1) in results.items():
        print(f"| {name} | {speed:.1f} | {speed / best:.2f}x | {memory:.1f} | {f1} |")


if __name__ == "__main__":
    main()
