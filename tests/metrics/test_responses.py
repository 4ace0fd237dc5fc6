"""RAGTruth's measures, against scikit-learn's."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, f1_score, roc_auc_score

from inside_ray.metrics.bootstrap import Resampling
from inside_ray.metrics.tags import tag_metrics
from tests.stored import tagged_run
from tests.tiny import DIALOGUES


def characters(rows, column):
    return [any(s["start"] <= at < s["end"] for s in row[column]) for row in rows for at in range(len(row["summary"]))]


def test_response_and_character_f1_pooled_and_by_task(tmp_path):
    dialogues = [replace(row, source=row.source + row.text * (at % 3 == 0)) for at, row in enumerate(DIALOGUES)]
    table = tagged_run(tmp_path, dialogues, "not_in_source").table("summaries")
    table = table.append_column("task_type", [["QA"] * 15 + ["Summary"] * 15])
    found = {metric.metric: metric.value for metric in tag_metrics("d", table, "t", Resampling(20, 0))}
    rows, aurocs = table.to_pylist(), []
    for suffix, own in (("", rows), (", QA", rows[:15]), (", Summary", rows[15:])):
        faulty, flagged, risk = (np.array([row[name] for row in own]) for name in ("gold_faulty", "flagged", "risk"))
        assert found[f"response_f1{suffix}"] == pytest.approx(f1_score(faulty, flagged))
        assert found[f"faithful_flagged{suffix}"] == pytest.approx(flagged[~faulty].mean())
        assert found[f"character_f1{suffix}"] == pytest.approx(
            f1_score(characters(own, "gold_spans"), characters(own, "spans"))
        )
        aurocs.append(roc_auc_score(faulty, risk))
    assert found["mean_task_auroc"] == pytest.approx(np.mean(aurocs[1:]))


def test_llm_aggrefacts_measure_is_the_mean_balanced_accuracy_of_its_sets(tmp_path):
    dialogues = DIALOGUES[:9] + [row if row.faulty else replace(row, source=row.text) for row in DIALOGUES[9:]]
    table = tagged_run(tmp_path, dialogues, "not_in_source").table("summaries")
    table = table.append_column("input_dataset", [["Wice"] * 9 + ["Reveal"] * 21])
    found = {metric.metric: metric.value for metric in tag_metrics("d", table, "t", Resampling(20, 0))}
    each = [
        balanced_accuracy_score(own.gold_faulty, own.flagged) for _, own in table.to_pandas().groupby("input_dataset")
    ]
    assert found["mean_task_balanced_accuracy"] == pytest.approx(np.mean(each))
    assert found["balanced_accuracy"] != pytest.approx(np.mean(each))
