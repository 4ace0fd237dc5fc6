"""How well a tagger did on one data set. An unknown label is masked, never read as O.

The counts beside a measure are of texts: those with the error that it looks for, and those without.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from inside_ray.data.ragtruth import TASK
from inside_ray.metrics.answers import cells, numbers
from inside_ray.metrics.auroc import Auroc
from inside_ray.metrics.bootstrap import (
    Estimate,
    Metric,
    Resampling,
    Statistic,
    at_least_wilsons,
    estimate,
    mean,
    ratio,
)
from inside_ray.metrics.finding import Nouns, ScoreTable
from inside_ray.metrics.groups import source_groups
from inside_ray.metrics.labels import Labels, are_many
from inside_ray.metrics.measure import Measure, auroc_measure
from inside_ray.metrics.ranking import Ranking
from inside_ray.metrics.rouge import ROUGE_KINDS
from inside_ray.metrics.score_tables import MODEL
from inside_ray.records import ERROR_TAGS, INVALID_REPLY, Floats, Tag
from inside_ray.text.words import WORD, word_key

TAGS = tuple(map(str, Tag))
MOST_TASKS = 12
_SETS = "input_dataset"  # the data's own column `dataset`, which names the sets of LLM-AggreFact
_BY_TASK = ("response_f1", "character_f1", "auroc", "faithful_flagged", "balanced_accuracy")
_OF_THE_WRITER = (*ROUGE_KINDS, "well_formed", "cut_off", "words", "own_flagged_words")
_WRONG, _WRONG_OR_MISSING, _MISSING = slice(1, 5), slice(1, 6), slice(5, 6)  # of TAGS
Row = dict[str, Any]  # of summaries/


def words_in(table: pa.Table) -> int:
    return sum(map(len, table["words"].to_pylist()))


def tag_metrics(dataset: str, table: pa.Table, tagger: str, resampling: Resampling) -> Iterator[Metric]:
    measures = tag_measures(table)
    statistics = {name: measure.statistic for name, measure in measures.items()}
    estimates = estimate(statistics, source_groups(table), *resampling, words_in(table))
    for name, measure in measures.items():
        figure = estimates[name]
        reason = "the scored rows have nothing to measure it on" if figure.value is None else None
        labels = measure.labels
        if not measure.is_enough:
            figure = Estimate(figure.value)
        elif labels and measure.scores is not None:
            figure = Auroc(measure.scores, labels).estimate()
        elif measure.share_of:
            figure = at_least_wilsons(figure, measure.share_of)
        rows = table["unscored"].null_count
        if name in (*ROUGE_KINDS, "well_formed"):
            rows = len(table) - table[name].null_count
        method = MODEL if name in _OF_THE_WRITER else tagger
        metric = Metric(dataset, method, None, name, rows=rows, reason=reason, **vars(figure))
        yield replace(metric, wrong=labels.wrong, right=labels.right) if labels else metric


def tag_measures(table: pa.Table) -> dict[str, Measure]:
    texts = _Texts(table)
    scored = texts.scored.astype(float)
    invalid = np.array([(row["unscored"] or "").startswith(INVALID_REPLY) for row in texts.rows])
    flagged = texts.unlabelled(mean(numbers(table, "flagged")))
    return {
        **_writer_measures(texts),
        **_word_measures(texts),
        **_character_measures(texts),
        **_text_measures(texts),
        **_task_measures(table),
        "flagged_summaries": replace(flagged, share_of=table["unscored"].null_count),
        "flagged_words": texts.unlabelled(_share_marked(cells(table, "tags"))),
        "mean_risk": texts.unlabelled(mean(numbers(table, "risk"))),
        "valid": texts.unlabelled(ratio(scored, scored + invalid)),
    }


def tag_scores(dataset: str, table: pa.Table, tagger: str, texts: str) -> ScoreTable:
    """Each text's risk against whether any word of it is wrong, beside two trivial baselines."""
    risk = numbers(table, "risk")
    faulty = numbers(table, "gold_faulty")
    words = cells(table, "words")
    novel = map(_share_not_in_source, words, cells(table, "dialogue"))
    baselines = {
        "text_length": np.array(list(map(len, words)), float),
        "words_not_in_source": np.fromiter(novel, float),
    }
    baselines.pop(tagger, None)
    nouns = Nouns("taggers", texts, "faulty", "faithful", "sources")
    scores = {tagger: risk, **baselines}
    every = ScoreTable(dataset, None, scores, faulty == 1, source_groups(table), set(baselines), nouns)
    return every.on(np.flatnonzero(np.isfinite(risk + faulty)))


