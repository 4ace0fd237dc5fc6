"""How well a tagger did on one data set. An unknown label is masked, never read as O."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from inside_ray.data.ragtruth import TASK
from inside_ray.data.splits import dialogue_key
from inside_ray.metrics.answers import numbers
from inside_ray.metrics.bootstrap import (
    Estimate,
    Metric,
    Resampling,
    Statistic,
    at_least_wilsons,
    estimate,
    mean,
    on_rows,
    ratio,
)
from inside_ray.metrics.labels import Basis
from inside_ray.metrics.ranking import Ranking
from inside_ray.metrics.rouge import ROUGE_KINDS
from inside_ray.metrics.score_tables import MODEL
from inside_ray.metrics.tag_labels import TagLabels
from inside_ray.records import ERROR_TAGS, INVALID_REPLY, Floats, Tag
from inside_ray.text.words import WORD

TAGS = tuple(map(str, Tag))
MOST_TASKS, _BY_TASK = 10, ("response_f1", "character_f1", "auroc", "faithful_flagged")
Summary = dict[str, Any]  # a row of summaries/


def to_bio(tags: Sequence[str]) -> list[str]:
    """seqeval finds no entity in a bare tag such as `W`, and scores 0 with only a warning."""
    return [tag if tag == "O" else f"{'I' if i and tags[i - 1] == tag else 'B'}-{tag}" for i, tag in enumerate(tags)]


def _pairs(row: Summary) -> list[tuple[str, str]]:
    """Gold and predicted tags of the words, and of [EOS] where omissions were labelled."""
    if row["unscored"]:
        return []
    words = list(zip(row["gold_tags"][:-1], row["tags"], strict=False)) if row["gold_tags"] else []
    return words if row["gold_missing"] is None else [*words, ("M" if row["gold_missing"] else "O", row["tags"][-1])]


def _confusions(rows: Sequence[Summary]) -> tuple[Floats, Floats]:
    """[rows, gold, predicted] counts: of the words, and of [EOS]."""
    words, ends = np.zeros((2, len(rows), len(TAGS), len(TAGS)))
    for at, row in enumerate(rows):
        pairs = _pairs(row)
        for place, (gold, predicted) in enumerate(pairs, 1):
            counts = ends if place == len(pairs) and row["gold_missing"] is not None else words
            counts[at, TAGS.index(gold), TAGS.index(predicted)] += 1
    return words, ends


def confusion_matrix(table: pa.Table) -> dict[str, Any]:
    words, ends = _confusions(table.to_pylist())
    return {"tags": TAGS, "gold_by_predicted": (words + ends).sum(0).astype(int).tolist()}


def _f1(counts: Floats, tags: slice) -> Statistic:
    """Of finding any of `tags`, from [rows, gold, predicted] counts."""
    return ratio(2 * counts[:, tags, tags].sum((1, 2)), counts[:, tags].sum((1, 2)) + counts[:, :, tags].sum((1, 2)))


def _word_statistics(rows: Sequence[Summary]) -> dict[str, Statistic]:
    words, ends = _confusions(rows)
    statistics = {"f1_M": _f1(ends, slice(5, 6))} if ends.any() else {}
    if not words.any():
        return statistics
    from seqeval.metrics.sequence_labeling import get_entities  # brings in scikit-learn, which takes seconds

    labelled = np.array([bool(row["gold_tags"]) for row in rows])[:, None, None]
    both = words + ends * labelled
    spans = np.zeros((3, len(rows)))
    scored = [(at, row) for at, row in enumerate(rows) if row["gold_tags"] and not row["unscored"]]
    for at, row in scored:
        gold, found = (set(get_entities(to_bio([pair[side] for pair in _pairs(row)]))) for side in (0, 1))
        spans[:, at] = len(gold & found), len(gold), len(found)
    ranking = Ranking(
        np.array([chance for _, row in scored for chance in row["probabilities"]]),
        np.array([tag != "O" for _, row in scored for tag in row["gold_tags"][:-1]]),
        np.array([at for at, row in scored for _ in row["words"]]),
    )
    return {
        "f1_without_m": _f1(words, slice(1, 5)),
        "f1_binary": _f1(both, slice(1, 6)),
        **{f"f1_{tag}": _f1(words, slice(at, at + 1)) for at, tag in enumerate(ERROR_TAGS, 1)},
        "right_kind": ratio(words[:, 1:5, 1:5].trace(axis1=1, axis2=2), words[:, 1:5, 1:5].sum((1, 2))),
        **{
            f"right_kind_{tag}": ratio(words[:, at, at], words[:, at, 1:5].sum(1))
            for at, tag in enumerate(ERROR_TAGS, 1)
        },
        **statistics,
        "average_precision": ranking.average_precision,
        "wrong_words": ratio(words[:, 1:].sum((1, 2)), words.sum((1, 2))),  # what that is by chance
        "accuracy": ratio(both.trace(axis1=1, axis2=2), both.sum((1, 2))),
        "span_precision": ratio(spans[0], spans[2]),
        "span_recall": ratio(spans[0], spans[1]),
        "span_f1": ratio(2 * spans[0], spans[1] + spans[2]),
    }


def _summary_statistics(table: pa.Table, rows: Sequence[Summary]) -> dict[str, Statistic]:
    statistics: dict[str, Statistic] = {}
    for name, score, label in (
        ("auroc", "risk", "gold_faulty"),
        ("missing_auroc", "missing_risk", "gold_missing"),
    ):
        scores, labels = numbers(table, score), numbers(table, label)
        if len(known := np.flatnonzero(np.isfinite(scores + labels))):
            statistics[name] = Ranking(scores[known], labels[known] == 1, known).auroc
    if "missing_auroc" in statistics:  # what any finder of omissions must beat: the shorter, the riskier
        words, sources = (
            np.array([len(WORD.findall(row[key])) + 1 for row in rows]) for key in ("summary", "dialogue")
        )
        for name, scores in (("length", -words), ("compression", sources / words)):
            statistics[f"missing_auroc_of_{name}"] = Ranking(scores[known], labels[known] == 1, known).auroc
    if "auroc" in statistics:
        faulty, flagged = numbers(table, "gold_faulty"), numbers(table, "flagged")
        caught, false = (mean(np.where(faulty == label, flagged, np.nan)) for label in (1, 0))
        statistics["balanced_accuracy"] = lambda weights: (caught(weights) + 1 - false(weights)) / 2
        statistics["response_f1"] = ratio(np.nan_to_num(2 * faulty * flagged), np.nan_to_num(faulty + flagged))
        statistics |= {"faulty_flagged": caught, "faithful_flagged": false}
    # Sets such as CONFIT name the kinds of error in a summary, but not its words.
    kinds = [
        (row["gold_kinds"], row["tags"]) if not (row["unscored"] or row["gold_tags"]) else (None, ()) for row in rows
    ]
    for tag in ERROR_TAGS if any(gold is not None for gold, _ in kinds) else ():
        gold, found = np.array([(tag in g, tag in t) if g is not None else (0, 0) for g, t in kinds], float).T
        statistics[f"summary_f1_{tag}"] = ratio(2 * gold * found, gold + found)
    return statistics


def _character_statistics(rows: Sequence[Summary]) -> dict[str, Statistic]:
    """RAGTruth's measure: F1 over all the characters of the texts, pooled."""
    counts = np.zeros((2, len(rows)))
    labelled = [at for at, row in enumerate(rows) if row.get("gold_spans") is not None and not row["unscored"]]
    for at in labelled:
        gold, found = (
            {place for span in rows[at][name] for place in range(span["start"], span["end"])}
            for name in ("gold_spans", "spans")
        )
        counts[:, at] = 2 * len(gold & found), len(gold) + len(found)
    return {"character_f1": ratio(*counts)} if labelled else {}


