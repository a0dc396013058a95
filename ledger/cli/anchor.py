"""`ledger anchor` and `ledger prove`."""

from itertools import zip_longest
from pathlib import Path
from typing import Annotated, Any
lazy import shlex

import typer

from evalledger.ledger.cli.options import Folder, open_ledger
from evalledger.ledger.present import phrases
from evalledger.ledger.present.terminal.output import Json, conclude
from evalledger.ledger.system.files import new_output
from evalledger.schemas.errors import BadInput
lazy from evalledger.ledger.actions.anchor import witnesses_in
lazy from evalledger.ledger.api import Ledger
lazy from evalledger.ledger.inputs.trust_files import read_small
lazy from evalledger.schemas.settings import AnchorTargets
lazy from evalledger.verify.audit.anchor_dates import Dating


def _offline(text: str, metavar: str = "FILE") -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Without a network")


def anchor(
    tsa: Annotated[
        list[str] | None, typer.Option(metavar="URL", help="An RFC 3161 timestamp authority. Repeatable.")
    ] = None,
    witness: Annotated[
        list[str] | None, typer.Option(metavar="URL|POLICY", help="A witness, or all in a tlog-policy. Repeatable.")
    ] = None,
    witness_key: Annotated[
        list[str] | None, typer.Option(metavar="VKEY|FILE", help="The key of each --witness URL, to check its answer.")
    ] = None,
    git: Annotated[
        list[Path] | None, typer.Option(metavar="REPO", help="Commit the checkpoint to this local repository.")
    ] = None,
    auto: Annotated[
        bool | None,
        typer.Option("--auto/--no-auto", help="Also use these for every close, reveal and export, or stop that."),
    ] = None,
    request: Annotated[Path | None, _offline("Write a timestamp request to carry to an authority.")] = None,
    witness_request: Annotated[Path | None, _offline("Write the body of an add-checkpoint call.")] = None,
    old_size: Annotated[int, _offline("How many entries that witness last cosigned.", "N")] = 0,
    reply: Annotated[Path | None, _offline("Record the answer to such a request.")] = None,
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """Have outsiders vouch that the log, as it is now, exists. Anchor before the deadline for it to count.

    With no options it uses the targets saved by --auto. No other host is ever contacted.

    Example: ledger anchor --tsa https://tsa.example/timestamp --auto
    """
    by_file = [path for path in (request, witness_request, reply) if path]
    if len(by_file) + bool(tsa or witness or git or auto is not None) > 1:
        raise BadInput("--request, --witness-request and --reply each stand alone")
    with open_ledger(folder) as ledger:
        if out := request or witness_request:
            with new_output(out) as stream:
                stream.write(ledger.timestamp_request() if request else ledger.witness_request(old_size))
            conclude({"out": out}, as_json, f"Wrote {out}.", then="ledger anchor --reply FILE")
        elif reply:
            _show([ledger.accept_reply(read_small(reply), witness_key=next(iter(witness_key or ()), None))], as_json)
        else:
            _anchor_online(ledger, _targets(tsa or [], witness or [], witness_key or [], git or []), auto, as_json)


def prove(
    index: Annotated[int, typer.Argument(metavar="INDEX", help="The entry's place in the log.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The new file. By default entry-INDEX.tlog-proof.")
    ] = None,
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """Write a receipt that proves one entry is in the log. `ledger verify` checks it alone, or takes it as --since.

    Example: ledger prove 7 --out resnet.tlog-proof
    """
    out = out or Path(f"entry-{index}.tlog-proof")
    with open_ledger(folder) as ledger:
        receipt, key = ledger.prove(index).encode(), ledger.key
    with new_output(out) as stream:
        stream.write(receipt)
    then = f"ledger verify {shlex.quote(str(out))} --key {shlex.quote(key)}"
    conclude({"entry": index, "out": out, "key": key}, as_json, f"Wrote {out}.", then=then)


def _targets(authorities: list[str], witnesses: list[str], keys: list[str], repositories: list[Path]) -> AnchorTargets:
    urls, policies = [each for each in witnesses if "://" in each], [each for each in witnesses if "://" not in each]
    if keys and len(keys) != len(urls):
        raise BadInput("give one --witness-key for each --witness URL, in the same order")
    found = [witness for target, key in zip_longest([*urls, *policies], keys) for witness in witnesses_in(target, key)]
    return AnchorTargets(authorities, found, [str(path.absolute()) for path in repositories])


def _anchor_online(ledger: Ledger, targets: AnchorTargets, auto: bool | None, as_json: bool) -> None:
    datings = ledger.anchor(targets) if targets or auto is not False else []
    if auto is not None:
        ledger.anchor_from_now_on((targets or ledger.store.settings.anchor) if auto else AnchorTargets())
    _show(datings, as_json, *([] if auto is None else [f"Automatic anchoring is {'on' if auto else 'off'}."]))


def _show(datings: list[Dating], as_json: bool, *more: str) -> None:
    lines = [
        f"Anchored {dating.size:,} entries (entry {dating.entry}): {dating.method}, {dating.by}"
        + (f", by {phrases.moment(dating.latest)}" if dating.latest else "")
        + (". Push it for others to see; a commit's date proves nothing." if dating.method == "git" else "")
        for dating in datings
    ]
    conclude({"anchors": datings}, as_json, *lines, *more)
