"""What earlier releases stored must open whole. Never make a folder of tests/formats anew: add one for a release.

`1` was made by the release 976eef0, and `2` by eef63a0. In each, tags.json has what that release's `Tagger` gave.
`3` has what 0.2.0 adds: a review's labels, and a tagger's threshold.
"""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

from inside_ray import InsideRayError, Tagger
from inside_ray.backends import choose_backend
from inside_ray.cli.main import main
from inside_ray.config.load import build_config, read_settings
from inside_ray.detectors.acceptance import with_its_settings
from inside_ray.planning.make import make_plan
from inside_ray.runs.folder import RunFolder, new_manifest
from inside_ray.runs.stored import StoredRun
from inside_ray.sampling.clipping import read_bounds
from inside_ray.taggers.readers.joint import JointBart
from inside_ray.taggers.trained_on import TRAINED_ON_FILE, TrainedOn
from inside_ray.tasks.tagging.labels import reviewed
from inside_ray.training.loop import Loop
from tests.reading import TAG
from tests.reading import rows as rows_of
from tests.tiny import PLUGINS, settings, summariser_of

QUIET = ("executor=local", "tracking.uri=none://", "scoring.resamples=20")


@pytest.fixture
def release():
    return "1"


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch, release):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "formats" / release, tmp_path / "stored"))


@pytest.mark.parametrize(
    ("release", "name", "rows"),
    [
        ("1", "scored", 24),
        ("1", "tagged", 3),
        ("1", "probe", 24),
        ("2", "tagged", 2),
        ("2", "written", 2),
        ("2", "sentences", 6),
        ("2", "head", 80),
        ("3", "tagged", 30),
    ],
)
def test_a_run_is_reported_and_its_config_would_resume_it(name, rows):
    assert main(["report", name]) == 0
    assert Path(name, "report.html").read_text().count("<details>") == rows
    manifest = RunFolder(name).manifest()
    config = build_config(read_settings(f"{name}/config.yaml"))
    assert manifest.difference(new_manifest(manifest.command, config, manifest.inputs)) is None


def test_a_finished_run_of_the_tagger_surprise_still_opens():
    for file in (Path("tagged/run.json"), Path("tagged/config.yaml")):
        file.write_text(file.read_text().replace("not_in_source", "surprise"))
    assert StoredRun.open("tagged").config.tagger.name == "surprise"
    assert main(["report", "tagged"]) == 0
    assert main(["table", "tagged"]) == 0
    assert main(["review", "tagged", "--out", "new.csv"]) == 0


def test_a_run_that_wrote_a_former_default_down_goes_on_with_it():
    dice = (f"plugins={PLUGINS / 'dice.py'}", "sampling.engine=dice")
    command = ["eval", *dice, "--limit", "2", *QUIET, "--out", "begun"]
    assert main([*command, "--tagger", "surprise"]) == 0
    Path("begun/summary.json").unlink()
    assert main(command) == 0
    assert StoredRun.open("begun").config.tagger.name == "surprise"
    assert main([*command, "--tagger", "grounded"]) == 2


@pytest.mark.parametrize("release", ["2"])
def test_a_run_begun_with_another_value_of_a_removed_setting_is_not_resumed():
    folder = RunFolder("head")
    before = Path("head/run.json").read_bytes()
    with pytest.raises(InsideRayError, match="begun with train.planted=1"), folder.claim(folder.manifest()):
        pass
    assert Path("head/run.json").read_bytes() == before


@pytest.mark.parametrize(("release", "name"), [("1", "scored"), ("2", "tagged")])
def test_a_run_that_only_wrote_removed_settings_down_is_resumed(name):
    folder = RunFolder(name)
    stored = folder.manifest()
    wanted = new_manifest(stored.command, StoredRun.open(name).config, stored.inputs)
    with folder.claim(wanted) as manifest:
        assert manifest.cost == stored.cost


@pytest.mark.parametrize("release", ["1", "2"])
def test_a_file_of_thresholds_opens_and_supplies_its_settings():
    stored = json.loads(Path("limit.json").read_text())
    config = build_config(with_its_settings({"thresholds": "limit.json"}))
    assert config.sampling.k == stored["holds_for"]["sampling.k"]


def test_signals_a_probe_and_thresholds_give_the_scores_that_they_gave():
    fitted = ["thresholds=limit.json", "scoring.probe=probe", "detectors=[sequence_nll,eigenscore,probe]"]
    assert main(["eval", "--from", "scored", *fitted, "tracking.uri=none://", "--out", "again"]) == 0
    then = pd.read_parquet("scored/answers")
    now = pd.read_parquet("again/answers")
    pd.testing.assert_frame_equal(now[then.columns.drop("reasons")], then.drop(columns="reasons"))
    promise = json.loads(Path("limit.json").read_text())["promise"]
    assert now.accepted.mean() == promise["accepted"]
    assert now.accepted.equals(then.score_sequence_nll < promise["threshold"])
    assert set(now.reasons.explode()) == {"probe: it was fitted on this question"}


def test_clipping_thresholds_open():
    bounds = read_bounds(
        Path("scored/thresholds.safetensors"), choose_backend(StoredRun.open("scored").config).bounds_fingerprint
    )
    assert bounds.low.shape == (32,)
    assert (bounds.low < bounds.high).all()


def test_a_review_sheet_is_read_back():
    assert main(["review", "tagged", "--sheet", "sheet.csv", "--out", "gold.jsonl"]) == 0
    found = [json.loads(line)["tags"] for line in Path("gold.jsonl").read_text().splitlines()]
    assert found == list(map(list, pd.read_parquet("tagged/summaries").tags))


