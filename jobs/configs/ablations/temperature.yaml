# How does the samples' temperature matter?
#   inside-ray sweep jobs/configs/ablations/temperature.yaml --out DIR
model:
  name: llama-7b
data:
  sources: [coqa]
rules: [rouge_l]
sweep:
  sampling.temperature: [0.1, 0.3, 0.5, 1, 3, 5]
