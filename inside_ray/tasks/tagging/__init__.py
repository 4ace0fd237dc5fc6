"""Tagging: mark the words of a text that its source does not support."""
