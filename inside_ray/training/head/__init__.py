"""Fitting the default tagger's head on a frozen backbone."""
