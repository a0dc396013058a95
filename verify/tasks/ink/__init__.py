"""Task `ink`: a 2D map of scores against binary labels, inside an optional mask."""
