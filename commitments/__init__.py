"""Hashes, signatures, Merkle proofs and timestamps. Nothing here knows what an evaluation is."""
