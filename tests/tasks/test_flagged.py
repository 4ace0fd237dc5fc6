"""What `tag` shows of flagged sentences, and how a run goes on that was begun with the former default."""

import json

import pytest

QUIET = ("tracking.uri=none://", "scoring.resamples=20")


def test_the_terminal_and_the_report_show_a_sentence_beside_its_evidence_in_the_files_words(home, capfd):
    row = {
        "question": "When?",
        "contexts": ["It is red.", "It <b>opened</b> in 1931."],
        "answer": "It is red. It opened in 1975.",
    }
    (home.path / "rag.jsonl").write_text(json.dumps(row))
    assert home.run("tag", "rag.jsonl", "--tagger", "not_in_source", *QUIET, "--out", "rag") == 0
    shown, page = capfd.readouterr().out, (home.path / "rag" / "report.html").read_text()
    assert "The riskiest answers" in shown
    assert "unsupported: It opened in [1975]/N.\n    nearest, in passage 2: It <b>opened</b> in 1931." in shown
    assert "Answers of rag" in page
    assert "<dt>passages</dt>" in page
    assert "passage 2: It &lt;b&gt;opened" in page
    first, second = home.table("rag", "summaries").sentences[0]
    assert first["verdict"] == "supported"
    assert second["evidence"].items() >= {"passage": 1, "start": 0, "end": 25}.items()


@pytest.mark.parametrize(
    ("contexts", "answer", "status"),
    [(["It is red."], "It is red.", 0), (["It is red."], "", 1), ([], "It is red.", 1), ([], "I don't know.", 0)],
)
def test_a_gate_passes_nothing_that_is_unchecked_or_has_no_source(home, tmp_path, contexts, answer, status):
    path = tmp_path / "row.jsonl"
    path.write_text(json.dumps({"question": "What colour?", "contexts": contexts, "answer": answer}))
    options = ("--tagger", "not_in_source", "--fail-above", 0, "tracking.uri=none://", "--out", tmp_path / "run")
    assert home.run("tag", path, *options) == status
