"""Runs one untrusted script under bubblewrap.

`runtime` and `views` decide what the script sees, less what `hiding` says it must not. `jail` starts it, `watch` holds
it to its `limits`, and `collect` takes its output once it is dead.
"""
