"""Users' own taggers, detectors and back ends, in the commands and in Python."""

import pytest

import inside_ray
from inside_ray import Detector, InsideRayError, Tagger, Unscored
from inside_ray.taggers.registry import TAGGERS
from tests.tiny import PLUGINS


@pytest.fixture(autouse=True)
def own_taggers():
    yield
    TAGGERS.pop("mine", None)


def test_a_tagger_from_a_file_tags_a_file_and_its_exception_costs_one_row(home, capfd):
    (home.path / "rows.csv").write_text("source,summary\nA: hi,An extraordinary day\nA: hi,Boom\nA: hi,Fine\n")
    plugin = f"plugins={PLUGINS / 'long_words.py'}"
    assert home.run("tag", "rows.csv", "--tagger", "long_words", plugin, "tracking.uri=none://", "--out", "run") == 0
    rows = home.table("run", "summaries")
    assert rows.probabilities[0].tolist() == [2 / 16, 13 / 16, 3 / 16]
    assert rows.flagged.tolist() == [True, None, False]
    assert rows.unscored[1] == "the plug-in raised ValueError: no explosions, please"
    assert "[extraordinary]/N" in capfd.readouterr().out


def test_a_tagger_comes_from_an_entry_point_and_cannot_replace_ours(tmp_path, monkeypatch):
    (tmp_path / "my_tagger.py").write_text(
        "from inside_ray import tagger\ntagger('mine')(lambda source, words: [0, 1])"
    )
    (info := tmp_path / "my_tagger-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: my_tagger\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[inside_ray.taggers]\nmine = my_tagger\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert Tagger("mine").tag("A: hi", "Tom left.")[0].tags == ("O", "N", "O")
    with pytest.raises(InsideRayError, match="defined already"):
        inside_ray.tagger("grounded")(lambda source, words: [])


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ([0.5], "it gave 1 for 2"),
        ([0, 2], "no probability"),
        ([0, float("nan")], "no probability"),
        (None, "raised TypeError"),
        (Unscored("not today"), "not today"),
    ],
)
def test_a_tagger_that_gives_no_probabilities_leaves_the_row_unscored(given, reason):
    inside_ray.tagger("mine")(lambda source, words: given)
    assert reason in Tagger("mine").tag("A: hi", "Tom left.")[0].unscored


def test_a_back_end_from_a_file_serves_the_detectors_that_it_can():
    own = {"plugins": [str(PLUGINS / name) for name in ("dice.py", "odd_answers.py")], "sampling.engine": "dice"}
    assert {"eigenscore", "energy"} & Detector("d6", settings=own).check("Who?")[0].scores.keys() == {"eigenscore"}
    fine, failed = Detector("d6", detectors=["odd_answer", "perplexity"], settings=own).check(["Who?", "Boom?"])
    assert fine.scores["odd_answer"] == int(fine.answer) % 2
    assert failed.scores["perplexity"] == fine.scores["perplexity"]
    assert failed.scores["odd_answer"] is None
    assert "KeyError" in failed.reasons["odd_answer"]
    with pytest.raises(InsideRayError, match="energy needs a local model"):
        Detector("d6", detectors=["energy"], settings=own)


def test_a_plugin_that_raises_as_it_loads_is_named(tmp_path):
    (tmp_path / "broken.py").write_text("1 / 0")
    with pytest.raises(InsideRayError, match="broken.py: division by zero"):
        Tagger("all_o", settings={"plugins": [str(tmp_path / "broken.py")]})
