"""Fits the default tagger's model of omissions, and writes it into the package.

python benchmarks/fit_omissions.py samsum-train.json confit-samsum.csv refmatters-samsum-train.json

What matters in a source is learned from SAMSum's summaries. Three more weights come from those of CONFIT's rows
whose dialogues are in RefMatters' training split, so that its other rows stay held out. For those it prints what
the gold summary, which the tagger never has, would achieve.
"""

import json
import sys
from collections import Counter
from dataclasses import asdict, replace

import numpy as np
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from inside_ray.config.schema import Data
from inside_ray.data.sources import read_rows
from inside_ray.data.splits import dialogue_key
from inside_ray.taggers.grounded.file import SHIPPED_OMISSIONS
from inside_ray.taggers.grounded.omissions import Omissions, compression
from inside_ray.taggers.grounded.salience import SourceWords, source_words
from inside_ray.text.overlap import content_stems, index_of

LEAST_DIALOGUES = 10  # that have a stem, for it to get a prior; as many made-up ones smooth it
Lesson = tuple[SourceWords, set[str]]


def priors_of(lessons: list[Lesson]) -> dict[str, float]:
    seen = Counter(one for source, _ in lessons for one in source.stems)
    kept = Counter(one for source, said in lessons for one in source.stems if one in said)
    usual = kept.total() / seen.total()
    return {
        one: round(float(logit((kept[one] + LEAST_DIALOGUES * usual) / (count + LEAST_DIALOGUES)) - logit(usual)), 2)
        for one, count in sorted(seen.items())
        if count >= LEAST_DIALOGUES
    }


def coefficients(features: np.ndarray, labels: list[bool], strength: float) -> tuple[float, ...]:
    mean, spread = features.mean(0), features.std(0)
    fitted = LogisticRegression(C=strength).fit((features - mean) / spread, labels)
    weights = fitted.coef_[0] / spread
    return tuple(round(float(one), 4) for one in (*weights, fitted.intercept_[0] - weights @ mean))


def main(samsum: str, confit: str, refmatters: str) -> None:
    rows = [row for row in read_rows(Data(sources=[samsum], exclude=[confit])) if row.dialogue]
    lessons = [(source_words(index_of(row.passages)), content_stems(row.summary)) for row in rows]
    # The weights are fitted on dialogues that the priors have not seen.
    early, late = priors_of(lessons[:-3000]), lessons[-3000:]
    features = np.vstack([source.with_priors(early) for source, _ in late])
    salience = coefficients(features, [one in said for source, said in late for one in source.stems], 1)
    credits = ("SAMSum's training split (CC BY-NC-ND 4.0)", "CONFIT's labels of its dialogues (licence not stated)")
    model = Omissions(priors_of(lessons), salience, (0, 0, 0), 0, credits)

    allowed = {dialogue_key(row.dialogue) for row in read_rows(Data(sources=[refmatters]))}
    flagged = list(read_rows(Data(sources=[confit])))
    labelled = [row for row in flagged if dialogue_key(row.dialogue) in allowed]
    pairs = [(source_words(index_of(row.passages)), row.summary) for row in labelled]
    figures = np.array([(model.left_out(*pair)[0], compression(*pair)) for pair in pairs])
    labels = [row.missing for row in labelled]
    weights = coefficients(figures, labels, 0.1)
    model = replace(model, weights=weights, usual_compression=round(float(figures[:, 1].mean()), 4))
    SHIPPED_OMISSIONS.write_text(json.dumps(asdict(model), ensure_ascii=False, separators=(",", ":")) + "\n")
    for name, scores in (("left out", figures[:, 0]), ("compression", figures[:, 1]), ("both", figures @ weights[:2])):
        print(f"AUROC on the {len(labels)} fitted rows, {name}: {roc_auc_score(labels, scores):.3f}")
    others = [row for row in flagged if dialogue_key(row.dialogue) not in allowed]
    lacking = [len(content_stems(row.reference) - content_stems(row.summary)) for row in others]
    auroc = roc_auc_score([row.missing for row in others], lacking)
    print(f"AUROC on the {len(others)} other rows, by the count of the gold summary's stems they lack: {auroc:.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