def _task_statistics(table: pa.Table) -> dict[str, Statistic]:
    """Tasks differ in their share of faulty rows, so a pooled figure rewards guessing the task. Each gets its own."""
    tasks = table[TASK].to_pylist() if TASK in table.column_names else []
    names = sorted(set(filter(None, tasks)))
    if not 1 < len(names) <= MOST_TASKS:
        return {}
    statistics: dict[str, Statistic] = {}
    for name in names:
        own = np.flatnonzero([task == name for task in tasks])
        part = table.take(own)
        rows = part.to_pylist()
        found = _summary_statistics(part, rows) | _character_statistics(rows)
        statistics |= {f"{key}, {name}": on_rows(found[key], own) for key in _BY_TASK if key in found}
    aurocs = [statistics[key] for name in names if (key := f"auroc, {name}") in statistics]
    if len(aurocs) == len(names):
        statistics["mean_task_auroc"] = lambda weights: np.mean([auroc(weights) for auroc in aurocs], axis=0)
    return statistics


def _writer_statistics(table: pa.Table) -> dict[str, Statistic]:
    """Of the model that wrote the summaries, where the run had one."""
    if "output" not in table.column_names:
        return {}
    statistics = {name: mean(numbers(table, name)) for name in (*ROUGE_KINDS, "well_formed", "cut_off")}
    statistics["words"] = mean(np.array([len(words) for words in table["words"].to_pylist()], float))
    return statistics | {"own_flagged_words": _share_marked(table["own_tags"].to_pylist())}


