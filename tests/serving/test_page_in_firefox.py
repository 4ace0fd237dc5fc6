"""The server's page in Mozilla's own Firefox, which Playwright cannot drive."""

import shutil
import threading

import pytest

from tests.served import served, until
from tests.tiny import settings

webdriver = pytest.importorskip("selenium.webdriver")
pytestmark = pytest.mark.skipif(not shutil.which("geckodriver"), reason="needs firefox and geckodriver on PATH")
QUIET = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
}
IN_VIEW = "const box = arguments[0].getBoundingClientRect(); return box.top >= 0 && box.bottom <= innerHeight"


@pytest.fixture
def firefox():
    options = webdriver.FirefoxOptions()
    options.add_argument("--headless")
    options.preferences.update(QUIET)
    with webdriver.Firefox(options, webdriver.FirefoxService(shutil.which("geckodriver"))) as driver:
        driver.set_window_size(500, 450)
        yield driver


def test_a_user_gets_from_a_wrong_token_to_a_repaired_answer_and_cancels_and_reloads(firefox, monkeypatch):
    def find(selector):
        return firefox.find_element("css selector", selector)

    def check(expected, **fields):
        for name, text in fields.items():
            find(f"[name={name}]").clear()
            find(f"[name={name}]").send_keys(text)
        find("#check").click()
        until(lambda: expected in find("[role=status]").text)
        assert firefox.execute_script(IN_VIEW, find("[role=status]"))

    monkeypatch.setenv("INSIDE_RAY_TOKEN", "sesame")
    free = threading.Event()
    free.set()
    config = settings(tagger__name="not_in_source", serve__routes="tag")
    with served(config, lambda replies: lambda rows: free.wait(60) and replies(rows)) as (url, gate):
        firefox.get(url)
        check("Enter the server's token", source="Ann came.", text="Ann came. Then <b>Eve</b> left.")
        check("refuses this token. It has the character", token="“sesame”")
        check("Flagged", token="sesame")
        assert find("#marked").text == "Ann came. Then <b>Eve</b> left."
        assert find("#repaired").text == "Ann came."
        assert "[1]" in find("#cited").text
        find("[name=question]").send_keys("Who?")
        assert not find("section").is_displayed()
        free.clear()
        check("Checking")
        until(lambda: gate.rows == 1)
        find("#cancel").click()
        until(lambda: gate.rows == 0)
        free.set()
        firefox.refresh()
        typed = [find(f"[name={name}]").get_property("value") for name in ("source", "question", "token")]
        assert typed == ["Ann came.", "Who?", ""]
