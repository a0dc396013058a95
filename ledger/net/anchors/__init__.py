"""Get outside evidence that a checkpoint existed, from a timestamp authority, a witness or git."""
