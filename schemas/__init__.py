"""The typed records of every file and log entry, and the JSON Schemas derived from them."""
