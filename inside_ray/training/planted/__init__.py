"""Texts that differ in one fact: one is faithful, and the other has an error that a rule put in."""
