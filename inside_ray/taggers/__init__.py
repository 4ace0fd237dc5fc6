"""Which words of a text are wrong, and how."""
