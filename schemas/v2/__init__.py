"""The records that are new in format 2."""
