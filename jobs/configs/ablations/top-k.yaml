# How does top-k matter?
#   inside-ray sweep jobs/configs/ablations/top-k.yaml --out DIR
model:
  name: llama-7b
data:
  sources: [coqa]
rules: [rouge_l]
sweep:
  sampling.top_k: [3, 5, 10, 20, 30, 50]
