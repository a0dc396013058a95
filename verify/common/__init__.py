"""Helpers that know nothing of benchmarks: JSON, zip files and threads."""
