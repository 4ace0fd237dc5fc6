"""`doctor`: what would make a run fail or crawl, found before it starts."""
