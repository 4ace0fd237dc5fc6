"""A sweep's grid: the settings under `sweep`, each with a list of values."""

import math
from dataclasses import dataclass
from itertools import product
from typing import Any

from inside_ray.config.load import Settings, build_config, public_value
from inside_ray.config.schema import Config
from inside_ray.config.text import as_list
from inside_ray.errors import InsideRayError

SWEEP = "sweep."
MOST_POINTS = 1000


@dataclass(frozen=True)
class Point:
    name: str
    values: Settings  # its own, as they were typed
    config: Config


@dataclass(frozen=True)
class Sweep:
    base: Config
    grid: dict[str, list[Any]]
    points: list[Point]


def build_sweep(settings: Settings) -> Sweep:
    base = {key: value for key, value in settings.items() if not key.startswith(SWEEP)}
    grid = {key.removeprefix(SWEEP): _values(key, value) for key, value in settings.items() if key not in base}
    if not grid:
        raise InsideRayError("a sweep needs values to try, such as sweep.seed=[0,1], or a config with a sweep section")
    if (count := math.prod(map(len, grid.values()))) > MOST_POINTS:
        raise InsideRayError(f"the sweep has {count:,} points, past the limit of {MOST_POINTS:,}")
    points = []
    for number, combination in enumerate(product(*grid.values())):
        values = dict(zip(grid, combination, strict=True))
        points.append(Point(f"{number:03d}", values, build_config(base | values)))
    return Sweep(build_config(base), grid, points)


def _values(key: str, typed: Any) -> list[Any]:
    try:
        values = as_list(typed)
    except ValueError as error:
        raise InsideRayError(f"{key}: {error}") from error
    if not isinstance(values, list) or not values:
        raise InsideRayError(f"{key} needs a list of values")
    if len(set(map(repr, values))) < len(values):
        raise InsideRayError(f"{key} has a value twice")
    if len({repr(public_value(key.removeprefix(SWEEP), value)) for value in values}) < len(values):
        raise InsideRayError(f"{key} has values that differ only in a password or query, which no run records")
    return values
