"""Task `multilabel`: any number of labels an item, with a column for each."""
