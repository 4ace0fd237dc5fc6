"""Words, sentences, spans and inline tags: pure functions on strings."""