def confusion_matrix(table: pa.Table) -> dict[str, Any]:
    words, ends = _confusions(table.to_pylist())
    return {"tags": TAGS, "gold_by_predicted": (words + ends).sum(0).astype(int).tolist()}


def to_bio(tags: Sequence[str]) -> list[str]:
    """seqeval finds no entity in a bare tag such as `W`, and scores 0 with only a warning."""
    pairs = zip(["O", *tags], tags, strict=False)
    return [tag if tag == "O" else f"{'I' if tag == last else 'B'}-{tag}" for last, tag in pairs]


class _Texts:
    """A table's rows, and the labels of those that were scored."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table
        self.rows: list[Row] = table.to_pylist()
        self.groups = source_groups(table)
        self.scored = table["unscored"].is_null().to_numpy()
        self.faulty = self._labels(numbers(table, "gold_faulty"))
        self.incomplete = self._labels(numbers(table, "gold_missing"))

    def _labels(self, wrong: Floats) -> Labels:
        return Labels.known(np.where(self.scored, wrong, np.nan), self.groups)

    def having(self, tag: str, column: str) -> Labels:
        gold = cells(self.table, column)
        return self._labels(np.array([None if tags is None else tag in tags for tags in gold], float))

    def unlabelled(self, statistic: Statistic) -> Measure:
        return Measure(statistic, are_many(np.ones(len(self.rows), bool), self.groups))


def _of_errors(statistic: Statistic, labels: Labels) -> Measure:
    """Right words abound even where every text is faulty, so this needs only texts with an error."""
    return Measure(statistic, labels.many_wrong, labels)


def _of_both_classes(statistic: Statistic, labels: Labels) -> Measure:
    return Measure(statistic, labels.are_enough, labels)


def _writer_measures(texts: _Texts) -> dict[str, Measure]:
    """Of the model that wrote the summaries, where the run had one."""
    table = texts.table
    if "output" not in table.column_names:
        return {}
    means = {name: mean(numbers(table, name)) for name in (*ROUGE_KINDS, "well_formed", "cut_off")}
    means["words"] = mean(np.array([len(row["words"]) for row in texts.rows], float))
    means["own_flagged_words"] = _share_marked(cells(table, "own_tags"))
    return {name: texts.unlabelled(statistic) for name, statistic in means.items()}


def _word_measures(texts: _Texts) -> dict[str, Measure]:
    words, ends = _confusions(texts.rows)
    omissions = {"f1_M": _of_both_classes(_f1(ends, _MISSING), texts.incomplete)} if ends.any() else {}
    if not words.any():
        return omissions
    both = words + ends * np.array([bool(row["gold_tags"]) for row in texts.rows])[:, None, None]
    labelled = {at: row for at, row in enumerate(texts.rows) if row["gold_tags"] and not row["unscored"]}
    matched, gold, marked = _span_counts(labelled, len(texts.rows))
    ranking = Ranking(
        np.array([chance for row in labelled.values() for chance in row["probabilities"]]),
        np.array([tag != "O" for row in labelled.values() for tag in row["gold_tags"][:-1]]),
        np.array([at for at, row in labelled.items() for _ in row["words"]]),
    )
    kinds = {tag: (at, texts.having(tag, "gold_tags")) for at, tag in enumerate(ERROR_TAGS, 1)}

    measures = {}
    measures["f1_without_m"] = _of_errors(_f1(words, _WRONG), texts.faulty)
    measures["f1_binary"] = _of_errors(_f1(both, _WRONG_OR_MISSING), texts.faulty)
    for tag, (at, labels) in kinds.items():
        measures[f"f1_{tag}"] = _of_errors(_f1(words, slice(at, at + 1)), labels)
    measures["right_kind"] = _of_errors(_accuracy(words[:, _WRONG, _WRONG]), texts.faulty)
    for tag, (at, labels) in kinds.items():
        right_kind = ratio(words[:, at, at], words[:, at, _WRONG].sum(1))
        measures[f"right_kind_{tag}"] = _of_errors(right_kind, labels)
    others = {
        "average_precision": ranking.average_precision,
        "wrong_words": ratio(words[:, 1:].sum((1, 2)), words.sum((1, 2))),  # what that is by chance
        "accuracy": _accuracy(both),
        "span_precision": ratio(matched, marked),
        "span_recall": ratio(matched, gold),
        "span_f1": ratio(2 * matched, gold + marked),
    }
    return measures | omissions | {name: _of_errors(others[name], texts.faulty) for name in others}


def _character_measures(texts: _Texts) -> dict[str, Measure]:
    """RAGTruth's measure: F1 over all the characters of the texts, pooled."""

    def characters(spans: list[Row]) -> set[int]:
        return {at for span in spans for at in range(span["start"], span["end"])}

    counts = np.full((2, len(texts.rows)), np.nan)
    for at, row in enumerate(texts.rows):
        if row.get("gold_spans") is not None and not row["unscored"]:
            gold, marked = characters(row["gold_spans"]), characters(row["spans"])
            counts[:, at] = 2 * len(gold & marked), len(gold) + len(marked)
    if np.isnan(counts).all():
        return {}
    return {"character_f1": _of_errors(ratio(*np.nan_to_num(counts)), texts.faulty)}


