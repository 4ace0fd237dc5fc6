"""The default tagger: a frozen NLI model reads each sentence against its source, and a small head judges it."""
