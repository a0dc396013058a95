"""Create a database, in a place where nobody else looks until it is whole."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from evalledger.ledger.store.database import APPLICATION_ID, SCHEMA, Database, connect, transaction
from evalledger.ledger.system.files import sync_file
from evalledger.schemas.primitives import FORMAT_VERSION


@contextmanager
def new_database(path: Path) -> Iterator[Database]:
    """Empty tables to fill. When the block ends, the database is durable, closed, and all in the one file."""
    with closing(connect(path, "mode=rwc")) as connection:
        connection.execute("PRAGMA journal_mode = MEMORY")  # a crash discards the whole file anyway
        connection.execute("PRAGMA synchronous = OFF")  # it is synced below, once
        with transaction(connection, "IMMEDIATE"):
            for statement in SCHEMA:
                connection.execute(statement)
            connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            yield Database(connection)
        connection.execute("PRAGMA journal_mode = WAL").fetchall()
    sync_file(path)
