"""Metrics against scikit-learn, SciPy, rouge-score and seqeval."""

import numpy as np
import pyarrow as pa
import pytest
import seqeval.metrics
from hypothesis import given
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer
from scipy.stats import pearsonr
from sklearn import metrics

from inside_ray.metrics.answers import answer_metrics
from inside_ray.metrics.bootstrap import Resampling, estimate, mean
from inside_ray.metrics.ranking import Ranking, pearson
from inside_ray.metrics.rouge import ROUGE_KINDS, rouge_l, summary_rouge
from inside_ray.metrics.rules import exact_match
from inside_ray.metrics.tags import confusion_matrix, tag_metrics, to_bio
from inside_ray.records import INVALID_REPLY, WORD_TAGS, Tag, TextRow, Unscored
from inside_ray.runs import tables
from inside_ray.taggers.judgement import Cutoffs, Judgement
from inside_ray.tasks.tagging.table import TAGGED, tagged_values
from inside_ray.text.words import find_words, spans_of_tags


@pytest.mark.parametrize("seed", range(5))
def test_weighted_metrics_equal_the_libraries_on_the_resampled_rows(seed):
    random = np.random.default_rng(seed)
    wrong = random.random(80) < 0.4
    scores, match = (random.normal(size=80) + wrong).round(1), random.random(80)  # with ties
    weights = random.integers(0, 3, size=(1, 80))
    y, s, m = (values.repeat(weights[0]) for values in (wrong, scores, match))
    ranking = Ranking(scores, wrong)
    assert ranking.auroc(weights)[0] == pytest.approx(metrics.roc_auc_score(y, s))
    with np.errstate(invalid="ignore"):
        assert ranking.average_precision(weights)[0] == pytest.approx(metrics.average_precision_score(y, s))
    assert pearson(scores, match)(weights)[0] == pytest.approx(pearsonr(s, m).statistic)
    false, true, _ = metrics.roc_curve(y, s, drop_intermediate=False)
    flagged = s >= ranking.gmean_threshold(weights)[0]
    assert flagged[y].mean() * (1 - flagged[~y].mean()) == pytest.approx((true * (1 - false)).max())


def test_an_interval_has_the_textbook_width_and_copies_on_one_passage_do_not_narrow_it():
    values = np.random.default_rng(0).normal(size=400)
    alone = estimate({"m": mean(values)}, range(400), 2000, 0)["m"]
    assert alone.high - alone.low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)
    copied = estimate({"m": mean(values.repeat(5))}, np.arange(400).repeat(5).tolist(), 2000, 0)["m"]
    assert (copied.low, copied.high) == pytest.approx((alone.low, alone.high))


def aurocs(correct, passages=None, **scores):
    rows = pa.table(
        {f"score_{name}": pa.array(values, "float64") for name, values in scores.items()}
        | {"correct_exact": pa.array(correct, "bool"), "match_exact": pa.array(correct, "bool")}
        | {"passage": pa.array(passages or [None] * len(correct), "string")}
    )
    found = answer_metrics("d", rows, list(scores), ["exact"], Resampling(1000, 0))
    return {metric.method: metric for metric in found if metric.metric == "auroc"}


def test_detectors_are_compared_on_the_same_rows_and_the_count_is_given():
    found = aurocs([True, False, True, False, None], a=[0, 1, 9, 2, 5], b=[1, 0, None, 0, 5], c=[None] * 5)
    assert [(found[name].value, found[name].rows) for name in "abc"] == [(1, 3), (0, 3), (None, 3)]
    assert found["c"].reason == "the detector scored no row"


