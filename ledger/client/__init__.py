"""The client of a served ledger: submit, follow the log and audit, with nothing taken on the server's word."""
