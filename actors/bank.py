"""The memory bank that all sampling actors share."""

import ray

from inside_ray.sampling.clipping import MemoryBank


@ray.remote(num_cpus=0)
class BankActor(MemoryBank):
    pass
