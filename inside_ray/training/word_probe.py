"""Fits a joint BART's word probe to labelled texts, once the model is trained."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.special import logit
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

from inside_ray.records import Floats, Tag
from inside_ray.taggers.word_probe import CUES, FeatureReader, WordProbe, word_features
from inside_ray.training.examples import Case

LEAST_WORDS = 200  # of the wrong ones, and of the right ones
MOST_WORDS = 150_000  # their features are held in memory: 1 GB for bart-base
# Both were chosen by cross-validation.
PENALTY = 1e5
CUE_SCALE = 5.0  # the few cues are penalised less than the many states


@torch.no_grad()
def fit_word_probe(reader: FeatureReader, cases: Sequence[Case]) -> tuple[WordProbe | None, str]:
    """The probe, unless there are too few labels for one, and what the user should be told."""
    labels = np.array([tag is not Tag.O for case in cases for text in case.labelled for tag in text.tags or ()], bool)
    wrong = labels[:MOST_WORDS]
    if min(wrong.sum(), (~wrong).sum()) < LEAST_WORDS:
        return None, f"The tag head tags alone: a word probe needs {LEAST_WORDS} words labelled wrong, and right."
    reader.model.eval()
    features: list[Floats] = []
    words = 0
    by_case = ((case.source, [example.text for example in case.labelled if example.tags]) for case in cases)
    readings = [(source, texts) for source, texts in by_case if texts]
    for (source, texts), outputs in zip(readings, reader.logits(readings), strict=True):
        for text, rows in zip(texts, outputs, strict=True):
            features.append(word_features(source, text, rows))
            words += len(features[-1])
        if words >= len(wrong):
            break
    note = f"The word probe was fitted on {len(wrong):,} of the {len(labels):,} labelled words."
    return _ridge(np.concatenate(features)[: len(wrong)], wrong), note


def _ridge(features: Floats, wrong: np.ndarray) -> WordProbe:
    scaler = StandardScaler(copy=False).fit(features)
    scaler.scale_[:CUES] /= CUE_SCALE
    share = wrong.mean()
    # The target is the log-odds, to first order about the share of wrong words.
    target = logit(share) + (wrong - share) / (share * (1 - share))
    fitted = Ridge(PENALTY, copy_X=False).fit(scaler.transform(features), target)
    weights = fitted.coef_ / scaler.scale_
    return WordProbe(tuple(weights.tolist()), float(fitted.intercept_ - weights @ scaler.mean_))
