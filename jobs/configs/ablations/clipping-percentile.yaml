# How hard should features be clipped? Each point also has its unclipped scores.
#   inside-ray sweep jobs/configs/ablations/clipping-percentile.yaml --out DIR
model:
  name: llama-7b
data:
  sources: [coqa, nq]
rules: [rouge_l]
sweep:
  clipping.percentile: [0.1, 0.2, 0.5, 1, 2]
clipping:
  source: bank