def _share_marked(tags: Sequence[Sequence[str] | None]) -> Statistic:
    counts = [(sum(tag in ERROR_TAGS for tag in own), len(own) - 1) if own else (0, 0) for own in tags]
    return ratio(*np.array(counts, float).T)


def tag_statistics(table: pa.Table) -> dict[str, Statistic]:
    rows = table.to_pylist()
    scored = np.array([not row["unscored"] for row in rows], float)
    invalid = np.array([(row["unscored"] or "").startswith(INVALID_REPLY) for row in rows])
    return {
        **_writer_statistics(table),
        **_word_statistics(rows),
        **_character_statistics(rows),
        **_summary_statistics(table, rows),
        **_task_statistics(table),
        "flagged_summaries": mean(numbers(table, "flagged")),
        "flagged_words": _share_marked(table["tags"].to_pylist()),
        "mean_risk": mean(numbers(table, "risk")),
        "valid": ratio(scored, scored + invalid),
    }


def dialogue_groups(table: pa.Table) -> list[Hashable]:
    return list(map(dialogue_key, table["dialogue"].to_pylist()))


def words_in(table: pa.Table) -> int:
    return sum(map(len, table["words"].to_pylist()))


def tag_metrics(dataset: str, table: pa.Table, method: str, resampling: Resampling) -> Iterator[Metric]:
    groups, cells = dialogue_groups(table), words_in(table)
    writers, labels = _writer_statistics(table), TagLabels(table, groups)
    for name, found in estimate(tag_statistics(table), groups, resampling.resamples, resampling.seed, cells).items():
        reason = "the scored rows have nothing to measure it on" if found.value is None else None
        count = (
            len(table) - table[name].null_count
            if name in (*ROUGE_KINDS, "well_formed")
            else table["unscored"].null_count
        )
        basis = labels.basis(name)
        if not basis.is_enough:
            found = Estimate(found.value)
        elif auroc := labels.auroc(name):
            found = auroc.estimate()
        shares = {"faulty_flagged": basis.wrong, "faithful_flagged": basis.right, "flagged_summaries": count}
        if among := shares.get(name.partition(", ")[0]):
            found = at_least_wilsons(found, among)
        figures = found.value, found.low, found.high, count, reason, basis.wrong, basis.right
        yield Metric(dataset, MODEL if name in writers else method, None, name, *figures)


def tag_bases(table: pa.Table) -> Callable[[str], Basis]:
    """Of each of the `tag_statistics`."""
    return TagLabels(table, dialogue_groups(table)).basis
