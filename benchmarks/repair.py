"""What `repaired()` removes of the characters that people marked, and keeps of the others.

inside-ray tag RAGTRUTH data.split=test --out RUN
python benchmarks/repair.py RUN

Only answers to questions count. Spaces do not, and an unscored answer is removed whole, as the guard would have it.
The intervals come from resampling the sources.
"""

import argparse
from collections import defaultdict
from difflib import SequenceMatcher
from typing import Any

import numpy as np

from inside_ray.records import Sentence, Verdict
from inside_ray.results import Tagged
from inside_ray.runs.stored import StoredRun

DRAWS = 2000


def kept_characters(row: dict[str, Any]) -> np.ndarray:
    """Beside flagged sentences, repair takes whole rows and emptied lead-ins, so its own text is what counts."""
    text = row["summary"]
    kept = np.zeros(len(text), bool)
    if row["unscored"]:
        return kept
    sentences = [Sentence(**own | {"verdict": Verdict(own["verdict"])}) for own in row["sentences"]]
    found = Tagged(text, (), sentences=tuple(sentences))
    left = np.arange(len(text))
    for sentence in found.flagged_sentences:
        left = left[(left < sentence.start) | (left >= sentence.end)]
    unflagged = "".join(text[at] for at in left)
    for start, _, size in SequenceMatcher(None, unflagged, found.repaired(), autojunk=False).get_matching_blocks():
        kept[left[start : start + size]] = True
    return kept


def counts(row: dict[str, Any]) -> np.ndarray:
    """[2, 2] the marked characters that are removed and the others that are kept, and how many there are of each."""
    visible = np.array([not character.isspace() for character in row["summary"]], bool)
    marked = np.zeros(len(visible), bool)
    for span in row["gold_spans"]:
        marked[span["start"] : span["end"]] = True
    kept = kept_characters(row)
    return (np.array([[marked & ~kept, ~marked & kept], [marked, ~marked]]) & visible).sum(axis=-1)


def main(run: str) -> None:
    table = StoredRun.open(run).table("summaries")
    rows = [row for row in table.to_pylist() if row.get("question") and row["gold_spans"] is not None] if table else []
    if not rows:
        raise SystemExit(f"{run} has no answers to questions with gold spans")
    by_source = defaultdict(list)
    for row in rows:
        by_source[row["dialogue"]].append(counts(row))
    sources = np.array([sum(own) for own in by_source.values()])
    drawn = sources[np.random.default_rng(0).integers(len(sources), size=(DRAWS, len(sources)))].sum(axis=1)
    low, high = np.nanpercentile(drawn[:, 0] / drawn[:, 1], [2.5, 97.5], axis=0)
    hits, totals = sources.sum(axis=0)
    print(f"{len(rows)} answers on {len(sources)} sources, {sum(bool(row['unscored']) for row in rows)} unscored")
    for at, name in enumerate(("marked characters removed", "other characters kept")):
        print(f"{name}: {hits[at] / totals[at]:.1%} [{low[at]:.1%}, {high[at]:.1%}] of {totals[at]:,}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run")
    main(parser.parse_args().run)
