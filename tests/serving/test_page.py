import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.served import call, served
from tests.tiny import settings

QUIET = [
    "--disable-quic",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
MARKUP = "<img src=x onerror=alert(1)>"
SUMMARY = {"source": ["Ann came.", "Bob left.", "Eve stayed."], "text": "Ann came."}


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_the_page_asks_for_the_token_and_shows_marks_and_evidence_with_markup_as_text(monkeypatch):
    monkeypatch.setenv("INSIDE_RAY_TOKEN", "sesame")
    config = settings(tagger__name="not_in_source", serve__routes="tag")
    with served(config) as (url, gate), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page, trouble, asked = browser.new_page(), [], []
        for event in ("pageerror", "dialog"):
            page.on(event, lambda what: trouble.append(what))
        page.on("request", lambda request: asked.append(request.url))
        page.goto(url)
        page.get_by_label("Passages").fill(f"Ann is in Rome.\n\n🙂🙂 Hello there.\nBob lands on Friday {MARKUP}.")
        page.get_by_label("Answer").fill(f"🙂🙂 Bob lands on Monday {MARKUP}.")
        page.get_by_role("button").click()
        page.get_by_label("Token").fill("sesame")
        page.get_by_role("button").click()
        expect(page.locator("mark")).to_have_text(["Monday"])
        expect(page.get_by_role("status")).to_contain_text("Flagged")
        expect(page.locator("blockquote")).to_have_text([f"Passage 2: Bob lands on Friday {MARKUP}."])
        expect(page.get_by_text("Left out")).to_be_hidden()
        found = call(f"{url}/v1/tag", SUMMARY, Authorization="Bearer sesame")[1]
        found["sentences"][0]["more_evidence"] = [{"passage": 1, "start": 0, "end": 9}]
        found["missing"] = [{"passage": 2, "start": 0, "end": 11}]
        page.evaluate("show", found)
        expect(page.locator("li blockquote")).to_have_text(["Passage 1: Ann came.", "Passage 2: Bob left."])
        expect(page.locator("#missing blockquote")).to_have_text(["Passage 3: Eve stayed."])
        gate.replicas = 0
        page.get_by_role("button").click()
        expect(page.get_by_role("status")).to_have_text("Not checked: the models are loading.")
        expect(page.locator("mark")).to_be_hidden()
        assert not trouble
        assert {one for one in asked if not one.startswith("data:")} == {f"{url}/", f"{url}/v1/tag"}
