"""The long runs. From `tests/`: `python -m thorough.NAME`. The test suite runs a seeded share of each."""
