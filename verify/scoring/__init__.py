"""Scoring: one module per task, behind the interface in `task`."""