def _text_measures(texts: _Texts) -> dict[str, Measure]:
    """Of verdicts on whole texts."""
    table, labels = texts.table, texts.faulty
    risk, missing_risk = numbers(table, "risk"), numbers(table, "missing_risk")
    faulty, missing = numbers(table, "gold_faulty"), numbers(table, "gold_missing")
    measures = {}
    if np.isfinite(risk + faulty).any():
        measures["auroc"] = auroc_measure(risk, faulty, texts.groups)
    if len(known := np.flatnonzero(np.isfinite(missing_risk + missing))):
        measures["missing_auroc"] = auroc_measure(missing_risk, missing, texts.groups)
        # What any finder of omissions must beat: the shorter, the riskier.
        length = np.array([len(WORD.findall(row["summary"])) + 1 for row in texts.rows])
        source_length = np.array([len(WORD.findall(row["dialogue"])) + 1 for row in texts.rows])
        for name, scores in (("length", -length), ("compression", source_length / length)):
            auroc = Ranking(scores[known], missing[known] == 1, known).auroc
            measures[f"missing_auroc_of_{name}"] = _of_both_classes(auroc, texts.incomplete)
    if "auroc" in measures:
        flagged = numbers(table, "flagged")
        caught = mean(np.where(faulty == 1, flagged, np.nan))
        alarms = mean(np.where(faulty == 0, flagged, np.nan))
        f1 = ratio(np.nan_to_num(2 * faulty * flagged), np.nan_to_num(faulty + flagged))
        measures |= {
            "balanced_accuracy": _of_both_classes(lambda w: (caught(w) + 1 - alarms(w)) / 2, labels),
            "response_f1": _of_both_classes(f1, labels),
            "faulty_flagged": Measure(caught, labels.many_wrong, labels, share_of=labels.wrong),
            "faithful_flagged": Measure(alarms, labels.many_right, labels, share_of=labels.right),
        }
    # Sets such as CONFIT name the kinds of error in a text, but not its words.
    named = [row["gold_kinds"] is not None and not (row["unscored"] or row["gold_tags"]) for row in texts.rows]
    for tag in ERROR_TAGS if any(named) else ():
        gold = np.array([tag in (row["gold_kinds"] or ()) for row in texts.rows], float) * named
        marked = np.array([tag in (row["tags"] or ()) for row in texts.rows], float) * named
        f1 = ratio(2 * gold * marked, gold + marked)
        measures[f"summary_f1_{tag}"] = _of_errors(f1, texts.having(tag, "gold_kinds"))
    return measures


