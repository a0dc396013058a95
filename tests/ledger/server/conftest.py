import pytest

from support.server import Team, organiser, serving


@pytest.fixture
def ledger():
    with organiser() as ledger:
        yield ledger


@pytest.fixture
def url(ledger):
    with serving(ledger) as url:
        yield url


@pytest.fixture
def ann(ledger):
    return Team(ledger, "ann")


@pytest.fixture
def bob(ledger):
    return Team(ledger, "bob")


@pytest.fixture
def impatient(monkeypatch):
    """The client gives up at the first failure."""
    monkeypatch.setattr("evalledger.ledger.net.transport._PAUSES", ())
