"""Tasks: one folder for each kind of evaluation, behind `interface.Task` and listed in `registry`."""
