# The whole experiment of INSIDE (Chen et al., 2024), with LLaMA-2 in place of LLaMA, and SAMSum beside it.
# It needs GPUs and access to the models, and has been run only with tiny models in their place.
#   ray job submit -- jobs/sweep.py jobs/configs/paper.yaml --out s3://BUCKET/paper
# An estimate, never timed: 28,298 questions of 100 tokens and 819 dialogues of 600 are 3.3 million tokens a model.
# At 110 TFLOPS an L40S, with 10 GB/s between shards and 1,600 GPU-seconds a model for second models, that is
# 17,300 GPU-seconds. Starting nodes, downloading 191 GB, loading and reports add 60 to 90 minutes. On cluster.yaml,
# at $10.49 an hour a node, four nodes take 104 minutes and $73, and one takes 130 minutes and $23.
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
