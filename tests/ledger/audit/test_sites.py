"""The folder of a static site as an input to the audit."""

import shutil
from pathlib import Path

import pytest

from evalledger.ledger import BadInput, verify, write_site
from support.challenge import Challenge


@pytest.fixture
def key(isolated, tmp_path):
    with Challenge(tmp_path) as challenge:
        challenge.seal().submit("good")
        challenge.ledger.reveal("birds")
        challenge.ledger.publish({"id": "other", "task": "none"})
        write_site(challenge.ledger, "site")
        return challenge.ledger.key


def test_nothing_is_extracted_if_a_later_bundle_fails(key):
    assert verify("site", key=key, extract="whole").status == "pass"
    assert Path("whole/birds/rules.json").exists()
    Path("site/benchmarks/other/bundle.zip").unlink()
    assert verify("site", key=key, extract="part").status == "fail"
    assert not Path("part").exists()


def test_a_sound_site_does_not_stand_in_for_a_damaged_ledger_in_its_folder(key):
    shutil.copytree(".ledger", "site/.ledger")
    Path("site/.ledger/ledger.db").write_text("damaged")
    assert [finding.code for finding in verify("site", key=key).findings] == ["database-damaged"]


def test_a_folder_that_holds_neither_is_the_callers_mistake(key):
    with pytest.raises(BadInput, match="there is no ledger"):
        verify("site/tile", key=key)
