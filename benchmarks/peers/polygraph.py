"""LM-Polygraph 0.7.0, in an environment of its own. `ask` runs this file with that environment's Python."""

import json
import subprocess
import sys
import time
from typing import Any

import numpy as np


def ask(python: str, task: str, **arguments: Any) -> Any:
    printed = subprocess.check_output([python, __file__, task], input=json.dumps(arguments), text=True)
    return json.loads(printed.splitlines()[-1])


def seconds(
    model: str, dtype: str, threads: int, sampling: dict[str, Any], batches: list[list[str]], limit: int
) -> list[float]:
    """For each batch: just the samples and their EigenScore, with no greedy answer."""
    import torch
    import transformers
    from lm_polygraph.estimators import EigenScore
    from lm_polygraph.stat_calculators import SamplingGenerationCalculator
    from lm_polygraph.utils.generation_parameters import GenerationParameters
    from lm_polygraph.utils.model import WhiteboxModel

    torch.set_num_threads(threads)
    weights = transformers.AutoModelForCausalLM.from_pretrained(model, dtype=getattr(torch, dtype))
    tokenizer = transformers.AutoTokenizer.from_pretrained(model, padding_side="left")
    sample = SamplingGenerationCalculator(sampling.pop("k"))
    parameters = GenerationParameters(**sampling, stop_strings=["\n"])
    whitebox = WhiteboxModel(
        weights.to("cuda" if torch.cuda.is_available() else "cpu"), tokenizer, generation_parameters=parameters
    )
    SamplingGenerationCalculator(1)({}, ["Warm up"], whitebox, 2)
    found = []
    for prompts in batches:
        started = time.perf_counter()
        EigenScore()(sample({}, prompts, whitebox, limit))
        found.append(time.perf_counter() - started)
    return found


def scores(rows: list[dict[str, Any]]) -> dict[str, list[float]]:
    """Its estimators on given statistics, under our names."""
    from lm_polygraph import estimators as their
    from lm_polygraph.stat_calculators import SemanticClassesCalculator

    stats: dict[str, Any] = {name: [row[name] for row in rows] for name in rows[0]}
    for name in stats:
        if name.startswith("semantic_") or name.endswith(("sentence_similarity", "embeddings")):
            stats[name] = np.array(stats[name])
    stats["sample_token_similarity"] = [list(map(np.array, row)) for row in stats["sample_token_similarity"]]
    stats |= SemanticClassesCalculator()(stats | {"entailment_id": 0}, [""] * len(rows), None)
    stats["attention_all"] = list(map(np.array, stats["attention_all"]))
    layers, heads = stats["attention_all"][0].shape[:2]
    estimators = {
        "rauq": their.RAUQ(n_layers=layers, n_heads=heads),
        "ccp": their.ClaimConditionedProbability(),
        "eigenscore": their.EigenScore(),
        "perplexity": their.Perplexity(),
        "sequence_nll": their.MaximumSequenceProbability(),
        "token_entropy": their.MeanTokenEntropy(),
        "ln_entropy": their.MonteCarloNormalizedSequenceEntropy(),
        "lexical_similarity": their.LexicalSimilarity(),
        "p_true": their.PTrue(),
        "semantic_entropy": their.SemanticEntropy(),
        "discrete_semantic_entropy": their.SemanticEntropy(class_probability_estimation="frequency"),
        "eigv": their.EigValLaplacian(),
        "deg": their.DegMat(),
        "ecc": their.Eccentricity(),
        "kernel_language_entropy": their.KernelLanguageEntropy(scale=False),
        "sar": their.SAR(),
        "cocoa": their.CocoaMSP(),
    }
    return {name: list(map(float, estimator(stats))) for name, estimator in estimators.items()}


if __name__ == "__main__":
    print(json.dumps({"seconds": seconds, "scores": scores}[sys.argv[1]](**json.load(sys.stdin))))
