"""`train tagger train.recipe=head`, on a small random backbone, and what it learns from."""

import json
import re
import shutil
from dataclasses import replace
from random import Random

import pytest
import torch
from safetensors.torch import load_file

from inside_ray import Tagger
from inside_ray.pipeline import train_head
from inside_ray.records import QARow, Span, Tag, TextRow
from inside_ray.taggers.grounded.checker import Checker
from inside_ray.taggers.grounded.network import CONTRADICTED, SUPPORTED
from inside_ray.text.words import WORD
from inside_ray.training.grounded.examples import claims_of_planted, claims_of_row, spans_of
from inside_ray.training.grounded.fitting import Fitting
from inside_ray.training.grounded.mixture import Mixture
from inside_ray.training.planted.marked import Planted, unmarked
from inside_ray.training.planted.passages import Passages
from inside_ray.training.planted.records import planted_record


def train(home, nli_folder, out, steps):
    splits = ["test"] * 5 + ["validation"] * 8 + ["train"] * 20
    rows = [
        {
            "source": f"Shop {n} sells bread.",
            "summary": f"Shop {n} sells {ware}.",
            "tags": f"O O O {tag}",
            "split": split,
        }
        for n, split in enumerate(splits)
        for ware, tag in (("bread", "O"), ("kites", "OB"))
    ]
    (home.path / "shops.jsonl").write_text("\n".join(map(json.dumps, rows)))
    settings = ("train.recipe=head", "train.start=scratch", "train.batch_size=3", "train.learning_rate=5e-3")
    settings += (f"train.steps={steps}", "train.checkpoint_steps=2", "scoring.resamples=20", "tracking.uri=none://")
    return home.run("train", "tagger", "--model", nli_folder, "--data", "shops.jsonl", *settings, "--out", out)


def test_it_is_measured_on_rows_that_it_did_not_learn_from_and_its_folder_is_a_tagger(home, nli_folder):
    assert train(home, nli_folder, "mine", 80) == 0
    held_out = home.table("mine", "summaries")
    assert held_out.position.tolist() == list(range(10, 26))
    assert held_out.flagged.tolist() == held_out.gold_faulty.tolist()
    assert not (home.path / "mine" / "checkpoints").exists()
    right, wrong = Tagger(home.path / "mine").tag("Shop 1 sells bread.", ["Shop 1 sells bread.", "Shop 1 sells kites."])
    assert right.risk < 0.5 < wrong.risk
    assert wrong.text[wrong.spans[0].start :] == "kites."


def test_a_stopped_training_resumes_to_the_same_weights(home, nli_folder, monkeypatch):
    assert train(home, nli_folder, "whole", 5) == 0
    learn = Fitting.learn
    steps = []

    def stopping(self, claims):
        steps.append(self.step)
        if steps == [0, 1, 2, 3]:
            raise KeyboardInterrupt
        return learn(self, claims)

    monkeypatch.setattr(Fitting, "learn", stopping)
    assert train(home, nli_folder, "stopped", 5) == 130
    assert train(home, nli_folder, "stopped", 5) == 0
    assert steps[4:] == [2, 3, 4]
    torch.testing.assert_close(*(load_file(home.path / out / "english.safetensors") for out in ("whole", "stopped")))


