"""The kinds of file that need more than a library call: CSV, JSON and Excel."""
