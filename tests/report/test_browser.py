import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from inside_ray.records import TextRow
from inside_ray.report.page import render_page
from inside_ray.tasks.registry import TASKS
from tests.stored import answered_run, tagged_run
from tests.tiny import DIALOGUES

QUIET = ["--disable-quic", "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_a_report_opens_offline_is_searched_and_shows_markup_as_text(tmp_path):
    markup = "<script>alert(1)</script>"
    quiz = answered_run(tmp_path / "quiz", {"energy": range(12)}, [0, 1] * 6, markup)
    path = tmp_path / "report.html"
    path.write_text(
        render_page([quiz, tagged_run(tmp_path / "tags", DIALOGUES[:3], "every_word")], TASKS), encoding="utf-8"
    )
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page, trouble, asked = browser.new_page(offline=True), [], []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: trouble.append(what))
        page.on("request", lambda request: asked.append(request.url))
        page.goto(path.as_uri())
        rows = page.locator(".rows tbody tr:visible")
        expect(rows).to_have_count(15)
        assert page.evaluate("document.images.length && [...document.images].every(image => image.naturalWidth)")
        page.get_by_label("Search the rows").fill("</SCRIPT> 11")
        expect(rows).to_have_count(1)
        expect(rows).to_contain_text(f"{markup} 11")
        assert not trouble
        assert [url for url in asked if not url.startswith("data:")] == [path.as_uri()]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_a_report_opens_with_its_flags_and_shows_line_breaks(tmp_path):
    rows = [
        TextRow(id="fine", source="It opens at nine.", text="It opens at nine."),
        TextRow(id="lost", source="", text="It opens."),
        TextRow(id="chat", turn=2, source="It opens at nine.", text="It opens.\nBring cash."),
    ]
    (path := tmp_path / "report.html").write_text(
        render_page([tagged_run(tmp_path / "log", rows, "not_in_source")], TASKS)
    )
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page(offline=True)
        page.goto(path.as_uri())
        page.get_by_role("link", name="1 of 3 answers flagged, and 1 unscored").click()
        ids = page.locator(".rows td.id:visible")
        expect(ids).to_have_text(["chat, turn 2", "lost", "fine"])
        expect(ids.first).to_be_in_viewport()
        assert page.locator("summary .lines").first.inner_text() == "It opens.\nBring cash."
        page.get_by_label("Verdict").select_option("unscored")
        expect(ids).to_have_text(["lost"])


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_rows_are_sorted_and_filtered_and_a_narrow_window_needs_no_scrolling_sideways(tmp_path):
    scores = [-5, -20, 3, 10, 9, 100]
    run = answered_run(tmp_path / "quiz", {"energy": scores}, [0, 1, 0, 1, 0, 1], "W" * 200)
    (path := tmp_path / "report.html").write_text(render_page([run], TASKS), encoding="utf-8")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page(offline=True)
        page.goto(path.as_uri())
        ids = page.locator(".rows td.id:visible")
        expect(ids).to_have_text(list("534201"))
        expect(page.locator(".rows td.reference:visible").first).to_have_text("Bob")
        page.get_by_role("button", name="energy").click()
        expect(ids).to_have_text(list("102435"))
        page.get_by_label("Label").select_option("wrong")
        expect(ids).to_have_text(list("135"))
        page.get_by_label("Disagreement").select_option("missed error")
        expect(ids).to_have_text(["1"])
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
