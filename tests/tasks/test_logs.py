"""`tag` on an application's logs, with no setting."""

from tests.data.test_turns import IMAGE, assistant, user
from tests.reading import save
from tests.tiny import CASES


def test_every_made_up_turn_is_flagged_and_no_other(home):
    logs = sorted((CASES / "logs").iterdir())
    assert home.run("tag", *logs, "--out", "logs") == 0
    table = home.table("logs", "summaries").to_dict("records")
    flagged = {(row["dataset"], row["id"], row["turn"]) for row in table if row["flagged"]}
    assert flagged == {(log.stem, "bad", 1) for log in logs} | {("repeats", "bad", 2)}
    assert all(row["risk"] >= 0 for row in table)


def test_the_table_keeps_the_question_the_label_and_where_evidence_is_from(home, tmp_path):
    origin = {"id": "faq-3", "title": "Hours", "url": "https://example.com/3"}
    log = [user("When does it open?"), assistant("It opens at ten."), user([IMAGE]), assistant("It is red.")]
    row = {"messages": log, "passages": [origin | {"text": "It opens at nine."}], "faithful": [False, None]}
    assert home.run("tag", save(tmp_path / "a.jsonl", row), "--tagger", "not_in_source", "--out", "own") == 0
    first, second = home.table("own", "summaries").to_dict("records")
    assert (first["question"], first["gold_faulty"]) == ("When does it open?", True)
    assert origin.items() <= first["sentences"][0]["evidence"].items()
    assert second["flagged"] is None
    assert "image_url" in second["unscored"]