def _task_measures(table: pa.Table) -> dict[str, Measure]:
    """Tasks differ in their share of faulty rows, so a pooled figure rewards guessing the task."""
    task_of = cells(table, TASK if any(cells(table, TASK)) else _SETS)
    tasks = sorted(set(filter(None, task_of)))
    if not 1 < len(tasks) <= MOST_TASKS:
        return {}
    measures: dict[str, Measure] = {}
    for task in tasks:
        rows = np.flatnonzero([name == task for name in task_of])
        texts = _Texts(table.take(rows))
        of_task = _text_measures(texts) | _character_measures(texts)
        measures |= {f"{name}, {task}": of_task[name].on_rows(rows) for name in _BY_TASK if name in of_task}
    for name in ("auroc", "balanced_accuracy"):
        each = [measures[key] for task in tasks if (key := f"{name}, {task}") in measures]
        if len(each) == len(tasks):
            measures[f"mean_task_{name}"] = _mean_of(each, _Texts(table).faulty)
    return measures


def _mean_of(measures: Sequence[Measure], labels: Labels) -> Measure:
    return Measure(
        lambda weights: np.mean([measure.statistic(weights) for measure in measures], axis=0),
        all(measure.is_enough for measure in measures),
        labels,
    )


def _pairs(row: Row) -> list[tuple[str, str]]:
    """Gold and predicted tags of the words, and of [EOS] where omissions were labelled."""
    if row["unscored"]:
        return []
    pairs = list(zip(row["gold_tags"][:-1], row["tags"], strict=False)) if row["gold_tags"] else []
    if row["gold_missing"] is not None:
        pairs.append(("M" if row["gold_missing"] else "O", row["tags"][-1]))
    return pairs


def _confusions(rows: Sequence[Row]) -> tuple[Floats, Floats]:
    """[rows, gold, predicted] counts: of the words, and of [EOS]."""
    words, ends = np.zeros((2, len(rows), len(TAGS), len(TAGS)))
    for at, row in enumerate(rows):
        pairs = _pairs(row)
        for place, (gold, predicted) in enumerate(pairs, 1):
            counts = ends if place == len(pairs) and row["gold_missing"] is not None else words
            counts[at, TAGS.index(gold), TAGS.index(predicted)] += 1
    return words, ends


def _span_counts(labelled: dict[int, Row], rows: int) -> Floats:
    """[3, rows]: the spans that match, the gold ones and the marked ones."""
    from seqeval.metrics.sequence_labeling import get_entities  # it takes seconds to import

    counts = np.zeros((3, rows))
    for at, row in labelled.items():
        pairs = _pairs(row)
        gold = set(get_entities(to_bio([tag for tag, _ in pairs])))
        marked = set(get_entities(to_bio([tag for _, tag in pairs])))
        counts[:, at] = len(gold & marked), len(gold), len(marked)
    return counts


def _f1(counts: Floats, tags: slice) -> Statistic:
    """Of finding any of `tags`, from [rows, gold, predicted] counts."""
    gold, marked = counts[:, tags].sum((1, 2)), counts[:, :, tags].sum((1, 2))
    return ratio(2 * counts[:, tags, tags].sum((1, 2)), gold + marked)


def _accuracy(counts: Floats) -> Statistic:
    return ratio(counts.trace(axis1=1, axis2=2), counts.sum((1, 2)))


def _share_marked(tags_by_row: Sequence[Sequence[str] | None]) -> Statistic:
    marked = [sum(tag in ERROR_TAGS for tag in tags or ()) for tags in tags_by_row]
    words = [len(tags) - 1 if tags else 0 for tags in tags_by_row]
    return ratio(np.array(marked, float), np.array(words, float))


def _share_not_in_source(words: Sequence[str], source: str) -> float:
    known = set(map(word_key, WORD.findall(source)))
    return sum(word_key(word) not in known for word in words) / max(len(words), 1)
