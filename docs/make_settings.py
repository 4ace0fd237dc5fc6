"""Prints docs/settings.md from the config's types: `python docs/make_settings.py > docs/settings.md`."""

import json
from typing import Literal, get_args, get_origin

from inside_ray.config.load import fields

INTRODUCTION = """# Settings

Every command takes any setting as `key=value`. It also takes a YAML file, in which the dots
become nesting; a run's own `config.yaml` is such a file. What you type wins over the file.

A list is `[a,b]`, and `null` unsets. Any other value is the text as typed; in double quotes it may hold
escapes, as in `'prompt.template="Q: {question}\\nA:"'`. An unknown key is an error that suggests the nearest.

| key | default | meaning |
|---|---|---|"""

print(INTRODUCTION)
for key, info in fields():
    choices = get_args(info.annotation) if get_origin(info.annotation) is Literal else ()
    default = "" if info.default in (None, (), {}) else f"`{json.dumps(info.default, default=str).strip(chr(34))}`"
    one_of = f" One of {', '.join(f'`{choice}`' for choice in choices)}." if choices else ""
    print(f"| `{key}` | {default} | {info.description}{one_of} |")
