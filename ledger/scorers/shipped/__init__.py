"""The scorer files that `--scorer NAME` picks. Each stands alone, and is read as text, never imported."""
