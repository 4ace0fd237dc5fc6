# The QLoRA run of Vakharia et al. (2023): 400 tagged summaries and 5,000 steps on one GPU, with QLoRA's usual
# rank, alpha and learning rate. It needs access to the model, and has never been run.
#   inside-ray train qlora jobs/configs/qlora-llama-70b.yaml --data TAGGED_FILE --out DIR
limit: 400
model: {device: cuda}
train:
  model: meta-llama/Llama-2-70b-hf
  steps: 5000
  batch_size: 4
  learning_rate: 2e-4
  lora_rank: 64
  lora_alpha: 16
  checkpoint_steps: 250
