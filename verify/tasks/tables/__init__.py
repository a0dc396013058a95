"""What the tasks that score a table share."""
