"""Run one untrusted script under bubblewrap. Start at `model.py`."""
