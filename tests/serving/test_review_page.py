"""The page of `review`, in a real browser and from a real process."""

import json
import re
import shutil
import subprocess
import sys
import threading
from contextlib import ExitStack

import pytest
from fastapi.testclient import TestClient
from playwright.sync_api import expect, sync_playwright

from inside_ray.cli import review as command
from inside_ray.cli.main import main
from inside_ray.config.schema import Data
from inside_ray.data.sources import Reading, read_rows
from inside_ray.records import TextRow
from inside_ray.serving.review import review_app
from inside_ray.tasks.tagging.labels import Review
from tests.stored import tagged_run

QUIET = [
    "--disable-quic",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
MARKUP = "<img src=x onerror=alert(1)></script>"
ANSWER = f"😀👩‍👩‍👧 It opens at ten on Mondays.\n{MARKUP}"
RIGHT = {"was": None, "label": {"faithful": True}}


def lines(run):
    return list(map(json.loads, (run / "labels.jsonl").read_text().splitlines()))


def serve(run, stack):
    arguments = [sys.executable, "-m", "inside_ray", "review", str(run)]
    server = stack.enter_context(
        subprocess.Popen(arguments, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
    )
    stack.callback(server.kill)
    return server, re.search(r"http\S+", server.stdout.readline())[0]


def press(page, key, title):
    page.keyboard.press(key)
    expect(page.locator("h1")).to_contain_text(title)


def drag(page, first, last):
    start = page.locator("#answer").get_by_text(first, exact=True).bounding_box()
    end = page.locator("#answer").get_by_text(last, exact=True).bounding_box()
    page.mouse.move(start["x"] + 2, start["y"] + 8)
    page.mouse.down()
    page.mouse.move(end["x"] + end["width"] / 2, end["y"] + 8, steps=3)
    page.mouse.up()


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_rows_are_labelled_by_key_and_drag_and_neither_a_kill_nor_a_second_tab_loses_one(home):
    passages = [{"title": MARKUP, "text": f"It opens at nine on Mondays. {MARKUP}"}, "W" * 200]
    rows = [
        {"id": f"{MARKUP}{n}", "question": MARKUP, "contexts": passages, "response": ANSWER, "explanation": n}
        for n in range(24)
    ]
    (home.path / "log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    quick = ("scoring.resamples=20", "tracking.uri=none://")
    assert home.run("tag", "log.jsonl", "--tagger", "not_in_source", *quick, "--out", "run") == 0
    run = home.path / "run"
    with sync_playwright() as playwright, ExitStack() as stack:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page()
        trouble = []
        for event in ("pageerror", "dialog"):
            page.on(event, lambda what: trouble.append(what))
        server, url = serve(run, stack)
        page.goto(url)
        expect(page.locator("#question")).to_have_text(MARKUP)
        assert page.locator("#answer").inner_text() == ANSWER
        assert page.locator("img").count() == 0
        for done, key in enumerate("rw" * 10, 1):
            press(page, key, f"row {done + 1} of")
            assert len(lines(run)) == done
        press(page, "s", "row 22 of")
        press(page, "u", "row 21 of")
        server.kill()
        server.wait()
        page.keyboard.press("r")
        expect(page.get_by_role("alert")).to_contain_text("Not saved")
        expect(page.locator("h1")).to_contain_text("row 21 of")

        _, url = serve(run, stack)
        other = browser.new_page()
        for tab in (page, other):
            tab.goto(url)
            expect(tab.locator("#counts")).to_have_text("10 right · 10 wrong · 0 skipped")
        drag(page, "ten", "Mondays")
        expect(page.get_by_role("status")).to_have_text("Saved as wrong.")
        other.keyboard.press("r")
        expect(other.get_by_role("alert")).to_contain_text("Another tab")
        press(other, "w", "row 22 of")
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert not trouble

    labelled = list(read_rows(Data(sources=str(run / "labels.jsonl")), Reading.SUMMARIES))
    assert [row.faulty for row in labelled] == [False, True] * 10 + [True]
    assert [ANSWER[span.start : span.end] for span in labelled[-1].spans] == ["ten on Mondays"]
    last = labelled[-1]
    assert (last.text, last.question, last.passages[1]) == (ANSWER, MARKUP, "W" * 200)
    assert last.origins[0].title == MARKUP
    assert last.id == MARKUP + dict(last.extra)["explanation"]


@pytest.fixture
def run(tmp_path):
    return tagged_run(tmp_path / "run", [TextRow(source="Ann left.", text="Bo left.")], "not_in_source")


@pytest.fixture
def client(run):
    app = review_app(Review(run), "secret", threading.Event())
    return TestClient(app, base_url="http://127.0.0.1:9", headers={"x-review-token": "secret"})


@pytest.mark.parametrize(
    "headers",
    [{"x-review-token": ""}, {"origin": "http://127.0.0.1:10"}, {"origin": "null"}, {"host": "elsewhere.test:9"}],
)
def test_only_the_page_itself_reads_or_posts(client, run, headers):
    assert client.post("/rows/0", json=RIGHT, headers=headers).status_code in (400, 403)
    assert client.get("/rows/0", headers=headers).status_code in (400, 403)
    assert not Review(run).labels
    assert client.post("/rows/0", json=RIGHT, headers={"origin": "http://127.0.0.1:9"}).status_code == 200


@pytest.mark.parametrize("tags", [[], ["O", "O"], ["N", "O", None], ["O", "O", "N"]])
def test_tags_that_do_not_fit_are_refused(client, tags):
    assert client.post("/rows/0", json={"was": None, "label": {"faithful": True, "tags": tags}}).status_code == 422


def test_a_label_that_the_disk_refuses_is_not_taken_for_saved(client, run):
    (run.folder.path / "labels.jsonl").mkdir()
    assert client.post("/rows/0", json=RIGHT).status_code == 507
    assert client.get("/next").json()["label"] is None


def test_with_no_terminal_it_ends_if_nobody_opens_the_page(run, monkeypatch, capsys):
    monkeypatch.setattr(command, "UNATTENDED_SECONDS", 0)
    assert main(["review", str(run.folder.path)]) == 2
    assert "--out sheet.csv" in capsys.readouterr().err
