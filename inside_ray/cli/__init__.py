"""The inside-ray command."""