def test_adapting_learns_every_row_or_names_it_and_judges_each_language_by_its_own_checker(
    home, nli_folder, monkeypatch, capfd
):
    assert train(home, nli_folder, "start", 1) == 0
    shutil.copy(home.path / "start/english.safetensors", home.path / "start/multilingual.safetensors")
    monkeypatch.setattr(train_head, "SHIPPED", home.path / "start")
    texts = {"ok": "It sells bread.", "bad": "It sells kites. It sells bread.", "open": "It sells bread."}
    rows = [
        {"id": f"{name}{n}", "source": f"Shop {n} sells bread.", "summary": text, "faithful": faithful}
        for n in range(12)
        for (name, text), faithful in zip(texts.items(), (True, False, None), strict=True)
    ]
    german = {"source": "Der Laden verkauft jeden Tag frisches Brot.", "summary": "Der Laden verkauft kein Brot."}
    rows.append(german | {"id": "german", "faithful": False, "split": "validation"})
    (home.path / "labels.jsonl").write_text("\n".join(map(json.dumps, rows)))
    learned = set()
    readers = {}
    check = Checker.check

    def learning(self, claims):
        learned.update((claim.passages, claim.is_wrong) for claim in claims)
        self.step += 1
        return 0.0

    def checking(self, asked):
        readers.update(dict.fromkeys((own.claim.text for own in asked), self.network))
        return check(self, asked)

    monkeypatch.setattr(Fitting, "learn", learning)
    monkeypatch.setattr(Checker, "check", checking)
    settings = ("train.recipe=head", "scoring.resamples=20", "tracking.uri=none://")
    assert home.run("train", "tagger", "--data", "labels.jsonl", *settings, "--out", "adapted") == 0
    reasons = {
        row["id"]: row["reason"] for row in json.loads((home.path / "adapted/not_learned.json").read_text())["rows"]
    }
    for row in rows:
        assert (((row["source"],), row["faithful"] is False) in learned and "open" not in row["id"]) != (
            row["id"] in reasons
        )
    assert reasons["open3"] == "have no label"
    assert "held out" in reasons["german"]
    assert sum("open" not in name for name in reasons) < 8
    assert readers[german["summary"]] is not readers["It sells bread."]
    assert re.search(r"held-out rows: before, \d+ missed and \d+ falsely flagged; after, \d+", capfd.readouterr().out)


def test_a_faulty_summary_with_no_spans_is_wrong_where_it_differs_from_its_correction():
    row = TextRow(source="d", text="Ann sold two cars.", faulty=True)
    assert spans_of(row) is None
    assert spans_of(replace(row, corrected="Ann bought two cars.")) == (Span(4, 8, Tag.N),)


def test_no_sentence_is_taken_for_wrong_because_its_text_is():
    row = TextRow(source="d", text="Ann sold two cars. Bo bought them.", faulty=True)
    assert list(claims_of_row(row)) == []


def test_only_the_marked_sentences_of_a_planted_text_are_learned():
    planted = Planted(("s",), None, ("Al left. He took ⟨the car⟩.", "Al left. He took ⟦the bus⟧."))
    right, wrong = claims_of_planted(planted)
    assert (right.classes, right.wrong_words) == ((SUPPORTED,), (False,) * 4)
    assert (wrong.classes, wrong.wrong_words) == ((CONTRADICTED,), (False, False, True, True))


def test_a_batch_depends_on_the_seed_and_the_step_alone_and_has_both_classes():
    row = TextRow(source="Ann left.", text="Ann left.", faulty=False)
    first, second = (Mixture([row], Passages([], 0), 0, 24) for _ in range(2))
    batches = [first.batch(step) for step in range(40)]
    assert batches[7] == second.batch(7)
    assert all({claim.is_wrong for claim in batch} == {True, False} for batch in batches)


@pytest.mark.parametrize("seed", range(20))
def test_what_is_planted_as_right_stands_in_its_passage(seed):
    text = "The mill at Leeds was built in 1872 by Ada Quill, who lived there for many years. "
    text += "It ground corn for the whole valley until 1931."
    answers = {"When?": "1872", "Who?": "Ada Quill", "Until when?": "1931"}
    rows = [QARow(question=asked, references=(answer,), context=text) for asked, answer in answers.items()]
    passages = Passages(rows, 1)
    right, _ = unmarked(passages.planted(Random(seed)).texts[0])
    assert set(WORD.findall(right)) <= set(WORD.findall(text))


def test_a_made_up_rating_is_wrong_if_and_only_if_it_is_not_the_records():
    claims = [claim for seed in range(100) for claim in claims_of_planted(planted_record(Random(seed)))]
    rated = [(claim, re.search(r"([\d.]+) (stars|out of)", claim.claim.text)) for claim in claims]
    differs = [
        (float(stars[1]) != json.loads(claim.passages[0])["rating"], claim.is_wrong) for claim, stars in rated if stars
    ]
    assert set(differs) == {(True, True), (False, False)}
