"""SQLite's errors, for the layers above to catch without loading the database's code."""

from sqlite3 import Error as DatabaseError
from sqlite3 import OperationalError as StorageError

__all__ = ["DatabaseError", "StorageError"]
