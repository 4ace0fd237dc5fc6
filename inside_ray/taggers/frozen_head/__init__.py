"""Tags with a `head.safetensors`: a small head on a frozen NLI model, as `train tagger` of release 0.1 stored it."""
