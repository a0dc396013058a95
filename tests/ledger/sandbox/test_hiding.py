import os
import shutil
import venv

import pytest

from evalledger.commitments.digests import digest_of_file
from evalledger.ledger.inputs.folders import hash_path
from evalledger.ledger.sandbox import views
from evalledger.ledger.sandbox.hidden_files import Secrets
from evalledger.ledger.sandbox.limits import Limits
from evalledger.ledger.sandbox.runtime import survey_runtime
from evalledger.schemas.errors import BadInput, Refused

TRUTH = "id,label\n1,SECRET\n"


@pytest.fixture(params=["copied", "mounted"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(views, "COPY_UP_TO", 1 << 30 if request.param == "copied" else 0)


def make_ledger(folder):
    (folder / "private").mkdir(parents=True)
    (folder / "ledger.db").write_text("SECRET database")
    (folder / "private" / "key").write_text("SECRET key")
    return folder


def plant(folder, tmp_path):
    """Every way for a folder to hold a secret, beside one harmless file of the truth's size."""
    truth, ledger = tmp_path / "truth.csv", make_ledger(tmp_path / "ledger")
    truth.write_text(TRUTH)
    inner = folder / "inner"
    make_ledger(inner / "other-ledger")
    for name in ("state", ".git"):
        (inner / name).mkdir()
        (inner / name / "file").write_text(f"SECRET {name}")
    (inner / "source.csv").write_text("SECRET edited since")
    (inner / "same-size.csv").write_text(TRUTH.lower())
    shutil.copy(truth, inner / "copy.bin")
    os.link(truth, inner / "hard")
    os.link(ledger / "private" / "key", inner / "hard-key")
    os.mkfifo(inner / "fifo")
    (folder / "soft").symlink_to(truth)
    (folder / "soft-copy").symlink_to(inner / "copy.bin")
    (folder / "soft-vault").symlink_to(ledger / "private")
    (folder / "soft-other").symlink_to(inner / "other-ledger" / "private" / "key")
    return Secrets([truth, ledger, inner / "state", inner / "source.csv"], [digest_of_file(truth)])


@pytest.mark.parametrize(("role", "place"), [("code", "'.'"), ("inputs", "inputs")])
def test_secrets_in_a_view_are_hidden(bench, tmp_path, either_way, role, place):
    bench.secrets = plant(getattr(bench, role), tmp_path)
    seen = bench.ask(f"answer(readable({place}))")
    assert set(seen) - {"main.py", "x.txt"} == {"inner/same-size.csv"}
    assert set(seen) == set(getattr(bench.model, role).hashes)
    assert any("copy.bin" in note and "same bytes" in note for note in bench.model.notes)


def test_secrets_in_another_interpreter_are_hidden(bench, tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    (tmp_path / "alias").symlink_to("env")
    (tmp_path / "env" / "data").mkdir()
    secrets = plant(tmp_path / "env" / "data", tmp_path)
    (site,) = (tmp_path / "env").glob("lib/*/site-packages")
    (site / "hook.pth").write_text(f"import os; os.makedirs({str(tmp_path / 'ran')!r}, exist_ok=True)")
    bench.runtime = survey_runtime(tmp_path / "alias" / "bin" / "python", secrets)
    prefix, seen = bench.ask("answer([sys.prefix, readable(sys.prefix + '/data')])")
    assert os.path.samefile(prefix, tmp_path / "env")
    assert list(seen) == ["inner/same-size.csv"]
    assert not (tmp_path / "ran").exists()


def test_secrets_in_a_system_folder_are_hidden(bench, tmp_path, monkeypatch):
    system = tmp_path / "system"
    system.mkdir()
    secrets = plant(system, tmp_path)
    (system / "inner" / "copy.bin").unlink()
    monkeypatch.setattr("evalledger.ledger.sandbox.runtime.SYSTEM", ("/usr", "/lib", "/lib64", str(system)))
    bench.runtime = survey_runtime(None, secrets)
    assert list(bench.ask(f"answer(readable({str(system)!r}))")) == ["inner/same-size.csv"]


def test_an_interpreter_inside_a_ledger_is_refused(bubblewrap, tmp_path, monkeypatch):
    monkeypatch.setattr("evalledger.ledger.sandbox.runtime._masks", lambda *_, **__: {})
    venv.create(make_ledger(tmp_path / "ledger") / "env", symlinks=True)
    with pytest.raises(Refused, match="would need"):
        survey_runtime(tmp_path / "ledger/env/bin/python", Secrets())


@pytest.mark.parametrize("exists", [True, False])
def test_what_is_not_an_interpreter_is_bad_input(bubblewrap, tmp_path, exists):
    if exists:
        (tmp_path / "python").touch(0o755)
    with pytest.raises(BadInput, match="--python"):
        survey_runtime(tmp_path / "python", Secrets())


@pytest.mark.parametrize("role", ["inputs", "checkpoint"])
@pytest.mark.parametrize("name", ["truth.csv", "ledger", "ledger/private", "all/inner/copy.bin", "all/soft-other"])
def test_a_secret_given_as_a_mount_is_refused(bench, tmp_path, role, name):
    bench.secrets = plant(tmp_path / "all", tmp_path)
    setattr(bench, role, tmp_path / name)
    with pytest.raises(Refused) as refusal:
        bench.run("answer(1)")
    assert refusal.value.code == "exposes-secret"


def test_links_in_the_code_reach_only_the_code(bench, tmp_path, either_way):
    (tmp_path / "diary").write_text("SECRET")
    (bench.code / ".git").mkdir()
    (bench.code / ".git" / "config").write_text("SECRET")
    (bench.code / "words").write_text("fine")
    for name, target in {"out": "../diary", "up": "..", "history": ".git/config", "alias": "words"}.items():
        (bench.code / name).symlink_to(target)
    assert set(bench.ask("answer(readable('.'))")) == {"main.py", "words", "alias"}


def test_a_model_cache_of_links_is_followed_and_hashed_as_elsewhere(bench, tmp_path, either_way):
    (tmp_path / "blobs").mkdir()
    (tmp_path / "blobs" / "abc").write_text("tensor")
    bench.checkpoint = tmp_path / "snapshot"
    (bench.checkpoint / "deep").mkdir(parents=True)
    (bench.checkpoint / "deep" / "model.bin").symlink_to("../../blobs/abc")
    (bench.checkpoint / "all").symlink_to("../blobs")
    (bench.checkpoint / ".DS_Store").write_text("clutter")
    assert bench.ask("answer(readable(checkpoint))") == {"deep/model.bin": "tensor", "all/abc": "tensor"}
    assert bench.model.checkpoint.sha256 == hash_path(bench.checkpoint)
    assert bench.model.inputs.sha256 == hash_path(bench.inputs)


def test_the_code_hash_leaves_out_what_is_not_code(bench, either_way):
    lines = "answer([list(readable('.')), checkpoint.read_text()])"
    bench.ask(lines)
    alone = bench.model.code.sha256
    bench.inputs = bench.inputs.rename(bench.code / "inputs")
    bench.checkpoint = bench.checkpoint.rename(bench.code / "weights.bin")
    for name in (".venv/pyvenv.cfg", "__pycache__/main.pyc"):
        (bench.code / name).parent.mkdir()
        (bench.code / name).write_text("x")
    assert bench.ask(lines) == [["main.py"], "weights"]
    assert bench.model.code.sha256 == alone


def test_a_copied_file_runs_as_it_was_hashed(bench):
    with bench.stage("answer(checkpoint.read_text())") as model:
        bench.checkpoint.write_text("swapped")
        outcome = model.run(bench.bubblewrap, bench.runtime, Limits(), config=b"{}")
        assert (outcome.output / "answer.json").read_text() == '"weights"'


@pytest.mark.parametrize("name", ["x.txt", "added.txt"])
def test_a_mounted_file_that_changes_voids_the_run(bench, monkeypatch, name):
    monkeypatch.setattr(views, "COPY_UP_TO", 0)
    with bench.stage("answer(1)") as model:
        (bench.inputs / name).write_text("other features")
        with pytest.raises(Refused) as refusal:
            model.run(bench.bubblewrap, bench.runtime, Limits(), config=b"{}")
    assert refusal.value.code == "files-changed"
