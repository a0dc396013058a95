"""Cryptography on bytes and files. Nothing here knows what an evaluation is."""
