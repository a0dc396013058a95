"""Task `segmentation`: how much of a predicted surface lies near the true one, and the reverse."""
