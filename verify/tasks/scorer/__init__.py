"""Scorer files: metrics that an organiser writes in Python and publishes with the rules."""
