"""Whole commands, placed as `plan` places them."""

import json

import pandas as pd

from inside_ray.cli.main import main
from inside_ray.pipeline import train_head


def command(*arguments, out, device):
    own = ("executor=local", "tracking.uri=none://", "scoring.resamples=20", f"model.device={device}")
    assert main([*map(str, arguments), *own, "--out", str(out)]) == 0
    return out


def test_eval_gives_the_cpus_answers_and_scores(device, llama, tmp_path):
    asked = ("eval", "--model", llama, "--data", "demo-questions", "--limit", 12, "model.dtype=float32")
    asked += ("sampling.k=3", "sampling.max_new_tokens=4", "clipping.source=current")
    runs = [command(*asked, out=tmp_path / f"run{at}", device=place) for at, place in enumerate((device, "cpu"))]
    there, here = (pd.read_parquet(run / "answers").sort_values("position") for run in runs)
    assert there.answer.tolist() == here.answer.tolist()
    pd.testing.assert_frame_equal(*(own.filter(like="eigenscore") for own in (there, here)), atol=1e-3)
    assert there.filter(like="eigenscore").notna().any(axis=None)


def test_the_default_tagger_is_trained_and_then_tags(device, grounded, tmp_path, monkeypatch):
    monkeypatch.setattr(train_head, "SHIPPED", grounded)
    rows = [
        {"source": f"Shop {n} sells bread.", "summary": f"Shop {n} sells {ware}.", "tags": f"O O O {tag}"}
        for n in range(30)
        for ware, tag in (("bread", "O"), ("kites", "OB"))
    ]
    data = tmp_path / "shops.jsonl"
    data.write_text("\n".join(map(json.dumps, rows)))
    recipe = ("train.recipe=head", "train.steps=60", "train.batch_size=4", "train.learning_rate=5e-3")
    trained = command("train", "tagger", "--data", data, *recipe, out=tmp_path / "mine", device=device)
    tagged = command("tag", data, "--tagger", trained, out=tmp_path / "tagged", device=device)
    found = pd.read_parquet(tagged / "summaries")
    assert found.flagged.tolist() == found.gold_faulty.tolist()
