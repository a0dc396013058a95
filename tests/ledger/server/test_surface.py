"""Every route: what it gives away, what an independent client makes of it, and what nonsense does to it."""

import base64
import io
import re
from pathlib import Path

import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from tlog_scales.backend import HttpBackend
from tlog_scales.reader import TilesReader

from evalledger.commitments import merkle
from evalledger.commitments.tiles import tiles_of
from evalledger.ledger.present.pages.site import SECURITY_HEADERS, Site
from evalledger.ledger.present.pages.static import write_site
from evalledger.ledger.store import bundle_writer
from evalledger.ledger.store.writer import new_nonce
from evalledger.schemas.entries import LEDGER_SUBJECT, Anchor
from evalledger.verify.record.artifacts import decode_opening
from support.server import HTTP, predictions


def secrets_of(ledger):
    """Every salt, sealed file and its digest, in each spelling that a reply could use."""
    openings = [decode_opening(path.read_bytes()) for path in ledger.store.vault.opening_path("_").parent.iterdir()]
    files = {
        file.sha256: ledger.store.vault.artifacts.path(file.sha256).read_bytes()
        for each in openings
        for file in each.files
    }
    raw = [*files.values(), *map(bytes.fromhex, [*files, *(each.salt for each in openings)])]
    keys = [path.read_bytes().strip()[-44:] for path in ledger.folder.glob("private/keys/*.key")]
    return list(files), [*keys, *raw, *(each.hex().encode() for each in raw), *map(base64.b64encode, raw)]


def test_no_route_and_no_static_file_gives_away_anything_sealed(ledger, url, ann, bob, monkeypatch):
    ann.commit(url, 3)
    bob.commit(url, 7, hash_only=True)
    ledger.commit_predictions("birds", predictions(9), name="baseline")
    ledger.close("birds")
    with bob.at(url) as remote:
        remote.open("birds")
    ledger.score("birds")
    digests, secrets = secrets_of(ledger)
    commitments = list(ledger.store.state("birds").openable())
    assert len(commitments) == 7
    wanted = [
        *Site(ledger.store).paths(),
        "",
        "benchmarks/birds/",
        *(tile.path for tile in tiles_of(ledger.store.database.size())),
    ]
    vault = [str(path.relative_to(ledger.folder)) for path in ledger.folder.rglob("*") if path.is_file()]
    vault += [f"{up}private/artifacts/{digests[0]}" for up in ("..%2F", "%2e%2e/", "benchmarks/birds/..%2F..%2F")]
    values = {
        "sha256": [ann.state.rules.items.sha256, *digests, *commitments, f"..%2Fprivate%2Fartifacts%2F{digests[0]}"]
    }
    values["path"] = [*wanted, *vault, *(f"openings/{each}.json" for each in commitments)]
    paths = ["/openapi.json", f"/api/v1/benchmarks/birds?name=bob&author={bob.author.replace('+', '%2B')}"]
    for route in HTTP.get(f"{url}/openapi.json").json()["paths"]:
        field = re.search(r"\{(\w+)\}", route := route.replace("{benchmark}", "birds"))
        paths += [route.replace(field[0], value) for value in values[field[1]]] if field else [route]

    opened, real_open = [], io.open
    monkeypatch.setattr(
        "builtins.open", lambda file, *args, **options: opened.append(str(file)) or real_open(file, *args, **options)
    )
    replies = {path: HTTP.get(url + path) for path in paths}
    monkeypatch.setattr("builtins.open", real_open)
    assert any("artifacts" in file for file in opened)
    assert not [file for file in opened if str(ledger.store.vault.folder) in file]
    assert {replies[f"/{path}"].status_code for path in wanted} == {200}
    assert {reply.status_code for reply in replies.values()} == {200, 404}
    assert all(
        SECURITY_HEADERS.items() <= {name: reply.headers[name] for name in SECURITY_HEADERS}.items()
        for reply in replies.values()
    )

    write_site(ledger, "site")
    contents = {path: reply.content for path, reply in replies.items()}
    contents |= {str(path): path.read_bytes() for path in Path("site").rglob("*") if path.is_file()}
    assert not [path for path, content in contents.items() if any(secret in content for secret in secrets)]
    # The search does find them once they are public, since a bundle's members are not compressed.
    ledger.reveal("birds")
    bundle = HTTP.get(f"{url}/benchmarks/birds/bundle.zip").content
    assert sum(secret in bundle for secret in secrets) >= 2 * len(digests) + len(commitments)


