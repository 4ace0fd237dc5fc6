"""A tagger of the default's shape with random weights, and rows for it, for benchmarks that download nothing."""

import json
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from random import Random
from typing import Any

import torch
import transformers
from safetensors.torch import save_file

from inside_ray.config.schema import Model
from inside_ray.taggers.grounded.checker import Checker
from inside_ray.taggers.grounded.weights import KINDS, SHIPPED, file_name, read_about

_KEYS = ("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads")
SHAPES = {  # those keys, for the backbone and for the embedder
    "tiny": ((32, 64, 4, 2), (32, 64, 1, 2)),
    "large": ((1024, 4096, 24, 16), (384, 1536, 6, 12)),  # DeBERTa-v3-large and MiniLM-L6
}
DIALOGUES = [
    json.loads(line)
    for line in (files("inside_ray.data") / "builtin" / "dialogues.jsonl").read_text("utf-8").splitlines()
]


def random_tagger(size: str, folder: Path) -> Path:
    """Its verdicts mean nothing, so it may read more claims a second time than a trained one, or fewer."""
    texts = [row[key] for row in DIALOGUES for key in ("dialogue", "summary")]
    tokenizer = transformers.BertTokenizer().train_new_from_iterator(texts, 4000, show_progress=False)
    backbone, embedder = (dict(zip(_KEYS, shape, strict=True), vocab_size=len(tokenizer)) for shape in SHAPES[size])
    backbone |= {"relative_attention": True, "position_buckets": 256, "position_biased_input": False}
    nli = transformers.DebertaV2Config(
        **backbone,
        pooler_hidden_size=backbone["hidden_size"],
        pos_att_type=["p2c", "c2p"],
        share_att_key=True,
        norm_rel_ebd="layer_norm",
        id2label=dict(enumerate(["entailment", "neutral", "contradiction"])),
    )
    torch.manual_seed(0)
    models: dict[str, Any] = {
        "backbone": transformers.DebertaV2ForSequenceClassification(nli).half(),
        "embedder": transformers.BertModel(transformers.BertConfig(**embedder)),
    }
    transformers.logging.disable_progress_bar()
    for name, model in models.items():
        model.save_pretrained(folder / name)
        tokenizer.save_pretrained(folder / name)
    about = read_about(SHIPPED / file_name("english"))
    about = replace(about, backbone=str(folder / "backbone"), embedder=str(folder / "embedder"))
    checker = Checker.untrained(Model(device="cpu"), about.backbone, about.embedder)
    for kind in KINDS:  # or a claim that is taken for another language would fetch a model
        save_file(checker.network.own_weights(), folder / file_name(kind), about.as_metadata())
    return folder


def fresh_rows(count: int, random: Random) -> list[tuple[str, str]]:
    """Sources of about 400 words and texts of about 100, as in RAGTruth. No two sources are alike."""
    rows = []
    for _ in range(count):
        chosen = random.sample(DIALOGUES, 7)
        rows.append(("\n".join(row["dialogue"] for row in chosen), " ".join(row["summary"] for row in chosen[:4])))
    return rows
