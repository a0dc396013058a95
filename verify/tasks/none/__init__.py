"""Task `none`: any files are sealed and put in order, and nothing is scored."""
