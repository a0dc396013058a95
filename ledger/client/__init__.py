"""A ledger at a URL: taking part in it, following it and auditing it, on no one's word."""
