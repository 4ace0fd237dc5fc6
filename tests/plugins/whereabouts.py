"""A back end that is planned as a local model is, but loads nothing: it answers with where it runs."""

import os
import time
from pathlib import Path

import numpy as np
import ray

from inside_ray import Signal, detector
from inside_ray.backends import Backend, backend
from inside_ray.backends.local import LocalPart
from inside_ray.records import Completion, Generation
from inside_ray.sampling.request import Answered


@backend("whereabouts")
class WhereaboutsPart(LocalPart):
    def load(self, locate=str):
        return Whereabouts(Path(self.settings.model.name).parent, self.settings.model.device)


class Whereabouts(Backend):
    def __init__(self, folder, device):
        self._node, self._folder, self._device = ray.get_runtime_context().get_node_id(), folder, device
        (folder / f"shard-{self._node}-{os.environ['RANK']}").touch()

    def answer(self, rows, bounds=None, *, activations=False, self_check=False):
        while len(list(self._folder.glob("shard-*"))) < 4:  # so that rows are waiting until a second replica is up
            time.sleep(0.1)
        text = f"{self._node} {self._device} {os.environ['CUDA_VISIBLE_DEVICES']}"
        unknown = np.zeros(1, np.float32)
        said = Completion(text, (0,), 1, unknown, unknown, unknown)
        return [Answered(Generation(said, (said, said))) for _ in rows]


@detector("scorers_gpu", needs={Signal.SIMILARITY})
def scorers_gpu(evidence):
    """Of a scorer on its sampler's node."""
    assert evidence.answer.text.startswith(ray.get_runtime_context().get_node_id())
    return int(os.environ["CUDA_VISIBLE_DEVICES"])
