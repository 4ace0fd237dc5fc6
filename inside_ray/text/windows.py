"""Overlapping windows on a text that is too long for a model."""

from collections.abc import Sequence
from typing import Any


def windows(tokens: Sequence[int], size: int) -> list[list[int]]:
    """Runs of at most `size` tokens that cover them all, and overlap by a quarter."""
    stride = size - size // 4
    return [list(tokens[at : at + size]) for at in range(0, max(len(tokens) - size // 4, 1), stride)]


def text_windows(text: str, tokenizer: Any, size: int) -> list[str]:
    """The text in overlapping windows of at most `size` tokens."""
    offsets = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False).offset_mapping
    if len(offsets) <= size:
        return [text]
    return [text[offsets[part[0]][0] : offsets[part[-1]][1]] for part in windows(range(len(offsets)), size)]
