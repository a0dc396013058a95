"""Task `classification`: one label an item, predicted outright or as a probability for each class."""
