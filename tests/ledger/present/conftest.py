import pytest

from evalledger.ledger import Ledger


@pytest.fixture
def ledger(tmp_path):
    with Ledger.init(tmp_path / ".ledger", origin="example.org/pages") as opened:
        yield opened
