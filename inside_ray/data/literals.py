"""Lists and objects in a table's cell, as JSON, Python or NumPy write them. Numbers stay as typed.

`ast.literal_eval` cannot serve: NumPy puts no commas between items, and Python joins neighbouring
texts into one.
"""

import ast
import json
import re
import warnings
from typing import Any

_TOKEN = re.compile(
    r"""\s*(?:(?P<text>'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
    r"|(?P<number>[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?)"
    r"|(?P<call>(?:array|np\.\w++)\()|(?P<dtype>dtype=[^()]*+)|(?P<other>\w++|\.\.\.|\S))",
    re.DOTALL,
)
_WORDS = {"True": True, "False": False, "None": None, "nan": None}
_CLOSERS = {"[": "]", "(": ")", "{": "}"}


class Abridged(Exception):
    """NumPy wrote `...` in place of a long list's middle."""


def json_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs) and (twice := [name for name, value in pairs if fields[name] != value]):
        raise json.JSONDecodeError(f"An object has two values for {twice[0][:80]!r}", "", 0)
    return fields


# Numbers stay as they were typed, so that 1.10 is not 1.1; NaN is how pandas writes "no value".
JSON = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=lambda _: None, object_pairs_hook=json_object)


def parse_literal(text: str) -> Any:
    """The list or object that the text holds. Any other text is returned as it is."""
    try:
        return JSON.decode(text)
    except (ValueError, RecursionError):
        pass
    tokens = []
    for match in _TOKEN.finditer(text.strip()):
        if match["other"] in ("'", '"'):  # it never closes; going on would take quadratic time
            return text
        tokens.append((str(match.lastgroup), match.group().lstrip()))
    tokens.reverse()
    try:
        value = _value(tokens)
    except (ValueError, SyntaxError, LookupError, TypeError, RecursionError):
        return text
    return text if tokens else value


def _value(tokens: list[tuple[str, str]]) -> Any:
    """Takes one value off the end of `tokens`, which are in reverse."""
    kind, token = tokens.pop()
    if kind == "text":
        return _text(token)
    if kind == "number":
        return token
    if kind == "call":  # array(['a'], dtype=object), or np.str_('a')
        (inner,) = _items(tokens, ")")
        return inner
    if token not in _CLOSERS:
        return _WORDS[token]
    items = _items(tokens, _CLOSERS[token])
    return dict(items) if token == "{" else items


def _items(tokens: list[tuple[str, str]], closer: str) -> list[Any]:
    items: list[Any] = []
    commas = False
    while tokens[-1][1] != closer:
        kind, token = tokens[-1]
        if token == "..." and len(items) > 1 and not commas and tokens[-2][1] != closer:
            raise Abridged
        if kind == "dtype" or (token == "," and items):
            tokens.pop()
            commas = True
        elif closer == "}":
            name = _value(tokens)
            if tokens.pop()[1] != ":":
                raise ValueError("no colon")
            items.append((name, _value(tokens)))
        else:
            items.append(_value(tokens))
    tokens.pop()
    return items


def _text(token: str) -> str:
    if "\\" not in token:
        return token[1:-1]
    with warnings.catch_warnings(action="ignore"):  # an unknown escape warns, and is kept
        return str(ast.literal_eval(token))
