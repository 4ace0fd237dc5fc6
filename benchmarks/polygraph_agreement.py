"""Our detectors beside LM-Polygraph's, on the same samples, hidden states, NLI verdicts and similarities.

python benchmarks/polygraph_agreement.py POLYGRAPH_ENV/bin/python
"""

import argparse
import string
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from peers import polygraph
from scipy.stats import spearmanr
from transformers import AutoModelForCausalLM

from inside_ray.config.load import build_config
from inside_ray.data.sources import read_rows
from inside_ray.detectors.registry import Evidence, find_detector
from inside_ray.planning.parts import answering
from inside_ray.records import Alternative, Completion

ON_OUR_SCALE = {
    "lexical_similarity": lambda score: 1 + score,
    "p_true": lambda score: 1 - np.exp(-score),
    "ccp": lambda score: -np.log(-score),
}


def statistics(evidence: Evidence) -> dict[str, Any]:
    answer, samples, helpers = evidence.answer, evidence.samples, evidence.helpers
    texts = [evidence.in_context(sample.text) for sample in samples]
    graph = helpers.entailment.chances([(one, other) for one in texts for other in texts]).reshape(len(texts), -1, 3)
    logprobs = [sample.logprobs[sample.scored].tolist() for sample in samples]

    def like(text: str, others: list[str]) -> list[float]:
        return np.clip(helpers.embedder.cosines(text, others), 0, 1).tolist()

    def without_each_token(sample: Completion) -> list[str]:
        ends = sample.ends[sample.scored]
        return [evidence.in_context(sample.text[:a] + sample.text[b:]) for a, b in zip((0, *ends), ends, strict=False)]

    def verdicts(step: Sequence[Alternative]) -> list[list[str]]:
        """Of the taken token on each, and of each on it."""
        words = [one.text.strip(string.punctuation + " \n") for one in step]
        found = [["" for _ in words] for _ in words]
        for a, b in [pair for at in range(len(words)) for pair in ((0, at), (at, 0))]:
            found[a][b] = ("entail", "neutral", "contra")[helpers.entailment.chances([(words[a], words[b])]).argmax()]
        return found

    steps = answer.alternatives[answer.scored]
    return {
        "greedy_tokens": answer.token_ids[answer.scored],
        "greedy_tokens_alternatives": steps,
        "greedy_tokens_alternatives_nli": list(map(verdicts, steps)),
        "sample_embeddings": evidence.embeddings.tolist(),
        "greedy_log_likelihoods": answer.logprobs[answer.scored].tolist(),
        "entropy": answer.entropy[answer.scored].tolist(),
        "sample_log_likelihoods": logprobs,
        "sample_log_probs": list(map(sum, logprobs)),
        "sample_tokens": [sample.token_ids[sample.scored] for sample in samples],
        "sample_texts": [sample.text for sample in samples],
        "p_true": float(np.log(evidence.p_true)),
        "semantic_matrix_entail": graph[..., 0].tolist(),
        "semantic_matrix_contra": graph[..., 2].tolist(),
        "semantic_matrix_classes": graph.argmax(-1).tolist(),
        "sample_sentence_similarity": [like(text, texts) for text in texts],
        "sample_token_similarity": [like(text, without_each_token(s)) for text, s in zip(texts, samples, strict=True)],
        "greedy_sentence_similarity": like(answer.text, [sample.text for sample in samples]),
    }


@torch.inference_mode()
def attention(model: Any, prompt: Sequence[int], answer: Completion) -> list[Any]:
    """[layers, heads, steps, steps] from a plain pass: row j is the step that chose token j."""
    tokens = [*prompt, *answer.token_ids[answer.scored]]
    weights = torch.cat(model(torch.tensor([tokens]), output_attentions=True).attentions)
    return weights[..., len(prompt) - 1 : -1, len(prompt) :].tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("python")
    parser.add_argument("--data", default="demo-questions")
    parser.add_argument("--rows", type=int, default=40)
    arguments = parser.parse_args()
    config = build_config({"data.sources": [arguments.data], "limit": arguments.rows, "detectors": "p_true,rauq,ccp"})
    config = config.replace(model=config.model.replace(name="HuggingFaceTB/SmolLM2-135M-Instruct"))
    config, parts = answering(config, given_answers=False)
    rows, helpers = list(read_rows(config.data, limit=config.limit)), parts.scorer.helpers()
    backend = parts.backend.load()
    found = (one.generation for one in backend.answer(rows, self_check=True))
    sections = config.embedding, config.eigenscore
    evidence = [
        Evidence(row.question, row.context, one.answer, one.samples, helpers, *sections, one.p_true)
        for row, one in zip(rows, found, strict=True)
    ]
    plain = AutoModelForCausalLM.from_pretrained(config.model.name, dtype="float32", attn_implementation="eager")
    given = [
        statistics(one) | {"attention_all": attention(plain, backend.sampler.prompter.question(row), one.answer)}
        for row, one in zip(rows, evidence, strict=True)
    ]
    print("| detector | rows within 0.0001 | largest difference | rank correlation |\n|---|---|---|---|")
    for name, scores in polygraph.ask(arguments.python, "scores", rows=given).items():
        ours, theirs = (
            list(map(find_detector(name).score, evidence)),
            ON_OUR_SCALE.get(name, np.array)(np.array(scores)),
        )
        gaps, ranks = np.abs(ours - theirs), spearmanr(np.round(ours, 6), theirs.round(6)).statistic
        print(f"| `{name}` | {(gaps < 1e-4).sum()} of {len(rows)} | {gaps.max():.2g} | {ranks:.3f} |")


if __name__ == "__main__":
    main()
