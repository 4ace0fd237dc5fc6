"""Settings as text: safe YAML in which scalars stay text, and URIs without their secrets."""

import re
from typing import Any

import yaml


class _TextLoader(yaml.SafeLoader):
    """Leaves typing to the schema: plain YAML would read `off` as False and `007` as 7."""

    yaml_implicit_resolvers = {
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith(":null")]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):  # a few nested aliases expand to gigabytes
            raise yaml.YAMLError("aliases (*name) are not supported")
        return super().compose_node(parent, index)

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        keys = [str(key.value) for key, _ in node.value]
        if repeated := [key for key in set(keys) if keys.count(key) > 1]:
            raise yaml.YAMLError(f"the key {repeated[0]} is given twice")
        return super().construct_mapping(node, deep)


def parse_yaml(text: str) -> Any:
    try:
        return yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:  # its message quotes the line, password and all
        mark = error.problem_mark
        place = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise ValueError(f"{error.problem}{place}") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(" ".join(str(error).split())) from error


def as_list(value: Any) -> Any:
    """`[a,b]` or a lone `a`, where a list is wanted."""
    if not isinstance(value, str):
        return value
    return parse_yaml(value) if value.startswith("[") else [value]


def as_names(value: Any) -> Any:
    """Our own names, in any letter case, each once. They hold no comma, so `a,b` is a list too."""
    names = as_list(value)
    if not isinstance(names, list | tuple):
        return names
    words = (word for name in names for word in str(name).split(","))
    return list(dict.fromkeys(word.strip().lower() for word in words))


def as_arguments(value: Any) -> Any:
    """A mapping, or `{a: b}`. No schema knows its types, so booleans and integers are read here."""
    mapping = parse_yaml(value) if isinstance(value, str) else value
    if not isinstance(mapping, dict):
        return {} if mapping is None else mapping

    def typed(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if re.fullmatch(r"0|-?[1-9]\d*", value):
            return int(value)
        return {"true": True, "false": False}.get(value.lower(), value)

    return {name: typed(mapping[name]) for name in sorted(mapping, key=str)}


# After a colon that no port follows, a slash or a space is part of the password.
_PASSWORD = r"""[^/\s:\[]+:(?![\s:]|\d+(?:[/\s:,.)'"]|$))[^@\n]{0,1000}@(?:[^/\s]*@)?"""
_USER = re.compile(rf"(?<=://)(?:{_PASSWORD}|[^/\s]+@)")
_QUERY = re.compile(r"(\w://[^\s?]*)\?[^\s'\"]*")


def redact(text: str) -> str:
    """Takes the user, password and query, where keys travel, out of each URI in a message.

    Where a URI ends is a guess here. A setting's is parsed instead, by `config.uris`.
    """
    return _QUERY.sub(r"\1", _USER.sub("", text))


def redacted(value: Any) -> Any:
    """A value, or lists and mappings of them, in which no URI keeps a secret."""
    if isinstance(value, dict):
        return {key: redacted(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(redacted, value))
    return redact(value) if isinstance(value, str) else value
