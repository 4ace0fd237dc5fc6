"""Fits the default tagger's adapters and heads."""
