"""Runs set beside each other, as paired intervals, plots and one page."""
