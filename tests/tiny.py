"""Real architectures with small random weights, and a real tokenizer trained on the built-in data."""

from functools import cache
from importlib.resources import files
from pathlib import Path

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from inside_ray.backends import choose_backend
from inside_ray.backends.registry import sampler_settings
from inside_ray.config.load import build_config, read_settings
from inside_ray.data.sources import read_rows
from inside_ray.planning.parts import tagger_part
from inside_ray.summarisers.part import SummariserPart
from inside_ray.training.settings import TrainingSettings

CASES, PLUGINS = Path(__file__).parent / "cases", Path(__file__).parent / "plugins"
CHAT_TEMPLATE = (
    "<s>{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
SHAPE = {"hidden_size": 32, "num_hidden_layers": 4, "num_attention_heads": 4, "max_position_embeddings": 2048}
_WINDOWED = {**SHAPE, "num_hidden_layers": 2, "intermediate_size": 64, "num_key_value_heads": 2, "head_dim": 8}
_WINDOWED |= {"initializer_range": 0.25, "sliding_window": 8}
_MIXED = {**_WINDOWED, "layer_types": ["sliding_attention", "full_attention"]}
_QWEN = {**_MIXED, "use_sliding_window": True}
_EXPERTS = {"num_experts_per_tok": 2, "moe_intermediate_size": 16}
_STREAMS = {"num_hidden_layers": 4, "layer_types": _MIXED["layer_types"] * 2, "num_kv_shared_layers": 2}
_STREAMS |= {"vocab_size_per_layer_input": 600, "hidden_size_per_layer_input": 4, "laurel_rank": 4}
ARCHITECTURES = {
    "llama": {**SHAPE, "intermediate_size": 64, "num_key_value_heads": 2, "initializer_range": 0.25},
    "opt": {**SHAPE, "ffn_dim": 64, "word_embed_proj_dim": 16, "init_std": 0.3},
    "gpt2": {"n_embd": 32, "n_layer": 2, "n_head": 4, "initializer_range": 0.25},
    "mistral": _WINDOWED,
    "mixtral": {**_WINDOWED, **_EXPERTS, "num_local_experts": 4},
    "phi3": _WINDOWED,
    "gemma2": {**_WINDOWED, "attn_logit_softcapping": 0.5, "final_logit_softcapping": 4.0},
    "gemma3_text": _MIXED,
    "gemma3n_text": {**_MIXED, **_STREAMS},
    "qwen2": _QWEN,
    "qwen3": _QWEN,
    "qwen2_moe": {**_QWEN, **_EXPERTS, "num_experts": 4, "shared_expert_intermediate_size": 16},
    "qwen3_moe": {**_WINDOWED, **_EXPERTS, "num_experts": 4, "use_sliding_window": True},
    "gpt_oss": {**_MIXED, **_EXPERTS, "num_local_experts": 4, "max_position_embeddings": 131072},
    "llama4_text": {**_WINDOWED, "intermediate_size_mlp": 64, "num_local_experts": 2, "attention_chunk_size": 8},
    "bloom": {"hidden_size": 32, "n_layer": 2, "n_head": 4},
    "mamba": {"hidden_size": 32, "num_hidden_layers": 2, "state_size": 4},
}


def settings(**values):
    """A Config; `sampling__k=3` sets `sampling.k`."""
    return build_config({key.replace("__", "."): value for key, value in values.items()})


def rows_of(config):
    return list(read_rows(config.data, limit=config.limit))


def read(**values):
    return rows_of(settings(**values))


def stored_config(folder):
    return build_config(read_settings(folder / "config.yaml"))


def training_settings(config):
    return TrainingSettings(config.train, config.model, config.prompt, config.seed)


def tagger_of(name, **values):
    return tagger_part(settings(tagger__name=str(name), **values)).load()


def summariser_of(config):
    return SummariserPart(config.summarize, choose_backend(sampler_settings(config)).pinned()).load()


DIALOGUES = read(data__sources=["demo-dialogues"])


@cache
def tokenizer():
    core = Tokenizer(models.BPE())
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    special = ["<s>", "<pad>", "</s>", "<|im_start|>", "<|im_end|>", "<mask>"]
    trainer = trainers.BpeTrainer(
        vocab_size=600, special_tokens=special, initial_alphabet=pre_tokenizers.ByteLevel.alphabet()
    )
    core.train_from_iterator(
        [path.read_text("utf-8") for path in (files("inside_ray.data") / "builtin").iterdir()], trainer
    )
    core.post_processor = processors.TemplateProcessing(
        single="<s> $A", pair="<s> $A </s> $B </s>", special_tokens=[("<s>", 0), ("</s>", 2)]
    )
    marks = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "mask_token": "<mask>"}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=core, chat_template=CHAT_TEMPLATE, **marks)


def _build(auto_class, kind, **shape):
    torch.manual_seed(0)
    marks = {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2, "vocab_size": len(tokenizer())}
    return auto_class.from_config(transformers.AutoConfig.for_model(kind, **marks, **shape)).eval()


@cache
def causal_model(kind="llama"):
    """Its answers end in every way: at once, at a newline, at the end token and at the limit."""
    model = _build(transformers.AutoModelForCausalLM, kind, **ARCHITECTURES[kind])
    with torch.no_grad():
        model.get_output_embeddings().weight[[2, tokenizer()("\n").input_ids[-1]]] *= 2
    return model


def multimodal_model(kind):
    """Its vision tower has as many layers as its decoder."""
    text = {"mistral3": "mistral", "gemma3": "gemma3_text"}[kind]
    marks = {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2, "vocab_size": len(tokenizer())}
    vision = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2}
    vision |= {"image_size": 16, "patch_size": 8} | ({"model_type": "pixtral"} if kind == "mistral3" else {})
    config = transformers.AutoConfig.for_model(
        kind,
        text_config={"model_type": text, **marks, **ARCHITECTURES[text]},
        vision_config=vision,
        mm_tokens_per_image=4,
    )
    torch.manual_seed(0)
    return transformers.AutoModelForImageTextToText.from_config(config).eval()


def varied_model(kind, **changes):
    return _build(transformers.AutoModelForCausalLM, kind, **ARCHITECTURES[kind] | changes)


def encoder_model(kind="deberta-v2", auto_class=transformers.AutoModelForTokenClassification, **more):
    shape = {**SHAPE, "num_hidden_layers": 2, "intermediate_size": 64, "max_position_embeddings": 256}
    if kind == "deberta-v2":
        shape |= {"relative_attention": True, "position_buckets": 32, "position_biased_input": False}
        shape |= {"pos_att_type": ["p2c", "c2p"], "share_att_key": True}
    return _build(auto_class, kind, **shape | ({} if "id2label" in more else {"num_labels": 6}) | more)


def bart_model():
    sizes = {"layers": 1, "attention_heads": 4, "ffn_dim": 64}
    shape = {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()}
    return _build(transformers.AutoModelForSeq2SeqLM, "bart", d_model=64, dropout=0.02, init_std=0.15, **shape)


def saved(model, folder):
    model.save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return str(folder)
