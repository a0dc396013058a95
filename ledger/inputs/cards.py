"""A model card on disk, with the hashes of the checkpoint and script that it names."""

import os
from dataclasses import dataclass
from pathlib import Path

from evalledger.commitments.digests import digest_of_file
from evalledger.ledger.inputs.folders import hash_path
from evalledger.schemas.errors import BadInput, Problem
from evalledger.schemas.models import ModelCard, Observed
from evalledger.verify.common.json_input import MAX_CONTRACT_BYTES
from evalledger.verify.results.preflight import parse_card, stays_inside


@dataclass(frozen=True)
class LoadedCard:
    data: bytes
    card: ModelCard
    observed: Observed
    root: Path
    checkpoint: Path | None
    """The file or folder that was hashed. None if there is none, which fails preflight."""
    script: Path | None
    """None unless the script is a file under the root."""
    notes: list[str]


def read_card(path: Path, *, checkpoint: Path | None = None, root: Path | None = None) -> LoadedCard:
    """`root` is where the card's paths start, by default its own folder. `checkpoint` overrides `checkpoint_path`.

    Raises `BadInput` for a broken card. A script or checkpoint that is not there is for preflight to report.
    """
    data = read_contract(path)
    card = parse_card(data, str(path))
    root = root or path.parent
    if not root.is_dir():
        raise BadInput(Problem("is not a folder", str(root), remedy="The root is where the card's paths start."))
    notes: list[str] = []
    script = _find_script(card, root, notes)
    checkpoint = _find_checkpoint(card, root, checkpoint, notes)
    observed = Observed(
        checkpoint_sha256=hash_path(checkpoint, notes) if checkpoint else None,
        inference_script_sha256=digest_of_file(script).sha256 if script else None,
    )
    return LoadedCard(data, card, observed, root, checkpoint, script, notes)


def read_contract(path: Path) -> bytes:
    """A JSON file's bytes, but no more of them than it takes for the parser to refuse it as too large."""
    with open(path, "rb") as stream:
        return stream.read(MAX_CONTRACT_BYTES + 1)


def _find_script(card: ModelCard, root: Path, notes: list[str]) -> Path | None:
    script = root / card.inference_script
    if not os.path.isfile(script):
        return None
    if not script.resolve().is_relative_to(root.resolve()):
        notes.append(f"{script} is a link that leads out of {root}. Copy the script there, or widen the root.")
        return None
    return script


def _find_checkpoint(card: ModelCard, root: Path, given: Path | None, notes: list[str]) -> Path | None:
    # A card may be a stranger's, so only the person at the keyboard can point outside the root.
    if given is None and not (card.checkpoint_path and stays_inside(card.checkpoint_path)):
        notes.append(f"The card names no checkpoint_path under {root}. Give the checkpoint with --checkpoint.")
        return None
    checkpoint = given or root / str(card.checkpoint_path)
    if not os.path.exists(checkpoint):
        notes.append(f"There is no checkpoint at {checkpoint}.")
        return None
    if checkpoint.is_symlink():
        notes.append(f"Followed the symbolic link {checkpoint}.")
    return checkpoint
