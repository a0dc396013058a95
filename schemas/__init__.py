"""Shapes: the typed records of every file and entry, and the JSON Schemas derived from them."""
