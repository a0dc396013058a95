"""What a ledger keeps on disk: the database, the shelves of files, the vault and the pin."""
