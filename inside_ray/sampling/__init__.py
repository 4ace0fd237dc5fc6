"""Greedy answers and samples, with their hidden states."""
