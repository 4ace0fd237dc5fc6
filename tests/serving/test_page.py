"""The server's page, in Chromium."""

import shutil
import threading

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.served import call, served, until
from tests.tiny import settings

QUIET = [
    "--disable-quic",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
MARKUP = "<img src=x onerror=alert(1)>"
SUMMARY = {"source": ["Ann came.", "Bob left.", "Eve stayed."], "text": "Ann came."}
TAGGING = {"tagger__name": "not_in_source", "serve__routes": "tag"}


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 500, "height": 400}) as context:
        page = context.new_page()
        trouble = []
        for event in ("pageerror", "dialog"):
            page.on(event, lambda what: trouble.append(what))
        yield page
        assert not trouble


def check(page, **fields):
    for label, text in fields.items():
        page.get_by_label(label).fill(text)
    page.get_by_role("button", name="Check").click()
    return expect(page.get_by_role("status"))


def test_it_shows_marks_evidence_citations_and_the_repair_with_markup_as_text(page):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    with served(settings(**TAGGING)) as (url, _):
        page.goto(url)
        passages = f"Ann is in Rome.\nRoom 2.\n\n🙂🙂 Hello there.\nBob lands on Friday {MARKUP}."
        answer = f"🙂🙂 Bob lands on Monday {MARKUP}.\nAnn is in Rome. [2]"
        check(page, Passages=passages, Answer=answer).to_contain_text("Flagged")
        expect(page.locator("mark")).to_have_text(["Monday"])
        expect(page.locator("blockquote").first).to_have_text(f"Passage 2: Bob lands on Friday {MARKUP}.")
        expect(page.locator("#repaired")).to_have_text("Ann is in Rome. [2]")
        expect(page.locator("#cited")).to_contain_text("[1]")
        expect(page.locator("li").last).to_contain_text("It cites [2], which does not support it.")
        expect(page.locator("img")).to_have_count(0)
        expect(page.get_by_text("Left out")).to_be_hidden()
        found = call(f"{url}/v1/tag", SUMMARY)[1]
    found["sentences"][0]["more_evidence"] = [{"passage": 1, "start": 0, "end": 9}]
    found["missing"] = [{"passage": 2, "start": 0, "end": 11}]
    page.evaluate("found => show(found)", found)
    expect(page.locator("li blockquote")).to_have_text(["Passage 1: Ann came.", "Passage 2: Bob left."])
    expect(page.locator("#missing blockquote")).to_have_text(["Passage 3: Eve stayed."])
    assert {address for address in asked if not address.startswith("data:")} == {f"{url}/", f"{url}/v1/tag"}


def test_each_refusal_has_its_own_words_in_view_and_a_reload_keeps_all_but_the_token(page, monkeypatch):
    monkeypatch.setenv("INSIDE_RAY_TOKEN", "sesame")
    with served(settings(**TAGGING)) as (url, gate):
        page.goto(url)
        check(page, Passages="Ann came.", Question="Who?", Answer="Ann came.").to_have_text("Enter the server's token.")
        expect(page.get_by_role("status")).to_be_in_viewport(ratio=1)
        check(page, Token="sesam").to_have_text("The server refuses this token.")
        check(page, Token="“sesame”").to_contain_text("refuses this token. It has the character «“»")
        check(page, Token="sesame").to_contain_text("Not flagged")
        gate.replicas = 0
        check(page).to_have_text("Not checked: the models are loading.")
        expect(page.locator("section")).to_be_hidden()
        page.reload()
        typed = [page.get_by_label(label).input_value() for label in ("Passages", "Question", "Answer", "Token")]
        assert typed == ["Ann came.", "Who?", "Ann came.", ""]
    check(page).to_have_text("The server does not answer.")


def test_an_edit_takes_the_verdict_away_and_a_request_can_be_cancelled(page):
    free = threading.Event()
    free.set()
    with served(settings(**TAGGING), lambda replies: lambda rows: free.wait(60) and replies(rows)) as (url, gate):
        page.goto(url)
        check(page, Passages="Ann came.", Answer="Ann came.").to_contain_text("Not flagged")
        page.get_by_label("Answer").fill("Eve came.")
        expect(page.locator("section")).to_be_hidden()
        expect(page.get_by_role("status")).to_be_empty()
        free.clear()
        for cancel in (page.get_by_role("button", name="Cancel").click, lambda: page.get_by_label("Answer").fill("A")):
            check(page).to_have_text("Checking…")
            until(lambda: gate.rows == 1)
            cancel()
            until(lambda: gate.rows == 0)
            expect(page.get_by_role("button", name="Cancel")).to_be_hidden()
        free.set()
