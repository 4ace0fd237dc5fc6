"""A small head on a frozen NLI model: the tagger `noncommercial`, and heads that users fitted like it."""
