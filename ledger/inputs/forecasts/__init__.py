"""Quantile forecasts, long or wide, and the observations that they are scored against."""
