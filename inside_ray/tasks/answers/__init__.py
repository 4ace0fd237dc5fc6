"""Answers: sample a model's answers to questions, score them with detectors, and rank the detectors."""