def test_an_independent_client_reads_a_log_of_three_levels(ledger, url, ann):
    size = 65_536 + 300
    with ledger.store.transaction() as transaction:
        while transaction.size < size - 1:
            transaction.append(LEDGER_SUBJECT, Anchor(new_nonce(), 1, "git", "0" * 40))
    assert ann.commit(url).entry == size - 1
    backend = HttpBackend(url)
    backend.session.trust_env = False
    reader = TilesReader(backend)
    checkpoint = reader.get_checkpoint()
    assert (checkpoint.size, checkpoint.root_hash) == (size, reader.calculate_root_hash())
    assert checkpoint.root_hash == ledger.store.database.checkpoint().root
    frontier = merkle.Frontier()
    for index in range(size):
        frontier.append(merkle.leaf_hash(reader.get_entry(index)))
    assert frontier.root() == checkpoint.root_hash
    for index in (0, 255, 256, 65_535, 65_536, size - 1):
        leaf, proof = merkle.leaf_hash(reader.get_entry(index)), reader.get_inclusion_proof(index, size)
        assert merkle.proves_inclusion(proof.node_hashes, leaf, index, size, checkpoint.root_hash)
    sizes = {path: len(HTTP.get(f"{url}/tile/{path}").content) for path in ("0/256", "1/000", "1/001.p/1", "2/000.p/1")}
    assert list(sizes.values()) == [8192, 8192, 32, 32]
    assert {HTTP.get(f"{url}/tile/{path}").status_code for path in ("0/257", "2/000", "0/257.p/45", "0/1")} == {404}


def test_health_metrics_and_caching(ledger, url, ann):
    ann.commit(url)
    size = ledger.store.database.size()
    assert HTTP.get(f"{url}/healthz").json() == {"status": "ok", "entries": size}
    metrics = HTTP.get(f"{url}/metrics").text
    assert f"ledger_entries {size}.0" in metrics
    assert 'ledger_responses_total{route="submit",status="200"} 1.0' in metrics
    caching = [
        HTTP.head(f"{url}/{path}").headers["Cache-Control"] for path in ("checkpoint", "tile/0/999", "tile/0/000.p/1")
    ]
    assert caching == ["no-cache", "no-cache", "public, max-age=31536000, immutable"]
    assert HTTP.get(f"{url}/benchmarks/birds").headers["Location"] == "birds/"


def test_a_bundle_is_built_once_for_each_size(ledger, url, ann, monkeypatch):
    builds, encode = [], bundle_writer.encode_statement
    monkeypatch.setattr(bundle_writer, "encode_statement", lambda *arguments: builds.append(1) or encode(*arguments))
    first, again = (HTTP.get(f"{url}/benchmarks/birds/bundle.zip").content for _ in range(2))
    ann.commit(url)
    latest = HTTP.get(f"{url}/benchmarks/birds/bundle.zip").content
    assert (len(builds), first == again != latest) == (2, True)
    ledger.export("birds", "birds.zip")
    assert Path("birds.zip").read_bytes() == latest


def test_schemathesis_finds_no_server_error(ledger, url, ann):
    ann.commit(url, hash_only=True)
    schema, size = schemathesis.openapi.from_dict(HTTP.get(f"{url}/openapi.json").json()), ledger.store.database.size()
    schema.validate()
    statuses = set()

    def probe(cases, aimed):
        @settings(max_examples=20 if aimed else 10, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
        @given(cases)
        def call(case):
            if aimed and "benchmark" in (case.path_parameters or {}):
                case.path_parameters["benchmark"] = "birds"
            response = case.call(base_url=url)
            statuses.add(response.status_code)
            case.validate_response(response, checks=[schemathesis.checks.not_a_server_error])

        call()

    for operation in (result.ok() for result in schema.get_all_operations()):
        probe(operation.as_strategy(), aimed=True)  # well-formed, so that they get as far as the rules
        any_case = st.one_of([operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode])
        probe(any_case, aimed=True)
        probe(any_case, aimed=False)
    assert statuses >= {200, 400, 403, 404}
    assert ledger.store.database.size() == size
