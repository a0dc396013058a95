"""A small blind challenge on generated data, from publication to a forgery that the audit catches."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np

from evalledger.commitments.digests import sha256_hex
from evalledger.ledger.api import Ledger
from evalledger.ledger.audit.targets import verify
from evalledger.schemas.bundle import artifact_member, opening_member
from evalledger.verify.audit.verdict import Verdict
from evalledger.verify.record.artifacts import decode_opening, encode_opening

BENCHMARK = "birdsong"
CLASSES = ["finch", "robin", "wren"]
ITEMS = 600
SKILLS = {"big-model": 2.2, "small-model": 1.9, "baseline": 0.5}


class Step(msgspec.Struct, kw_only=True):
    command: str
    story: str
    verdict: Verdict | None = None


def run_demo(folder: Path) -> Iterator[Step]:
    """Everything, pins included, is written under `folder`. Each step is yielded once it has happened."""
    _generate(folder)
    home, bundle, forged = folder / "pins", folder / f"{BENCHMARK}.zip", folder / "forged.zip"
    with Ledger.init(folder / ".ledger", origin="example.org/demo", home=home) as ledger:
        (folder / "key.txt").write_text(f"{ledger.key}\n")
        ledger.publish({"id": BENCHMARK, "task": "classification"}, items=folder / "truth.csv")
        yield Step(
            command=f"ledger publish --id {BENCHMARK} --task classification --items truth.csv",
            story=f"The rules are fixed: {ITEMS} clips, {len(CLASSES)} classes, ranked by accuracy.",
        )
        ledger.commit_truth(BENCHMARK, folder / "truth.csv")
        commitment = ledger.store.state(BENCHMARK).truths[0].body.commitment
        yield Step(
            command=f"ledger commit truth {BENCHMARK} truth.csv",
            story=f"All that is public of it: {commitment[:32]}...",
        )
        for name in SKILLS:
            submitted = ledger.commit_predictions(BENCHMARK, folder / f"{name}.csv", name=name)
            story = f"Entry {submitted.entry}, order {submitted.order}."
            yield Step(command=f"ledger commit predictions {BENCHMARK} {name}.csv --name {name}", story=story)
        ledger.close(BENCHMARK)
        ledger.score(BENCHMARK)
        ledger.reveal(BENCHMARK)
        yield Step(
            command="; ".join(f"ledger {verb} {BENCHMARK}" for verb in ("close", "score", "reveal")),
            story="The truth is out.",
        )
        submitted = ledger.commit_predictions(BENCHMARK, folder / "hindsight.csv", name="hindsight", late=True)
        ledger.score(BENCHMARK)
        yield Step(
            command=f"ledger commit predictions {BENCHMARK} hindsight.csv --name hindsight --late",
            story=f"Someone copies the answers. Their order is {submitted.order}.",
        )
        ledger.export(BENCHMARK, bundle)
        yield Step(
            command=f"ledger export {BENCHMARK} --out {bundle.name}",
            story="One signed file, for anyone to check offline.",
        )
    verdict = verify(bundle, key=folder / "key.txt", home=home)
    yield Step(
        command=f"ledger verify {bundle.name} --key key.txt",
        story="Every entry checked, every number recomputed.",
        verdict=verdict,
    )
    _change_one_label(bundle, forged, commitment)
    verdict = verify(forged, key=folder / "key.txt", home=home)
    yield Step(
        command=f"ledger verify {forged.name} --key key.txt",
        story=f"The same, with 1 label of {ITEMS} changed.",
        verdict=verdict,
    )


def _generate(folder: Path) -> None:
    random = np.random.default_rng(7)
    ids, labels = [f"clip-{number:03}" for number in range(ITEMS)], random.integers(0, len(CLASSES), ITEMS)

    def write(name: str, columns: list[str], rows: list[list[str]]) -> None:
        lines = [",".join(["id", *columns]), *(",".join([item, *row]) for item, row in zip(ids, rows, strict=True))]
        (folder / f"{name}.csv").write_text("\n".join(lines) + "\n")

    write("truth", ["label"], [[CLASSES[label]] for label in labels])
    write("hindsight", ["prediction"], [[CLASSES[label]] for label in labels])
    for name, skill in SKILLS.items():
        weights = np.exp(random.normal(size=(ITEMS, len(CLASSES))) + skill * np.eye(len(CLASSES))[labels])
        write(name, CLASSES, [[f"{weight / row.sum():.10f}" for weight in row] for row in weights])


def _change_one_label(bundle: Path, forged: Path, commitment: str) -> None:
    """A careful forger also mends the file's name and the opening. The commitment in the log is beyond reach."""
    with zipfile.ZipFile(bundle) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    opening = decode_opening(members[opening_member(commitment)])
    listed = next(file for file in opening.files if file.path.endswith("label.npy"))
    labels = bytearray(members[artifact_member(listed.sha256)])
    labels[-4] = (labels[-4] + 1) % len(CLASSES)
    listed.sha256 = sha256_hex(bytes(labels))
    members |= {artifact_member(listed.sha256): bytes(labels), opening_member(commitment): encode_opening(opening)}
    with zipfile.ZipFile(forged, "x") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
