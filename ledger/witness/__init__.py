"""A witness (c2sp.org/tlog-witness): it cosigns a checkpoint only if that extends the last one it cosigned."""
