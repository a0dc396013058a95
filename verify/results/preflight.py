"""Model card checks (preflight) that a submission must pass to rank, and the provenance hashes of a report.

An audit compares each check's detail exactly, so the sentences here are part of the format.
"""

__lazy_modules__ = ["importlib.resources", "importlib.resources.abc"]

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import PureWindowsPath
from typing import Any

from evalledger.commitments.digests import encode_file_list, sha256_hex
from evalledger.schemas.errors import BadInput, Problem
from evalledger.schemas.models import ModelCard, Observed
from evalledger.schemas.primitives import ListedFile
from evalledger.schemas.report import Check, Preflight, Provenance
from evalledger.verify.common.json_input import parse_contract, parse_document

_NAMES_SHOWN = 10


def parse_card(data: bytes, file: str | None = None) -> ModelCard:
    """Parse a model card. Raises `BadInput`, with the JSON path of each fault."""
    card = parse_contract(data, ModelCard, file)
    if not stays_inside(card.inference_script):
        raise BadInput(Problem("must be a relative path with no '..' in it", file, path="$.inference_script"))
    return card


def stays_inside(path: str) -> bool:
    """Whether `path`, as written, leads down from a folder on every system."""
    parsed = PureWindowsPath(path)  # which knows both separators, and drives
    return not parsed.anchor and ".." not in parsed.parts


def preflight(
    card: ModelCard,
    observed: Observed,
    *,
    task: str,
    evaluation_data: Sequence[str],
    development_truth: Collection[str] = (),
) -> Preflight:
    overlap = set(card.training_data).intersection(evaluation_data)
    checks = [
        _check(
            "held_out_excluded",
            card.held_out_excluded,
            "the card attests that held-out data was excluded from training",
            "the card does not attest that held-out data was excluded from training",
        ),
        _check(
            "training_overlap",
            not overlap,
            "no identifier is in both training_data and evaluation_data",
            f"in both training_data and evaluation_data: {_listed(overlap)}",
        ),
        _check(
            "task_supported",
            task in (card.tasks or ()),
            f"the card's tasks include {task}",
            f"the card's tasks do not include {task}",
        ),
        _check(
            "inference_script",
            observed.inference_script_sha256 is not None,
            f"{card.inference_script} is under the root",
            f"{card.inference_script} is not a file under the root",
        ),
        _check(
            "inference_configuration",
            card.inference_config is not None,
            "the card has an inference_config",
            "the card has no inference_config",
        ),
        _check(
            "checkpoint_hash",
            observed.checkpoint_sha256 == card.checkpoint_sha256,
            "the checkpoint has the hash that the card states",
            f"the card states {card.checkpoint_sha256}, but the checkpoint's hash is {observed.checkpoint_sha256}"
            if observed.checkpoint_sha256
            else "no checkpoint was found to hash",
        ),
        _check(
            "fixed_random_seed",
            not card.stochastic or card.random_seed is not None,
            "the card fixes a random_seed" if card.stochastic else "the card does not declare stochastic inference",
            "the card declares stochastic inference, and no random_seed",
        ),
    ]
    if development_truth or card.development_truth:
        checks.append(_development_check(card.development_truth, development_truth))
    ready = all(check.ok for check in checks)
    return Preflight("ready" if ready else "blocked", ready, checks)


def provenance(
    *, card_bytes: bytes | None, manifest_bytes: bytes | None, observed: Observed | None, region_results: bytes | None
) -> Provenance:
    """The hashes of a result's inputs. JSON is hashed by value, not by spacing or key order; other bytes have none."""
    card = _value_of(card_bytes)
    return Provenance(
        model_card_sha256=_hash_of_value(card),
        dataset_manifest_sha256=_hash_of_value(_value_of(manifest_bytes)),
        checkpoint_sha256=observed.checkpoint_sha256 if observed else None,
        inference_script_sha256=observed.inference_script_sha256 if observed else None,
        inference_config_sha256=_hash_of_value(card.get("inference_config")) if isinstance(card, dict) else None,
        region_results_sha256=_hash_of_value(_value_of(region_results)),
        evaluator_sha256=evaluator_sha256(),
    )


@cache
def evaluator_sha256() -> str:
    """The hash of the file list of this package's source, with line feeds for line ends."""
    sources = sorted(_sources(files("evalledger.verify"), ""))
    return sha256_hex(encode_file_list([ListedFile(path, sha256_hex(text), len(text)) for path, text in sources]))


def _sources(folder: Traversable, prefix: str) -> Iterator[tuple[str, bytes]]:
    for child in folder.iterdir():
        if child.name.endswith(".py"):
            yield prefix + child.name, child.read_bytes().replace(b"\r\n", b"\n")
        elif child.name != "__pycache__" and child.is_dir():
            yield from _sources(child, f"{prefix}{child.name}/")


def _value_of(data: bytes | None) -> Any:
    try:
        return None if data is None else parse_document(data)
    except BadInput:
        return None  # whoever reads the file for its contents refuses it, and can say where it came from


def _hash_of_value(value: Any) -> str | None:
    # ScrolIQ's spelling, not RFC 8785: `1.0` and `1` differ, and existing results files repeat these hashes.
    if value is None:
        return None
    return sha256_hex(json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False).encode())


def _development_check(declared: list[str] | None, listed: Collection[str]) -> Check:
    if declared is None:
        return Check("development_truth", False, "the card must list the development_truth it used, or [] for none")
    unlisted = set(declared).difference(listed)
    return _check(
        "development_truth",
        not unlisted,
        f"the card declares the use of: {_listed(declared)}" if declared else "the card declares that none was used",
        f"not among the benchmark's development_truth: {_listed(unlisted)}",
    )


def _check(name: str, ok: bool, if_ok: str, if_not: str) -> Check:
    return Check(name, ok, if_ok if ok else if_not)


def _listed(names: Iterable[str]) -> str:
    ordered = sorted(set(names))
    more = f" and {len(ordered) - _NAMES_SHOWN} more" if len(ordered) > _NAMES_SHOWN else ""
    return ", ".join(ordered[:_NAMES_SHOWN]) + more
