"""What writes summaries: a prompted language model, or an encoder-decoder."""
