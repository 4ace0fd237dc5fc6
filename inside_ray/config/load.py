"""Builds a Config from a YAML file and `key=value` overrides, and writes one down."""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from inside_ray.config.schema import CONFIG_VERSION, Config, Section
from inside_ray.config.suites import suite_settings
from inside_ray.config.text import parse_yaml, redact, redacted
from inside_ray.config.upgrade import REMOVED, RENAMED, lost_choices, upgrade
from inside_ray.config.uris import Uri, public_uri
from inside_ray.errors import InsideRayError, check_version, first_line, unknown
from inside_ray.stores import Location, located

Settings = dict[str, Any]  # by dotted key
WITHHELD = "text withheld, sha256 "  # and a digest: what a store that gets no texts has of a prompt
_ARGUMENTS = "prompt.template_arguments"  # one setting, whose value is a mapping
_URIS = ("api.base_url", "tracking.uri")


def fields(section: type[Section] = Config, prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    for name, info in section.model_fields.items():
        if isinstance(info.default, Section):
            yield from fields(type(info.default), f"{prefix}{name}.")
        else:
            yield prefix + name, info


def flatten(tree: Mapping[str, Any], prefix: str = "") -> Settings:
    flat: Settings = {}
    for name, value in tree.items():
        key = prefix + str(name).strip().lower()
        if isinstance(value, Mapping) and key != _ARGUMENTS:
            flat |= flatten(value, f"{key}.")
        else:
            flat[key] = value
    return flat


def nest(settings: Settings) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for key, value in settings.items():
        *parents, name = key.split(".")
        branch = tree
        for parent in parents:
            branch = branch.setdefault(parent, {})
        branch[name] = value
    return tree


def read_settings(path: str | Location, warn: Callable[[str], None] = lambda _: None) -> Settings:
    """A config file of any release."""
    try:
        tree = parse_yaml(located(path).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InsideRayError(f"cannot read the config {path}: {first_line(error)}") from error
    if not isinstance(tree, dict):
        raise InsideRayError(f"{path} holds no settings. A config is YAML; data files go after --data")
    settings = flatten(tree)
    for choice in lost_choices(settings):
        warn(f"{path} has {choice}. It is ignored")
    return upgrade(settings)


def given_settings(tree: Mapping[str, Any]) -> Settings:
    """A program's own settings, or a run's config.yaml that it has loaded."""
    settings = flatten(tree)
    if "format_version" not in settings:
        return settings
    for choice in lost_choices(settings):
        warnings.warn(f"The settings have {choice}. It is ignored", stacklevel=2)
    return upgrade(settings)


def parse_overrides(overrides: Sequence[str]) -> Settings:
    """A value is the text as typed, but for `null`, and for YAML's quotes, which allow escapes."""
    settings: Settings = {}
    for override in overrides:
        key, _, value = override.partition("=")
        quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "\"'"
        try:
            settings[key.strip().lower()] = parse_yaml(value) if quoted or value == "null" else value
        except ValueError as error:
            raise InsideRayError(f"{key}: {error}") from error
    return settings


def check_secrets(settings: Settings) -> None:
    """Comes first, since other messages quote what they refuse."""
    for key in _URIS:
        if settings.get(key):
            Uri.parse(settings[key], key)
    if _is_key(settings.get("api.key_variable")):
        raise InsideRayError("api.key_variable takes the name of an environment variable, and not the key itself")


def _is_key(name: object) -> bool:
    """Whether a variable's value stands for its name, as after `api.key_variable=$NAME`."""
    if not name or str(name) in os.environ:
        return False
    return not str(name).isidentifier() or name in os.environ.values()


def build_config(settings: Settings) -> Config:
    version = settings.get("format_version", CONFIG_VERSION)
    check_version("the config", str(version), str(CONFIG_VERSION))
    check_secrets(settings)
    settings = _with_arguments_joined(suite_settings(settings.get("suite")) | settings)
    known = dict(fields())
    for key in settings.keys() - known.keys():
        raise _unknown_setting(key, list(known))
    try:
        return Config.model_validate(nest(settings))
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        value = redact(str(problem["input"]))[:80]
        raise InsideRayError(f"{key}={value!r}: {problem['msg']}") from error


def _unknown_setting(key: str, known: list[str]) -> InsideRayError:
    if key in REMOVED:
        return InsideRayError(f"{key} has been removed: {REMOVED[key].reason}. Leave it out")
    if key in RENAMED:
        return InsideRayError(f"{key} is now called {RENAMED[key]}")
    for name in known:
        if name.startswith(f"{key}.") or name.endswith(f".{key}"):
            return InsideRayError(f"unknown setting {key!r}. Did you mean {name}?")
    return unknown("setting", key, known)


def _with_arguments_joined(settings: Settings) -> Settings:
    """`prompt.template_arguments.NAME=VALUE` sets one of them."""
    single = [key for key in settings if key.startswith(f"{_ARGUMENTS}.")]
    if not single:
        return settings
    others = build_config({_ARGUMENTS: settings.get(_ARGUMENTS)}).prompt.template_arguments
    joined = others | {key.removeprefix(f"{_ARGUMENTS}."): settings[key] for key in single}
    return {key: settings[key] for key in settings if key not in single} | {_ARGUMENTS: joined}


def changed(config: Config, settings: Settings) -> Config:
    """For keys that are data, as a sweep's are. Code that knows its key uses `Section.replace`."""
    # What was unset stays so: `sentences` tells the user's stop string from the default.
    return build_config(flatten(config.model_dump(mode="json", exclude_unset=True)) | settings)


def public_settings(config: Config) -> Settings:
    """The settings as they may be stored or shown: no URI keeps a secret."""
    settings = flatten(config.model_dump(mode="json"))
    return {key: public_value(key, value) for key, value in settings.items()}


def public_value(key: str, value: Any) -> Any:
    """Of one setting, or of a sweep's list of them."""
    if not key.endswith(_URIS):
        return value if key.startswith("prompt.") else redacted(value)
    if isinstance(value, list):
        return [public_value(key, inner) for inner in value]
    return value and public_uri(str(value))


def without_stored_secrets(settings: Settings) -> Settings:
    """Earlier releases left some passwords and keys in a run's own record of its settings."""
    uris = {key: public_value(key, value) for key, value in settings.items() if key.endswith(_URIS)}
    pasted = {"api.key_variable": None} if _is_key(settings.get("api.key_variable")) else {}
    return settings | uris | pasted


def section_settings(name: str, section: Section, *keys: str) -> Settings:
    """Some of a section's settings, by their dotted keys, as they are stored."""
    values = section.model_dump(mode="json")
    return {f"{name}.{key}": public_value(f"{name}.{key}", values[key]) for key in keys}
