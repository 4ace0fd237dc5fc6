"""The backbone's states for the training sentences. They take nearly all of the time, so each source's are kept."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

from safetensors.numpy import load_file, save_file

from inside_ray.records import Floats
from inside_ray.stores import write_whole
from inside_ray.taggers.grounded.reading import read_sentences
from inside_ray.taggers.readers.claims import ClaimReader
from inside_ray.text.claims import claim_text
from inside_ray.text.overlap import SourceIndex


class KeptStates:
    def __init__(self, folder: Path, backbone: str, reader: Callable[[], ClaimReader]) -> None:
        """The folder is a run's, whose fingerprint holds the revision. `reader` is called only if something is new."""
        self._folder, self._backbone, self._reader = folder, backbone, reader

    def of(self, index: SourceIndex, question: str | None, sentences: Sequence[str]) -> list[Floats]:
        path = self._folder / f"{_digest(self._backbone, [one.text for one in index.statements], question)}.safetensors"
        kept = load_file(path) if path.exists() else {}
        keys = [_digest(claim_text(sentence)) for sentence in sentences]
        if new := {key: sentence for key, sentence in zip(keys, sentences, strict=True) if key not in kept}:
            kept |= zip(new, read_sentences(self._reader(), index, question, list(new.values())), strict=True)
            write_whole(path, lambda draft: save_file(kept, draft))
        return [kept[key] for key in keys]


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:24]
