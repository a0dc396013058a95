from pathlib import Path

import pytest

TRUTH = "id,label\n" + "".join(f"i{n},{'ab'[n % 2]}\n" for n in range(12))


@pytest.fixture
def tables():
    """`truth.csv`, and `wrong0.csv` to `wrong3.csv` with that many errors."""
    Path("truth.csv").write_text(TRUTH)
    for errors in range(4):
        lines = [f"i{n},{'ab'[(n + (n < errors)) % 2]}\n" for n in range(12)]
        Path(f"wrong{errors}.csv").write_text("id,prediction\n" + "".join(lines))


@pytest.fixture
def publish(cli, tables):
    """Publishes `b` with these flags in a new ledger, and seals its truth."""

    def run(*flags, truth=True):
        cli("init")
        cli("publish", "--id", "b", "--task", "classification", "--items", "truth.csv", "--yes", *flags)
        if truth:
            cli("commit", "truth", "b", "truth.csv")

    return run


@pytest.fixture
def snapshot():
    """Every file of the ledger, to show that a command changed nothing."""
    return lambda: {path: path.read_bytes() for path in Path(".ledger").rglob("*") if path.is_file()}
