"""Users' own detectors: importing their module registers them."""

import importlib
import importlib.util
import sys
from collections.abc import Sequence
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

from inside_ray.errors import InsideRayError, first_line

ENTRY_POINTS = "inside_ray.detectors"
_loaded: dict[str, tuple[str, bytes]] = {}  # each module's file and its content


def load_plugins(names: Sequence[str]) -> list[ModuleType]:
    """Those of installed packages, then the named modules and .py files."""
    modules = []
    for name in (*(point.module for point in entry_points(group=ENTRY_POINTS)), *names):
        try:
            modules.append(_from_file(Path(name)) if name.endswith(".py") else importlib.import_module(name))
        except (ImportError, OSError, SyntaxError) as error:
            raise InsideRayError(f"cannot load the plugin {name}: {first_line(error)}") from error
    return modules


def _from_file(path: Path) -> ModuleType:
    """Like an import, it runs once; but again if the file has changed."""
    name, source = f"inside_ray_plugin_{path.stem}", (str(path), path.read_bytes())
    if _loaded.get(name) != source:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
        _loaded[name] = source
    return sys.modules[name]
