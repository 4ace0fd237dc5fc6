# Where should the thresholds come from? Each point also has its unclipped scores.
#   inside-ray sweep jobs/configs/ablations/clipping-source.yaml --out DIR
model:
  name: llama-7b
data:
  sources: [coqa, nq]
rules: [rouge_l]
sweep:
  clipping.source: [bank, current]
