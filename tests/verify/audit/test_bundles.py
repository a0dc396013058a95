"""Step 11, for a bundle: it holds what the log calls for and nothing else, however it was zipped."""

import csv
import io
import json
import stat
import zipfile

import pytest

from evalledger.commitments import dsse
from evalledger.commitments.digests import sha256_hex
from evalledger.ledger.audit.targets import verify
from evalledger.schemas.bundle import BODIES, CHECKPOINT, ENVELOPE, HEADERS, PAYLOAD_TYPE, STANDINGS, opening_member
from evalledger.schemas.entries import BODIES as KINDS
from evalledger.verify.audit.bundle import encode_statement
from support.challenge import Challenge
from support.dishonest import ORIGIN, Operator, key_of, outcome, zipped


@pytest.fixture
def operator():
    return Operator().until("revealed")


def test_a_real_ledger_with_every_kind_of_entry_passes(tmp_path):
    with Challenge(tmp_path, closes_at="2099-01-01T00:00:00Z") as challenge:
        ledger = challenge.every_kind_of_entry().ledger
        assert {line.kind for line in ledger.log()} == KINDS.keys()
        ledger.export("birds", "b.zip")
        for target in ("b.zip", ledger.folder, ledger.folder / "ledger.db"):
            assert outcome(verify(target, key=str(ledger.store.keys[0]), home=tmp_path / "no-pins")) == "pass"


@pytest.mark.parametrize(
    "cheat",
    [
        lambda rows: rows[1].update(rank=1),
        lambda rows: rows[0].update(rank=True),
        lambda rows: rows[1].update(estimate=0.9),
        lambda rows: rows[1].update(band=2),
        lambda rows: rows[0].update(order="open"),
        lambda rows: rows[0].update(reasons=["withdrawn"]),
        lambda rows: rows[0].update(prize=True),
        lambda rows: rows.reverse(),
        lambda rows: rows.pop(),
    ],
)
def test_altered_standings(operator, cheat):
    standings = json.loads(operator.members()[STANDINGS])
    cheat(standings["standings"][0])
    assert (
        outcome(operator.audit(operator.bundle({STANDINGS: json.dumps(standings).encode()})))
        == "fail standings-mismatch"
    )


@pytest.mark.parametrize(
    "respell",
    [
        lambda data: data.decode().encode("utf-16"),
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: b'{"standings":[],' + data[1:],
        lambda data: data + b" " * (2 << 20),
    ],
    ids=["utf-16", "byte-order-mark", "repeated-key", "padded"],
)
def test_standings_that_readers_could_take_differently(operator, respell):
    data = operator.bundle({STANDINGS: respell(operator.members()[STANDINGS])})
    assert outcome(operator.audit(data)) == "fail standings-mismatch"


@pytest.mark.parametrize("name", ["README.txt", "standings.csv"])
def test_the_readable_members_are_checked(operator, name):
    doctored = operator.members()[name].replace(b"good", b"poor").replace(b"claim", b"proof")
    assert outcome(operator.audit(operator.bundle({name: doctored}))) == "fail member-altered"
    assert outcome(operator.audit(operator.bundle({name: None}))) == "fail member-missing"


def test_the_standings_open_in_a_spreadsheet(operator):
    rows = list(csv.DictReader(io.StringIO(operator.members()["standings.csv"].decode())))
    assert [(row["rank"], row["name"], row["estimate"]) for row in rows] == [
        ("1", "good", "0.875"),
        ("2", "poor", "0.5"),
    ]


def test_a_bundle_cannot_borrow_an_earlier_format(operator):
    members = {name: data for name, data in operator.members().items() if name not in ("README.txt", "standings.csv")}
    operator.version = 1
    assert outcome(operator.audit(zipped(operator.signed_members(members)))) == "fail format-mismatch"


def test_nothing_rides_along(operator):
    rider = {"NOTES.txt": b"poor won"}
    assert outcome(operator.audit(operator.bundle(rider))) == "fail member-unexpected"
    assert outcome(operator.audit(operator.bundle(after=rider))) == "fail member-unexpected"
    sealed = Operator().until("submitted")
    name = opening_member(sealed.last("truth").body.commitment)
    assert outcome(sealed.audit(sealed.bundle({name: sealed.files[name]}))) == "fail member-unexpected"


def test_the_statement_names_every_member_as_it_is(operator):
    members = operator.members()
    spaced = {STANDINGS: members[STANDINGS] + b" "}
    assert outcome(operator.audit(operator.bundle(after=spaced))) == "fail member-mismatch"
    assert outcome(operator.audit(operator.bundle({"gone": b""}, {"gone": None}))) == "fail member-missing"
    for name in (CHECKPOINT, HEADERS, BODIES, STANDINGS, ENVELOPE):
        assert outcome(operator.audit(operator.bundle({name: None}, {name: None}))) == "fail member-missing"
    for name, data in members.items():
        assert outcome(operator.audit(operator.bundle({name: None}, {name: data}))) == "fail member-unexpected"
        assert outcome(operator.audit(operator.bundle({name: b"x"}, {name: data}))) == "fail member-mismatch"


