"""No command costs a user a file, and whatever stops one leaves a way to go on."""

import json
import resource
import sys
from contextlib import contextmanager

import pytest
import ray

from inside_ray.errors import InsideRayError
from inside_ray.pipeline.logs import output_to
from inside_ray.runs.folder import SPARE_MANIFEST, RunFolder, new_manifest
from tests.conftest import Home
from tests.tiny import settings

TAG = ("tag", "demo-dialogues", "--limit", 4, "--tagger", "all_o", "scoring.resamples=20")
CONTROLS = "\x1b\x85\x9b\u061c\u200f\u202e\u2066"


@contextmanager
def room_for(size):
    """No file may grow past this many bytes."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "dont_write_bytecode", True)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.fixture
def error(capsys):
    def only_line():
        (line,) = capsys.readouterr().err.splitlines()
        return line

    return only_line


@pytest.fixture(scope="module")
def finished(home):
    assert home.run(*TAG, "--out", "finished") == 0
    return home.path / "finished"


def test_a_users_files_in_the_folder_are_kept(home):
    (folder := home.path / "shared").mkdir()
    names = ["_config.yaml", "_report.html", "_summary.json", "_run.json"]
    for name in names:
        (folder / name).write_text("mine")
    assert home.run(*TAG, "--out", folder) == 0
    assert [(folder / name).read_text() for name in names] == ["mine"] * len(names)


@pytest.mark.parametrize("name", [".lock", "run.json", "generation_config.json", "head.safetensors", "vocab.txt"])
def test_a_users_file_with_a_name_that_training_writes_is_refused(tmp_path, name):
    (tmp_path / name).write_text("mine")
    wanted = new_manifest("train tagger", settings(), {})
    with pytest.raises(InsideRayError, match="Choose another --out"), RunFolder(tmp_path).claim(wanted):
        pass
    assert (tmp_path / name).read_text() == "mine"


@pytest.mark.parametrize("source", ["data", "./data/", "data/*.json", "**/*.json"])
def test_a_run_that_would_read_its_own_files_is_refused(tmp_path, error, source):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "a.json").write_text(json.dumps([{"dialogue": "Al: hi", "summary": "Al came."}]))
    assert Home(tmp_path).run("tag", source, "--tagger", "all_o", "--out", "data") == 2
    assert "would read its own files" in error()
    assert [path.name for path in (tmp_path / "data").iterdir()] == ["a.json"]


@pytest.mark.parametrize("size", [1000, 9000])
def test_a_full_disk_is_one_line_and_the_run_goes_on_afterwards(home, finished, error, size):
    out = home.path / f"full-{size}"
    with room_for(size):
        status = home.run(*TAG, "--out", out)
    assert status == 2
    assert error().endswith(f"Make room, and run the same command with --out {out}")
    assert not list(out.rglob("_draft*"))
    assert home.run(*TAG, "--out", out) == 0
    assert home.table(out, "summaries").risk.equals(home.table(finished, "summaries").risk)


def test_the_terminal_comes_back_from_a_log_that_is_full(tmp_path, capfd, monkeypatch):
    with open(1, "w", closefd=False) as buffered:
        monkeypatch.setattr(sys, "stdout", buffered)
        with room_for(10), output_to(tmp_path / "run.log"):
            print("more than the log can take")
        print("back", flush=True)
        monkeypatch.undo()
    assert capfd.readouterr().out == "back\n"


@pytest.mark.parametrize(("command", "name"), [("review", "a.csv"), ("review", "a.xlsx"), ("report", "a.html")])
def test_a_full_disk_leaves_no_file_that_blocks_the_retry(home, finished, error, command, name):
    with room_for(50):
        status = home.run(command, finished, "--out", name)
    assert status == 2
    assert "Make room" in error()
    assert not (home.path / name).exists()
    (home.path / name).touch()  # as a release left it
    assert home.run(command, finished, "--out", name) == 0


def test_a_run_goes_on_after_its_run_json_was_emptied_but_not_with_other_data(home, error, capsys):
    (data := home.path / "rows.csv").write_text("dialogue,summary\nAl: hi,Al came.\n")
    command = ("tag", data, "--tagger", "all_o", "--out", folder := home.path / "emptied")
    assert home.run(*command) == 0
    before = (folder / "run.json").read_text()
    (folder / "run.json").write_text("")
    assert home.run(*command) == 0
    assert (folder / "run.json").read_text() == before
    (folder / "run.json").write_text("")
    data.write_text("dialogue,summary\nBo: hi,Bo came.\n")
    capsys.readouterr()
    assert home.run(*command) == 2
    assert "the data has changed" in error()
    (folder / SPARE_MANIFEST).unlink()
    assert home.run(*command) == 2
    assert error().endswith("is empty, so nothing says what data the run's rows came from. Choose another --out")


def test_a_ray_that_times_out_is_one_line_with_a_way_around_it(home, error, monkeypatch):
    def timed_out(*_, **__):
        raise Exception("The current node timed out during startup.")

    monkeypatch.setattr(ray, "init", timed_out)
    assert Home(home.path, "executor=ray").run(*TAG, "--out", "late") == 2
    assert error().endswith("executor=local")
    assert home.run(*TAG, "--out", "late") == 0


def test_no_control_character_reaches_the_terminal(home, capfd):
    name, text = f"a{CONTROLS}b", f"Bo{CONTROLS} left."
    rows = [{"id": name, "dialogue": f"Al: {name}", "summary": text, "label": at, name: name} for at in (0, 1)]
    (home.path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert home.run("data", f"{name}.jsonl") == 0
    printed = capfd.readouterr()
    assert json.loads(printed.out.splitlines()[0])["summary"] == text
    assert home.run("tag", f"{name}.jsonl", "--tagger", "every_word", "--out", name) == 0
    assert home.run("report", name, "--by", "id") == 0
    assert home.run("review", name, "--out", f"{name}.csv") == 0
    assert home.run("table", name, "--metric", "flagged_words", "--format", "csv", "--transpose") == 0
    assert home.run("tag", f"{name}.tsv") == 2
    assert not set(CONTROLS) & set("".join([*printed, *capfd.readouterr()]))