@pytest.mark.parametrize("release", ["3"])
def test_a_reviews_labels_open_with_their_run_and_as_data():
    lines = [json.loads(line) for line in Path("tagged/labels.jsonl").read_text().splitlines()]
    wrong = [None if line["faithful"] is None else not line["faithful"] for line in lines]
    assert set(wrong) == {True, False, None}
    by_row = {("prices", line["review_row"]): own for line, own in zip(lines, wrong, strict=True)}
    assert reviewed(StoredRun.open("tagged")) == by_row
    read = rows_of("tagged/labels.jsonl", reading=TAG)
    assert [row.faulty for row in read] == wrong
    assert [len(row.spans or ()) for row in read] == [len(line["spans"] or ()) for line in lines]


@pytest.mark.parametrize("release", ["3"])
def test_a_taggers_threshold_supplies_its_tagger_and_flags_from_there_on():
    threshold = json.loads(Path("limit.json").read_text())["aimed"]["threshold"]
    assert main(["tag", "prices.jsonl", "plugins=amounts.py", "thresholds=limit.json", *QUIET, "--out", "again"]) == 0
    then = pd.read_parquet("tagged/summaries")
    now = pd.read_parquet("again/summaries")
    assert now.flagged.tolist() == (then.risk >= threshold).tolist()
    assert now.flagged.tolist() != then.flagged.tolist()


@pytest.mark.parametrize("name", ["tagger", "joint"])
def test_a_trained_model_gives_the_probabilities_that_it_gave(name):
    (found,) = Tagger(name).tag("Mara: I land on Friday.", "Mara lands on Monday.")
    np.testing.assert_allclose(found.probabilities, json.loads(Path("expected.json").read_text())[name], atol=1e-5)


def test_a_checkpoint_restores_its_weights():
    model = JointBart.from_pretrained("joint")
    model.get_input_embeddings().requires_grad_(False)
    torch.nn.init.zeros_(model.tag_head.weight)
    loop = Loop(model, model.tag_head, 1e-3, 5)
    loop.restore(Path("checkpoint"))
    assert loop.step == 2
    assert model.tag_head.weight.equal(load_file("joint/model.safetensors")["tag_head.weight"])


def test_a_sweeps_record_opens():
    assert [point["values"] for point in RunFolder("sweep").read_json("sweep.json")["points"]] == [{"seed": "0"}]


@pytest.mark.parametrize(("release", "name"), [("1", "tagger"), ("1", "joint"), ("2", "joint"), ("2", "head")])
def test_a_trained_model_gives_the_tags_that_its_release_gave(name):
    """A head's M is left out: it comes from the package, and not from the head."""
    tagger, kept = Tagger(name), slice(-1 if name == "head" else None)
    for row in json.loads(Path("tags.json").read_text())[name]:
        (found,) = tagger.tag(row["source"], row["text"], row["question"])
        assert list(found.tags[kept]) == row["tags"].split()[kept]
        assert found.flagged == row["flagged"]
        assert found.risk == pytest.approx(row["risk"], abs=1e-4)
        assert list(found.probabilities) == pytest.approx(row["probabilities"], abs=1e-4)


@pytest.mark.parametrize("release", ["2"])
def test_a_joint_bart_and_an_adapter_write_what_they_wrote():
    then = pd.read_parquet("written/summaries")
    assert main(["summarize", "written/config.yaml", *QUIET, "--out", "again"]) == 0
    assert list(pd.read_parquet("again/summaries").output) == list(then.output)
    adapter = summariser_of(settings(model__name="adapter", sampling__max_new_tokens=12))
    ((written,),) = adapter.write([then.dialogue[0]])
    assert written.output == "a" * 12


@pytest.mark.parametrize("release", ["2"])
@pytest.mark.parametrize(("name", "command"), [("tagged", "tag"), ("written", "summarize")])
def test_another_word_probe_makes_another_run_and_a_run_from_before_it_counted_still_fits(name, command):
    config = build_config(read_settings(f"{name}/config.yaml"))
    stored = RunFolder(name).manifest()
    first = make_plan(command, config).manifest()
    by_file_times = {key: stored.inputs[key] for key in ("tagger", "model revision") if key in stored.inputs}
    assert stored.difference(replace(first, settings=stored.settings, inputs=first.inputs | by_file_times)) is None
    probe = Path("joint/word_probe.json")
    probe.write_text(json.dumps(json.loads(probe.read_text()) | {"bias": 1.0}))
    assert "word probe has changed" in first.difference(make_plan(command, config).manifest())
    probe.unlink()
    assert "word probe has changed" in first.difference(make_plan(command, config).manifest())


@pytest.mark.parametrize("release", ["2"])
def test_a_stored_share_of_flags_from_the_tagger_that_chose_is_not_shown():
    assert main(["report", "written"]) == 0
    assert "share of texts flagged" not in Path("written/report.html").read_text()


@pytest.mark.parametrize("release", ["2"])
@pytest.mark.parametrize(
    ("file", "read"),
    [
        ("joint/thresholds.json", lambda: Tagger("joint")),
        ("joint/word_probe.json", lambda: Tagger("joint")),
        (f"joint/{TRAINED_ON_FILE}", lambda: TrainedOn.read(Path("joint"))),
        ("tagged/run.json", lambda: StoredRun.open("tagged")),
        ("tagged/summary.json", lambda: StoredRun.open("tagged")),
    ],
)
def test_a_file_of_a_later_release_is_refused(file, read):
    Path(file).write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InsideRayError, match="format version 99"):
        read()
