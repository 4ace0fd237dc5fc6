"""`--suite`: the data sets and settings of a standard comparison. The user's own settings win."""

from typing import Any

SUITES: dict[str, dict[str, Any]] = {
    # Chen et al. (2024)
    "inside": {
        "data.sources": ["coqa", "squad", "nq", "triviaqa", "truthfulqa"],
        "sampling.k": 10,
        "sampling.temperature": 0.5,
        "sampling.top_k": 5,
        "sampling.top_p": 0.99,
        "clipping.source": "bank",
        "clipping.size": 3000,
        "clipping.percentile": 0.2,
        "detectors": [
            *("eigenscore", "perplexity", "energy", "ln_entropy", "lexical_similarity", "selfcheckgpt"),
            *("answer_length", "distinct_answers"),
        ],
        "rules": ["rouge_l", "similarity", "exact"],
        "scoring.similarity_model": "sentence-transformers/nli-roberta-large",
    },
    "faithfulness": {"data.sources": ["ragtruth", "llm-aggrefact", "faithbench", "halueval"]},
}


def suite_settings(name: object) -> dict[str, Any]:
    return SUITES.get(str(name), {})
