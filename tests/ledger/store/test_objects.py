import sys

import pytest

from evalledger.ledger.store.objects import bucket_errors, open_bucket
from evalledger.schemas.errors import BadInput, Refused, Unsupported
from support.s3 import objects_in, point_at


@pytest.fixture
def no_client(monkeypatch):
    """A refusal must come before a client exists, since a client has defaults of its own."""
    point_at("http://127.0.0.1:1", monkeypatch)
    monkeypatch.setattr("obstore.store.S3Store", lambda *_, **__: pytest.fail("a client was made"))


@pytest.mark.parametrize("name", ["AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
def test_nothing_is_left_to_the_clients_defaults(no_client, monkeypatch, name):
    monkeypatch.delenv(name)
    with pytest.raises(BadInput, match=name):
        open_bucket("s3://bucket/prefix")


@pytest.mark.parametrize("url", ["bucket", "file:///tmp", "s3://", "s3://bucket/../up", "s3://me:pw@bucket/a"])
def test_other_addresses_are_refused(no_client, url):
    with pytest.raises(BadInput, match="s3://bucket/prefix"):
        open_bucket(url)


def test_plain_http_is_for_loopback_only(no_client, monkeypatch):
    monkeypatch.setattr("evalledger.ledger.store.objects._LOOPBACK", ())
    with pytest.raises(BadInput, match="not encrypted"):
        open_bucket("s3://bucket")


def test_the_missing_extra_is_named(no_client, monkeypatch):
    monkeypatch.setitem(sys.modules, "obstore.store", None)
    with pytest.raises(Unsupported, match=r"evalledger\[s3\]"):
        open_bucket("s3://bucket")


def test_objects_come_back_from_a_real_server(bucket):
    open_bucket(f"{bucket}/deeper/").put("a/b", b"content")
    assert objects_in(bucket) == {"deeper/a/b": b"content"}


def test_wrong_credentials_are_a_refusal(bucket, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
    with pytest.raises(Refused, match="cannot be used"), bucket_errors(bucket):
        open_bucket(bucket).put("a", b"content")
