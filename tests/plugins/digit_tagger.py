"""A tagger whose risk for a text is written in it, in thousandths."""

from inside_ray import tagger


@tagger("digits")
def digits(source, words):
    return [int(word) / 1000 if word.isdigit() else 0 for word in words]
