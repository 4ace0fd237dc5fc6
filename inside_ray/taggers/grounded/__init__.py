"""The default tagger: a fine-tuned cross-encoder on each sentence and the evidence that is found for it."""
