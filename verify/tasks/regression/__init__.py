"""Task `regression`: one number an item."""
