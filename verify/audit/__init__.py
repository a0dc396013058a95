"""The audit. Its steps carry the same numbers as in docs/audit.md."""
