"""The stored record: entries as bytes, and the files that they commit to."""
