"""Samples a small random LLaMA on one device, and holds that against plain passes on the CPU."""

import copy
from typing import Any

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from inside_ray.config.schema import Embedding, Model, Sampling
from inside_ray.errors import InsideRayError
from inside_ray.models.loading import choose_dtype
from inside_ray.models.packing import packed
from inside_ray.records import Completion
from inside_ray.sampling.request import Decoding, Request, Result
from inside_ray.sampling.sampler import Sampler
from inside_ray.sampling.settings import SamplerSettings

TOLERANCE = 2e-3  # of a log-probability, in float32
_SETTINGS = SamplerSettings(Model(), sampling=Sampling(engine="tree", cache_gb=0.001), embedding=Embedding(layer=1))
_REQUEST = Request(tuple(range(40, 60)), (Decoding(), *map(Decoding, range(4))), max_new_tokens=6)


def check_sampling(device: str) -> str:
    reference, tokenizer = _random_model()
    sampler = Sampler(_SETTINGS, packed(copy.deepcopy(reference).to(device)), tokenizer)
    (result,) = sampler.run([_REQUEST])
    if not isinstance(result, Result):
        raise InsideRayError(f"{result.reason}. Replace this node, or its driver")
    error = max(_error(reference, answer) for answer in result.completions)
    if not error <= TOLERANCE:
        raise InsideRayError(f"log-probabilities are {error:.2g} from a plain pass's. Replace this node, or its driver")
    report = f"{len(result.completions)} answers are within {error:.0e} of a plain pass"
    if (dtype := choose_dtype("auto", torch.device(device))) != torch.float32:
        Sampler(_SETTINGS, reference.to(device, dtype), tokenizer)  # raises unless its trial tree agrees
        report += f"; the token tree also holds in {str(dtype).removeprefix('torch.')}"
    return report


@torch.inference_mode()
def _error(model: Any, answer: Completion) -> float:
    """The largest difference of its log-probabilities from a plain pass's."""
    tokens = answer.token_ids
    logits = model(torch.tensor([_REQUEST.prompt + tokens])).logits[0, len(_REQUEST.prompt) - 1 : -1]
    plain = logits.log_softmax(-1)[range(len(tokens)), tokens].numpy()
    return np.abs(answer.logprobs - plain).max()


def _random_model() -> tuple[Any, Any]:
    """With a tokenizer of single bytes, so that nothing is downloaded."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    core = Tokenizer(models.BPE({letter: at for at, letter in enumerate(alphabet)}, []))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    shape = {"hidden_size": 128, "intermediate_size": 256, "num_attention_heads": 4, "num_key_value_heads": 2}
    config = transformers.LlamaConfig(
        vocab_size=len(alphabet), num_hidden_layers=2, initializer_range=0.1, eos_token_id=None, **shape
    )
    torch.manual_seed(0)
    return transformers.LlamaForCausalLM(config).eval(), transformers.PreTrainedTokenizerFast(tokenizer_object=core)
