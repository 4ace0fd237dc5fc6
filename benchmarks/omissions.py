"""Calibrates the default tagger's chance that a summary leaves something out, and measures it.

python benchmarks/omissions.py confit-samsum.csv refmatters-samsum-train.json

The three constants come from CONFIT's rows whose dialogues are in RefMatters' training split. Its other rows measure.
"""

import sys

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from inside_ray.config.schema import Data
from inside_ray.data.sources import read_rows
from inside_ray.data.splits import source_key
from inside_ray.metrics.score_tables import binned_error
from inside_ray.taggers.grounded.omissions import compression, left_out
from inside_ray.text.overlap import index_of


def main(confit: str, refmatters: str) -> None:
    allowed = {source_key(row.source) for row in read_rows(Data(sources=[refmatters]))}
    rows = list(read_rows(Data(sources=[confit])))
    pairs = [(index_of(row.passages), row.text) for row in rows]
    figures = np.array([(left_out(*pair)[0], compression(*pair)) for pair in pairs])
    labels = np.array([row.missing for row in rows])
    fitting = np.array([source_key(row.source) in allowed for row in rows])
    fitted = LogisticRegression().fit(figures[fitting], labels[fitting])
    print("CALIBRATION =", tuple(round(float(weight), 2) for weight in (*fitted.coef_[0], *fitted.intercept_)))
    chances = fitted.predict_proba(figures)[:, 1]
    lengths = np.array([-len(row.text.split()) for row in rows])
    for name, scores in (("the chance", chances), ("compression", figures[:, 1]), ("length", lengths)):
        print(f"AUROC of {name} on {sum(~fitting)} other rows: {roc_auc_score(labels[~fitting], scores[~fitting]):.3f}")
    print(f"calibration error: {binned_error(chances[~fitting], labels[~fitting]):.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
