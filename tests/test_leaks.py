"""Secrets and a marked text are planted, and are then found only where they belong."""

import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pandas as pd
import pytest

from inside_ray import Detector
from tests.backends.providers import choice, provider
from tests.conftest import Home
from tests.served import call, served
from tests.tiny import settings

MARK = "zanzibar"
OPENAI = {name: f"{name.lower()}-5ecret" for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID")}
PASSWORD, QUERY, TOKEN = "pass5ecret/ word5ecret", "query-5ecret", "token-5ecret"
LOGIN = f"me:{PASSWORD.replace('/', '%2F')}"
BASIC = base64.b64encode(f"me:{PASSWORD}".encode()).decode()
SECRETS = ("5ecret", BASIC)


def contents(folder):
    """Of each file, by its path. Parquet is compressed, so it is read."""
    return {
        path: str(pd.read_parquet(path).to_dict()) if path.suffix == ".parquet" else path.read_text("latin-1")
        for path in folder.rglob("*")
        if path.is_file()
    }


def holding(texts, *marks):
    return [place for place, text in texts.items() if any(mark.lower() in text.lower() for mark in marks)]


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/team/mlflow.db")
    (path := tmp_path / "mine").mkdir()
    own = [{"id": f"{MARK}{at}", "remark": MARK, "task_type": f"{MARK}{at % 2}"} for at in range(24)]
    questions = [
        row | {"question": f"{MARK} {at}?", "answer": f"{MARK} Ann", "samples": ["Ann", MARK], "correct": at % 2 == 0}
        for at, row in enumerate(own)
    ]
    texts = [
        row | {"dialogue": f"Ann: {MARK} {at}", "summary": f"{MARK} Bob", "tags": ["O", "OW"[at % 4 // 2], "O"]}
        for at, row in enumerate(own)
    ]
    write_rows(path / "answers.jsonl", questions)
    write_rows(path / "texts.jsonl", texts)
    write_rows(path / "questions.jsonl", [own[at] | {"question": f"{MARK} {at}?", "answer": MARK} for at in range(3)])
    return Home(path, "executor=local", "scoring.resamples=20")


def test_every_command_keeps_secrets_to_their_server_and_texts_from_a_shared_store(
    here, llama_folder, monkeypatch, capfd
):
    for name, value in OPENAI.items():
        monkeypatch.setenv(name, value)

    def answer(body):
        """It refuses some rows, and quotes all that it was sent."""
        if f"{MARK} 1" in body["messages"][-1]["content"]:
            path, headers = server.requests[-1]
            return 400, f"{headers['Authorization']} ({PASSWORD}) may not ask {path} about {MARK}"
        return [choice(f"{MARK}/O Bob/W [EOS]/O")]

    with provider(answer) as server:
        url = f"http://{LOGIN}@127.0.0.1:{server.server_port}/v1?key={QUERY}"
        hosted = ("--model", "m", f"api.base_url={url}", f"prompt.system=Mind {MARK}", "sampling.k=2")
        examples = f"prompt.examples=[{{question: {MARK}, answer: {MARK}}}]"
        commands = {
            "eval": ("eval", "--data", "questions.jsonl", *hosted, examples),
            "again": ("eval", "--from", "eval"),
            "score": ("score", "answers.jsonl", *hosted, f"model.reader={llama_folder}", "detectors=eigenscore"),
            "probe": ("train", "probe", "--data", "score"),
            "tag": ("tag", "texts.jsonl", "--tagger", "prompted", *hosted),
            "summarize": ("summarize", "texts.jsonl", "--limit", 2, "--tagger", "all_o", *hosted),
            "sweep": ("sweep", "--data", "questions.jsonl", *hosted, f"sweep.prompt.template=['{MARK} {{question}}']"),
        }
        for out, command in commands.items():
            assert here.run(*command, "--out", out) == 0, capfd.readouterr().err
        assert here.run("doctor", *hosted) == 0
        assert here.run("report", "eval", "again") == 0
        assert Home(here.path.parent).run("table", "inside-ray") == 0
        (checked,) = Detector("m", detectors=["distinct_answers"], settings={"api.base_url": url}).check(f"{MARK} 1?")
        with served(settings(api__base_url=url, detectors="distinct_answers", serve__routes="check")) as (front, _):
            reply = call(f"{front}/v1/check", {"question": f"{MARK} 1?"})

    assert {path for path, _ in server.requests} == {f"/v1/chat/completions?key={QUERY}"}
    assert {headers["Authorization"] for _, headers in server.requests} == {f"Basic {BASIC}"}
    assert not holding(dict(enumerate(str(headers) for _, headers in server.requests)), *OPENAI.values())
    mine, team = contents(here.path), contents(here.path.parent / "team")
    shown = {"terminal": "".join(capfd.readouterr()), "Detector": repr(checked), "server": repr(reply)}
    assert holding(shown, "may not ask") == ["Detector", "server"]
    assert not holding(mine | team | shown, *SECRETS)
    assert not holding(team, MARK)
    assert {path.relative_to(here.path).parts[0] for path in holding(mine, MARK)} >= commands.keys()
    assert sum(path.name == "summary.json" for path in team) == len(commands)


def test_a_store_without_texts_has_the_scores_and_gives_the_folders_table(here, capfd):
    taggers = ("every_word", "not_in_source")
    for name in taggers:
        assert here.run("tag", "texts.jsonl", "--tagger", name, "--out", name) == 0
    capfd.readouterr()

    def table(home, *runs):
        assert home.run("table", *runs) == 0
        return capfd.readouterr().out

    expected = table(here, *taggers)
    elsewhere = Home(here.path.parent)  # where the names are no folders
    assert expected.splitlines()[0].count("|") == 3  # the taggers are ranked in one column
    assert table(elsewhere, *taggers) == expected
    assert table(elsewhere, here.path / taggers[0], taggers[1]) == expected
    scores = [pd.read_parquet(path) for path in (here.path.parent / "team").rglob("summaries.parquet")]
    assert list(here.table("every_word", "summaries").risk) in [list(table.risk) for table in scores]


def test_texts_are_sent_on_request_even_for_a_run_that_was_logged_without(here, capfd):
    command = ("tag", "texts.jsonl", "--tagger", "all_o", f"prompt.system={MARK}", "--out", "run")
    assert here.run(*command) == 0
    assert "tracking.texts=true" in capfd.readouterr().out
    (config,) = (here.path.parent / "team").rglob("config.yaml")
    assert here.run("tag", config) == 2
    assert "lacks prompt.system" in capfd.readouterr().err
    assert here.run(*command, "tracking.texts=true") == 0
    sent = {path.name for path in holding(contents(here.path.parent / "team"), MARK)}
    assert {"report.html", "config.yaml"} <= sent


class _RefusingStore(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.logins.append(login := self.headers["Authorization"])
        self.send_response(401)
        self.end_headers()
        self.wfile.write(f"refused: {login} for {self.path}".encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def store(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", TOKEN)
    with HTTPServer(("127.0.0.1", 0), _RefusingStore) as server:
        server.logins = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(("login", "sent"), [(f"{LOGIN}@", f"Basic {BASIC}"), ("", f"Bearer {TOKEN}")])
def test_a_stores_secrets_go_to_it_and_its_echo_goes_nowhere(here, store, monkeypatch, capfd, login, sent):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://{login}127.0.0.1:{store.server_port}/?key={QUERY}")
    hosted = ("--model", "m", "api.base_url=http://127.0.0.1:9/v1")
    assert here.run("tag", "texts.jsonl", "--tagger", "all_o", "--out", "run") == 0
    assert here.run("table", "other") == 2
    assert here.run("doctor", *hosted) == 1
    assert set(store.logins) == {sent}
    assert not holding(contents(here.path) | {"terminal": "".join(capfd.readouterr())}, *SECRETS)


def test_the_token_of_the_environments_store_goes_to_no_other(here, store, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://127.0.0.1:9")
    assert here.run("table", "other", f"tracking.uri=http://127.0.0.1:{store.server_port}") == 2
    assert set(store.logins) == {None}


def test_an_unreadable_store_in_the_environment_stops_the_run_before_it_starts(here, monkeypatch, capfd):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:{PASSWORD}@127.0.0.1:9")
    assert here.run("tag", "texts.jsonl", "--tagger", "all_o", "--out", "run") == 2
    assert "5ecret" not in capfd.readouterr().err
    assert not (here.path / "run").exists()