def test_questions_on_one_passage_count_as_one():
    rows = {"correct": np.repeat([True, False] * 10, 4), "a": np.repeat([0, 1, 1, 0] * 5, 4)}
    assert aurocs(**rows)["a"].low > 0.35 > 0.3 > aurocs(**rows, passages=[str(n // 4) for n in range(80)])["a"].low


@pytest.mark.parametrize(("label", "reason"), [(True, "is right"), (False, "is wrong"), (None, "reference")])
def test_auroc_is_null_with_a_reason_when_it_is_undefined(label, reason):
    found = aurocs([label] * 3, a=[0, 1, 2])["a"]
    assert found.value is None
    assert reason in found.reason


ASCII = st.text(st.sampled_from(list("abC1 _-'^$\t")), max_size=30)


@given(ASCII, ASCII)
def test_ascii_text_scores_as_in_rouge_score(one, other):
    expected = {kind: score.fmeasure for kind, score in RougeScorer(ROUGE_KINDS).score(other, one).items()}
    assert summary_rouge(one, other) == pytest.approx(expected)
    assert rouge_l(one, other) == expected["rougeL"]


def test_rouge_lsum_goes_by_sentence():
    scores = summary_rouge("Ann left. Bob came.", "Bob came. Ann left.")
    assert (scores["rougeL"], scores["rougeLsum"]) == (0.5, 1)


@pytest.mark.parametrize("text", ["東京", "Сена", "नई दिल्ली", "🐎"])
def test_identical_texts_have_rouge_one_in_any_script(text):
    assert (rouge_l(text, text), rouge_l(text, "Москва")) == (1, 0)


def test_exact_match_normalises_but_an_empty_answer_is_never_right():
    assert exact_match("The  U.S.A!", "usa")
    assert exact_match("A.", "A")
    assert not exact_match("", "A")


def tagged_table(golds, predictions, missing):
    values = []
    for at, (gold, predicted) in enumerate(zip(golds, predictions, strict=True)):
        text = "w " * (len(gold) - 1)
        spans = spans_of_tags(find_words(text), gold[:-1])
        known = gold[-1] is Tag.M if missing else None
        row = TextRow(source=f"d{at}", text=text, spans=spans, faulty=bool(spans), missing=known)
        judged = predicted if isinstance(predicted, Unscored) else Judgement.certain(predicted)
        values.append(tagged_values(row, judged, Cutoffs()))
    return tables.table_of(values, TAGGED)


def values_of(table):
    return {metric.metric: metric.value for metric in tag_metrics("d", table, "t", Resampling(20, 0))}


@pytest.mark.parametrize("missing", [True, False])
def test_tag_metrics_equal_seqeval_and_scikit_learn_and_mask_an_unknown_m(missing):
    random = np.random.default_rng(1)

    def drawn():
        words = random.choice(5, size=5, p=[0.76, 0.06, 0.06, 0.06, 0.06])
        return [*(WORD_TAGS[at] for at in words), (Tag.O, Tag.M)[random.integers(2)]]

    golds = [drawn() for _ in range(60)]
    found = [[g if random.random() < 0.6 else d for g, d in zip(gold, drawn(), strict=True)] for gold in golds]
    table = tagged_table(golds, found, missing)
    ours, end = values_of(table), None if missing else -1
    bio = [[to_bio(tags[:end]) for tags in side] for side in (golds, found)]
    flat = [np.array([tag for tags in side for tag in tags[:end]]) for side in (golds, found)]
    words = [np.array([tag != "O" for tags in side for tag in tags[:-1]]) for side in (golds, found)]
    summaries = [side.reshape(60, -1).any(1) for side in words]
    expected = {
        "span_f1": seqeval.metrics.f1_score(*bio),
        "span_precision": seqeval.metrics.precision_score(*bio),
        "span_recall": seqeval.metrics.recall_score(*bio),
        "accuracy": metrics.accuracy_score(*flat),
        "f1_binary": metrics.f1_score(*(side != "O" for side in flat)),
        "f1_without_m": metrics.f1_score(*words),
        "average_precision": metrics.average_precision_score(*words),
        "auroc": metrics.roc_auc_score(*summaries),
        "balanced_accuracy": metrics.balanced_accuracy_score(*summaries),
        **{f"f1_{tag}": metrics.f1_score(*(side == tag for side in flat)) for tag in set(flat[0]) - {"O"}},
    }
    assert {name: ours[name] for name in expected} == pytest.approx(expected)
    assert ours["span_f1"] > 0.3
    assert ("f1_M" in ours) == missing
    assert confusion_matrix(table)["gold_by_predicted"] == metrics.confusion_matrix(*flat, labels=list(Tag)).tolist()


def test_an_invalid_reply_is_counted_and_never_read_as_all_o():
    gold = [Tag.W, Tag.O, Tag.O]
    ours = values_of(tagged_table([gold] * 3, [gold, Unscored(f"{INVALID_REPLY}: x"), Unscored("other")], False))
    assert (ours["valid"], ours["f1_W"]) == (0.5, 1)
