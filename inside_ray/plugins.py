"""Users' own detectors, rules, taggers and back ends: importing their module registers them."""

import importlib
import importlib.util
import sys
from collections.abc import Iterable, Sequence
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from inside_ray.components import Fingerprint
from inside_ray.config.text import redact
from inside_ray.errors import InsideRayError, first_line
from inside_ray.records import Unscored
from inside_ray.stores import file_digest

ENTRY_POINTS = ("inside_ray.detectors", "inside_ray.rules", "inside_ray.taggers")
FAILED = "the plug-in raised"
REASON_CHARACTERS = 200
_loaded: dict[str, tuple[str, bytes]] = {}  # each module's file and its content


def load_plugins(names: Sequence[str]) -> list[ModuleType]:
    """Those of installed packages, then the named modules and .py files."""
    installed = [point.module for group in ENTRY_POINTS for point in entry_points(group=group)]
    modules = []
    for name in dict.fromkeys((*installed, *names)):
        try:
            modules.append(_from_file(Path(name)) if name.endswith(".py") else importlib.import_module(name))
        except Exception as error:  # it is the user's code, and may raise anything
            raise InsideRayError(f"cannot load the plugin {name}: {first_line(error)}") from error
    return modules


def _from_file(path: Path) -> ModuleType:
    """Like an import, it runs once; but again if the file has changed."""
    name = f"inside_ray_plugin_{path.stem}"
    source = (str(path), path.read_bytes())
    if _loaded.get(name) != source:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
        _loaded[name] = source
    return sys.modules[name]


def is_plugin(module: str) -> bool:
    return not module.startswith("inside_ray.")


def check_name_is_free(kind: str, name: str, holder: Any, newcomer: Any) -> None:
    """A module that is loaded again may register its names again."""
    if holder is not None and holder.__module__ != newcomer.__module__:
        raise InsideRayError(f"the {kind} {name} is defined already, in {holder.__module__}")


def plugin_fingerprint(modules: Iterable[str]) -> Fingerprint:
    """Of these modules' files, but for our own."""
    digests = {}
    for name in sorted(filter(is_plugin, modules)):
        file = getattr(sys.modules.get(name), "__file__", None)
        if file and Path(file).is_file():
            digests[f"plugin {name}"] = file_digest(Path(file))
    return Fingerprint(digests=digests)


def plugin_failure(error: BaseException) -> Unscored:
    said = redact(first_line(error))[:REASON_CHARACTERS]
    return Unscored(f"{FAILED} {type(error).__name__}: {said}")
