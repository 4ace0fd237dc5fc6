"""What `train` hands to its workers. Training itself is tested on Ray."""

import json
from contextlib import nullcontext

import pytest

from inside_ray.cli.main import main
from inside_ray.pipeline import train
from tests.reading import save


@pytest.mark.parametrize("kind", ["tagger", "joint", "qlora"])
def test_a_row_that_cannot_be_read_is_reported_and_not_learned(kind, request, tmp_path, monkeypatch, capsys):
    def chat(source, *parts):
        asked = [{"type": "text", "text": "Why?"}, *parts]
        turns = {"system": source, "user": asked, "assistant": "It rains."}
        messages = [{"role": role, "content": content} for role, content in turns.items()]
        return {"messages": messages, "faithful": True, "split": "train"}

    def fit(job, scale, run):
        sources.extend(case.source for case in job.train + job.held_out)
        return {"history": [{"step": 1, "loss": 1.0}], "notes": []}

    sources = []
    monkeypatch.setattr(train, "_fit", fit)
    monkeypatch.setattr(train, "ray_session", nullcontext)
    monkeypatch.chdir(tmp_path)
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    save(tmp_path / "chats.jsonl", chat("It rains."), chat("It pours."), chat("See the picture.", image))
    start = request.getfixturevalue({"tagger": "encoder", "joint": "bart", "qlora": "llama"}[kind] + "_folder")
    words = ["--data", "chats.jsonl", "--model", str(start), "tracking.uri=none://", "--out", "run"]
    assert main(["train", kind, *words]) == 0
    assert sorted(sources) == ["It pours.", "It rains."]
    assert json.loads((tmp_path / "run" / "summary.json").read_text())["rows"] == {
        "read": 3,
        "scored": 2,
        "unscored": 1,
    }
    assert "1 unscored: the conversation has a part of the type image_url" in capsys.readouterr().out
