"""A tagger from outside the package."""

import inside_ray


@inside_ray.tagger("long_words")
def long_words(source: str, words: list[str]) -> list[float]:
    if "Boom" in words:
        raise ValueError("no explosions, please")
    return [min(len(word) / 16, 1) for word in words]