def test_the_statement_is_signed_by_the_logs_key_and_spelled_one_way(operator):
    digests = {name: sha256_hex(data) for name, data in operator.members().items()}
    statement = encode_statement(digests, "birds", "public", 2)
    envelope = json.loads(dsse.sign_envelope(PAYLOAD_TYPE, statement, operator.key))

    def signed(payload, kind=PAYLOAD_TYPE):
        return dsse.sign_envelope(kind, payload, operator.key)

    for code, forged in [
        ("statement-signature", dsse.sign_envelope(PAYLOAD_TYPE, statement, key_of(ORIGIN, "stranger"))),
        ("statement-signature", dsse.encode_envelope(PAYLOAD_TYPE, statement, operator.key.verifier.key_id, bytes(64))),
        ("statement-signature", json.dumps(envelope | {"signatures": []}).encode()),
        ("statement-signature", json.dumps(envelope | {"note": "poor won"}).encode()),
        ("input-damaged", signed(statement, "text/plain")),
        ("input-damaged", signed(b"[]")),
        ("input-damaged", signed(b"{}")),
        ("input-damaged", signed(statement + b" ")),
        ("input-damaged", signed(statement.replace(b"Statement/v1", b"Statement/v0"))),
        ("input-damaged", signed(statement) + b" " * (2 << 20)),
    ]:
        assert outcome(operator.audit(operator.bundle(after={ENVELOPE: forged}))) == f"fail {code}"


def test_a_bundle_of_a_benchmark_that_the_log_does_not_hold(operator):
    operator.benchmark = "other"
    assert outcome(operator.audit()) == "fail unpublished"


@pytest.mark.parametrize(
    ("member", "edit"),
    [
        (HEADERS, lambda data: data[:-1]),
        (HEADERS, lambda data: b"\n" + data.partition(b"\n")[2]),
        (HEADERS, lambda data: b" " * 2000 + data),
        (BODIES, lambda data: data + b"\n"),
        (BODIES, lambda data: data.rsplit(b"\n", 2)[0] + b"\n"),
    ],
)
def test_headers_and_bodies_go_line_for_line(operator, member, edit):
    data = operator.bundle({member: edit(operator.members()[member])})
    assert outcome(operator.audit(data)) == "fail input-damaged"


def test_unpacked_and_zipped_again_on_a_mac(operator, tmp_path):
    members = operator.signed_members(operator.members())
    clutter = {".DS_Store": b"x", "artifacts/.DS_Store": b"x", "._checkpoint": b"x"}
    finder = {"birds 2/": b"", "birds 2/artifacts/": b"", "__MACOSX/birds 2/._standings.json": b"x"}
    finder |= {f"birds 2/{name}": data for name, data in sorted((members | clutter).items(), reverse=True)}
    again = zipped(finder, zipfile.ZIP_DEFLATED)
    assert operator.audit(again).as_json() == operator.audit().as_json()
    zipfile.ZipFile(io.BytesIO(again)).extractall(tmp_path)
    assert verify(tmp_path / "birds 2", key=str(operator.key.verifier)).as_json() == operator.audit().as_json()


def test_an_unpacked_bundle_holds_only_plain_files_of_a_sane_size(operator, tmp_path):
    folder = tmp_path / "unpacked"
    zipfile.ZipFile(io.BytesIO(operator.bundle())).extractall(folder)
    (folder / CHECKPOINT).write_bytes(operator.signed() * 100)
    assert outcome(verify(folder)) == "fail input-damaged"
    (tmp_path / "outside").write_bytes(operator.signed())
    (folder / CHECKPOINT).unlink()
    try:
        (folder / CHECKPOINT).symlink_to(tmp_path / "outside")
    except OSError:
        pytest.skip("this user cannot make links")
    assert outcome(verify(folder)) == "fail input-damaged"


def member(name, mode=0):
    info = zipfile.ZipInfo(name)
    info.external_attr = mode << 16
    return info


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize(
    "extra",
    [
        *(STANDINGS, "../evil", "/evil", "a//b", "./evil", "..\\evil", "C:evil", "a\nb"),
        *("__MACOSX/../standings.json", "../.DS_Store", "../folder/"),
        member("link", stat.S_IFLNK | 0o777),
    ],
    ids=str,
)
def test_repeated_escaping_and_linked_members(operator, extra):
    members = operator.signed_members(operator.members())
    assert outcome(operator.audit(zipped([*members.items(), (extra, b"x")]))) == "fail input-damaged"


def test_other_compressions_and_what_is_no_zip(operator):
    members = operator.signed_members(operator.members())
    for data in (zipped(members, zipfile.ZIP_BZIP2), b"", b"PK\x03\x04", operator.bundle()[:-30]):
        assert outcome(operator.audit(data)) == "fail input-damaged"


def test_a_damaged_member_is_a_finding(operator):
    for data in (
        operator.signed(),
        operator.lines[3].stored[1],
        operator.files[operator.member_of(operator.last("truth").body.commitment, "data/label.npy")],
    ):
        assert operator.audit(operator.bundle().replace(data, data[::-1])).status == "fail"
