# QLoRA on a CPU, in minutes.
#   inside-ray train qlora jobs/configs/qlora-small.yaml --data TAGGED_FILE --out DIR
train:
  model: HuggingFaceTB/SmolLM2-135M-Instruct
  steps: 80
  batch_size: 2
  learning_rate: 1e-3
  lora_rank: 16
  lora_alpha: 32
  validate_steps: 40
