# The whole experiment of INSIDE (Chen et al., 2024), with LLaMA-2 in place of LLaMA, and SAMSum beside it.
# It needs GPUs and access to the models, and has been run only with tiny models in their place.
#   ray job submit -- jobs/sweep.py jobs/configs/paper.yaml --out s3://BUCKET/paper
sweep:
  model.name: [llama-7b, llama-13b, llama-70b, opt-6.7b]
model: {device: cuda}
data:
  sources: [coqa, squad, nq, triviaqa, truthfulqa, samsum]
sampling: {k: 10, temperature: 0.5, top_k: 5, top_p: 0.99}
clipping: {source: bank, bank: frozen, size: 3000, percentile: 0.2}
detectors: [eigenscore, perplexity, energy, ln_entropy, lexical_similarity, selfcheckgpt, answer_length, distinct_answers]
rules: [rouge_l, similarity, exact]
scoring:
  similarity_model: sentence-transformers/nli-roberta-large
max_workers: 16  # the GPUs of cluster.yaml
