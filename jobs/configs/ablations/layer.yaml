# Which layer's states? One pass of the model serves every point.
#   inside-ray sweep jobs/configs/ablations/layer.yaml --out DIR
model:
  name: llama-7b
data:
  sources: [coqa]
rules: [rouge_l]
sweep:
  embedding.layer: [4, 8, 12, 16, 20, 24, 28, 32]
