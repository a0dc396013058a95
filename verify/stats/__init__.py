"""Intervals and paired tests for any metric. Start from `sums`; docs/metrics.md has the definitions."""
