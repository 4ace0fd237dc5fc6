"""A tokenizer, questions and LLaMA-shaped models with random weights, for benchmarks that download nothing."""

import json
from importlib.resources import files
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from inside_ray.records import QARow

BUILT_IN = files("inside_ray.data") / "builtin"
_KEYS = ("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "num_key_value_heads")
SHAPES = {  # those keys, and the vocabulary
    "tiny": (32, 64, 2, 1, 1, 600),
    "1b": (2048, 8192, 16, 32, 8, 128_256),  # LLaMA-3.2-1B
    "7b": (4096, 11008, 32, 32, 32, 32_000),  # LLaMA-2-7B
}


def random_tokenizer(size: str) -> Any:
    """Trained on the built-in data, and filled up with made-up words."""
    vocabulary, core = SHAPES[size][-1], Tokenizer(models.BPE())
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=vocabulary, special_tokens=["</s>"], initial_alphabet=alphabet, show_progress=False
    )
    core.train_from_iterator([(BUILT_IN / "questions.jsonl").read_text("utf-8")], trainer)
    stored = json.loads(core.to_str())
    stored["model"]["vocab"] |= {f"Ġword{token}": token for token in range(core.get_vocab_size(), vocabulary)}
    filled = Tokenizer.from_str(json.dumps(stored))
    return transformers.PreTrainedTokenizerFast(tokenizer_object=filled, eos_token="</s>", pad_token="</s>")


def random_model(size: str, device: str = "cpu", dtype: torch.dtype = torch.float32) -> Any:
    """Its answers seldom end before their limit, and its samples soon part: the tree has little to share."""
    *shape, vocabulary = SHAPES[size]
    config = transformers.LlamaConfig(
        **dict(zip(_KEYS, shape, strict=True)),
        vocab_size=vocabulary,
        initializer_range=(2 / shape[0]) ** 0.5,
        bos_token_id=None,
        eos_token_id=0,
    )
    torch.manual_seed(0)
    with torch.device(device):
        return transformers.AutoModelForCausalLM.from_config(config, dtype=dtype).eval()


def questions(count: int) -> list[QARow]:
    """The built-in ones, numbered so that no two are alike, to be asked as NQ's are."""
    texts = [json.loads(line)["question"] for line in (BUILT_IN / "questions.jsonl").read_text("utf-8").splitlines()]
    return [QARow(question=f"{texts[at % len(texts)]} ({at})", layout="nq") for at in range(count)]
