# The settings of INSIDE (Chen et al., 2024), with LLaMA-2 in place of LLaMA. It needs a GPU and access to
# the model, and has never been run.
model:
  name: meta-llama/Llama-2-7b-hf
data:
  sources: [coqa, squad, nq, triviaqa, truthfulqa]
sampling: {k: 10, temperature: 0.5, top_k: 5, top_p: 0.99, cache_gb: 16}
clipping: {source: bank, bank: frozen, size: 3000, percentile: 0.2}
detectors: [eigenscore, perplexity, energy, ln_entropy, lexical_similarity, selfcheckgpt, answer_length, distinct_answers]
rules: [rouge_l, similarity, exact]
scoring:
  similarity_model: sentence-transformers/nli-roberta-large
