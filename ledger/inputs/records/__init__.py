"""Reads records, which are answers of any kind such as free text, into the files that are committed."""
