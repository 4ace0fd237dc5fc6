"""Other tools, driven on our prompts."""
