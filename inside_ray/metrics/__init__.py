"""Correctness rules, quality measures and their intervals."""
