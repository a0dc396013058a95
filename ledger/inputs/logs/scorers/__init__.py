"""Scorer files that grade a log again. Each is published whole, so it imports only the standard library."""
