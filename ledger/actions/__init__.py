"""What an operator can do to a ledger: one action a module, each a function over an open store."""
