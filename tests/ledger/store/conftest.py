import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from evalledger.ledger.store.database import SCHEMA
from support.s3 import bucket, s3_endpoint  # noqa: F401


@pytest.fixture
def tables():
    """`truth.csv`, and `guess0.csv` to `guess11.csv` with that many errors."""
    Path("truth.csv").write_text("id,label\n" + "".join(f"i{n},{'ab'[n % 2]}\n" for n in range(12)))
    for errors in range(12):
        rows = [f"i{n},{'ab'[(n + (n < errors)) % 2]}\n" for n in range(12)]
        Path(f"guess{errors}.csv").write_text("id,prediction\n" + "".join(rows))


@pytest.fixture
def publish(cli, tables):
    def run(benchmark, *flags):
        cli("publish", "--id", benchmark, "--task", "classification", "--items", "truth.csv", "--yes", *flags)
        cli("commit", "truth", benchmark, "truth.csv")

    return run


@pytest.fixture
def sealed(cli, publish):
    """Four entries in `.ledger`: the genesis, benchmark `b`, its truth, and submission `first`. Returns the key."""
    cli("init")
    publish("b")
    cli("commit", "predictions", "b", "guess1.csv", "--name", "first")
    return cli("key").out.strip()


@pytest.fixture
def new_machine(monkeypatch, tmp_path_factory):
    return lambda: monkeypatch.setenv("LEDGER_HOME", str(tmp_path_factory.mktemp("home")))


@pytest.fixture
def refused(cli):
    """Runs a command that must be refused, and returns the error."""
    return lambda *words: cli(*words, "--json", expect=1).json["error"]


@pytest.fixture
def files_in():
    return lambda folder: {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture
def tamper():
    """Runs SQL on `.ledger` behind the writer's back, and leaves the schema as it was."""

    def run(statement, *parameters):
        with closing(sqlite3.connect(os.path.join(".ledger", "ledger.db"), isolation_level=None)) as connection:
            triggers = [sql for sql in SCHEMA if "TRIGGER" in sql]
            for sql in triggers:
                connection.execute(f"DROP TRIGGER {sql.split()[2]}")
            connection.execute(statement, parameters)
            for sql in triggers:
                connection.execute(sql)

    return run
