# How many samples are enough? One pass of the model serves every point.
#   inside-ray sweep jobs/configs/ablations/k.yaml --out DIR
model:
  name: llama-7b
data:
  sources: [nq]
rules: [rouge_l]
sweep:
  sampling.k: [5, 10, 15, 20, 30, 40]
