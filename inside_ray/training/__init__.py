"""Training, as plain PyTorch; the pipeline runs it on Ray Train."""
