"""Loading models, and talking to hosted ones."""
