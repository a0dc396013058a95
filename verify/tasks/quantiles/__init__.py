"""Task `quantiles`: forecasts given as quantiles."""
