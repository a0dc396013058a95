"""The Python API. Each module holds one group of a ledger's actions; `ledger.Ledger` joins them."""
