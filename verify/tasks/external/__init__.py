"""Task `external`: any other scorer. It hands in a result for each region, so only the mean is recomputed."""
