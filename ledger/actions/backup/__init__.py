"""Backups: one checked file with all of a ledger, and the way back from it."""
