"""The manual's examples. Every command must parse, with valid settings; the quick ones are run."""

import re
import shlex
from pathlib import Path
from unittest.mock import patch

import pytest
import yaml

from inside_ray.backends.registry import BACKENDS
from inside_ray.cli.main import _parse, main
from inside_ray.cli.settings import settings_of
from inside_ray.config.grid import SWEEP, build_sweep
from inside_ray.config.load import build_config, fields
from inside_ray.detectors.registry import DETECTORS
from inside_ray.metrics.rules import RULES
from inside_ray.taggers.registry import TAGGERS

ROOT = Path(__file__).parents[1]
DEFAULT_TAGGER = re.compile(r"Tagger\(\)|Faithfulness\(\)")
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language):
    return [block for page in PAGES for block in re.findall(f"```{language}\n(.*?)```", page.read_text(), re.DOTALL)]


LINES = [line for block in blocks("sh") for line in block.replace("\\\n", "").splitlines()]
COMMANDS = [shlex.split(line, comments=True)[1:] for line in LINES if re.match(r"inside-ray [^|]*$", line)]


@pytest.mark.parametrize("words", COMMANDS, ids=" ".join)
def test_a_command_parses_and_its_settings_are_valid(words, monkeypatch):
    monkeypatch.chdir(ROOT)
    arguments = _parse([word.replace("s3://", "memory://") for word in words])  # --out may be opened
    arguments.everything = False
    arguments.from_run = None
    settings = settings_of(arguments)
    assert build_sweep(settings) if any(key.startswith(SWEEP) for key in settings) else build_config(settings)
    if words[0] in ("plan", "data"):
        assert main(words) == 0


@pytest.mark.parametrize(
    "code", [code for code in blocks("python") if not DEFAULT_TAGGER.search(code)], ids=lambda c: c[:40]
)
def test_a_python_example_runs(code):
    """But for the default tagger's, whose models are 2 GB."""
    with patch.dict(DETECTORS), patch.dict(RULES), patch.dict(TAGGERS), patch.dict(BACKENDS):
        TAGGERS.pop("long_words", None)  # other tests load a plug-in of this name
        exec(code, {"__name__": "example"})


def test_the_kuberay_job_names_files_that_exist():
    job = yaml.safe_load((ROOT / "docs" / "kuberay.yaml").read_text())
    named = [word for word in job["spec"]["entrypoint"].split() if word.startswith("jobs/")]
    assert named
    assert all((ROOT / name).is_file() for name in named)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_settings_in_a_pages_text_exist(page):
    keys = {key for key, _ in fields()}
    sections = "|".join({key.split(".")[0] for key in keys if "." in key})
    named = re.findall(rf"`((?:{sections})\.(?!py`|md`)[a-z_.]+?)(?:=|`)", page.read_text())
    assert [name for name in named if not any(f"{name}.".startswith(f"{key}.") for key in keys)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            titles = re.findall("^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
