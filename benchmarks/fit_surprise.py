"""Fits the constants at the top of inside_ray/taggers/surprise.py to summaries with labelled spans.

    python benchmarks/fit_surprise.py refmatters-samsum-train.json --rows 800

Give it training data only.
"""

import argparse
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from inside_ray.config.load import build_config
from inside_ray.config.schema import Tagging
from inside_ray.data.sources import Reading, read_rows
from inside_ray.records import Unscored
from inside_ray.taggers.calibration import Observation, calibrate
from inside_ray.taggers.surprise import SIGNALS, SurpriseTagger
from inside_ray.text.words import gold_tags


def fit(signals: list[Any], rows: list[Any]) -> None:
    usable = [(own, row) for own, row in zip(signals, rows, strict=True) if not isinstance(own, Unscored)]
    wrong = [[tag != "O" for tag in (gold_tags(row) or [])[:-1]] for _, row in usable]
    model = LogisticRegression(max_iter=1000).fit(np.concatenate([own for own, _ in usable]), np.concatenate(wrong))
    weights = model.coef_[0].round(2)
    seen = [Observation(own @ weights, gold, row.faulty) for (own, row), gold in zip(usable, wrong, strict=True)]
    print(dict(zip(SIGNALS, weights.tolist(), strict=True)))
    print(calibrate(seen, learned_missing=False))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--rows", type=int)
    parser.add_argument("--model", default=Tagging().model)
    arguments = parser.parse_args()
    config = build_config({"data.sources": [arguments.data], "limit": arguments.rows, "tagger.model": arguments.model})
    rows: list[Any] = [
        row
        for row in read_rows(config.data, Reading.SUMMARIES, config.limit)
        if getattr(row, "spans", None) is not None
    ]
    models = map(config.model.beside, (config.tagger.model, config.tagger.nli_model))
    fit(SurpriseTagger(*models).signals(rows), rows)


if __name__ == "__main__":
    main()
