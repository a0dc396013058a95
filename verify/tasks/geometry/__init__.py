"""Task `geometry`: predicted positions of named points against their held-out ones."""
