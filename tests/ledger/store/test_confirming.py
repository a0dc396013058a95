"""`restore --latest` on a ledger that is already here, held against what others have seen of it."""

from pathlib import Path


def test_a_copy_signs_only_if_it_extends_each_since(cli, sealed, new_machine, refused):
    Path("seen/more").mkdir(parents=True)
    Path("seen/.DS_Store").write_text("clutter")
    cli("prove", 3, "--out", "seen/3.tlog-proof")
    cli("backup", "--out", "old")
    cli("commit", "predictions", "b", "guess2.csv", "--name", "second")
    cli("prove", 4, "--out", "seen/more/4.tlog-proof")
    cli("key", "rotate")
    cli("prove", 5, "--out", "rotated")
    new_key = cli("key").out.strip()
    new_machine()
    cli("restore", "old", "--ledger", "copy")
    confirm = "restore", "--latest", "--ledger", "copy"
    cli("restore", "old", "--ledger", "shown-stale")
    for evidence in (["--since", "seen"], []):
        assert refused("restore", "--latest", "--ledger", "shown-stale", *evidence)["code"] == "rolled-back"
    assert refused(*confirm, "--since", "rotated")["code"] == "since-foreign"
    assert refused(*confirm, "--key", new_key)["code"] == "key-mismatch"
    Path("seen/more/4.tlog-proof").unlink()
    assert "holds no checkpoint" in cli(*confirm, "--since", "seen/more", expect=2).err
    assert refused("close", "b", "--ledger", "copy")["code"] == "copy-unconfirmed"
    assert "extends the 1 file" in cli(*confirm, "--since", "seen", "--key", sealed).out
    cli("close", "b", "--ledger", "copy")
