"""Which words of a summary are wrong, and how."""
