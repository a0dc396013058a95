"""`ledger publish`."""

from pathlib import Path
from typing import Annotated

import msgspec
import typer

from evalledger.ledger.cli.options import AcceptLeaks, Folder, TableFlags, Yes, confirm, grouped, open_ledger
from evalledger.ledger.cli.rule_flags import ChallengeFlags, ScoringFlags
from evalledger.ledger.cli.setting_flags import SettingFlags
from evalledger.ledger.present.phrases import counted
from evalledger.ledger.present.terminal.output import Json, conclude, tell
from evalledger.schemas.errors import BadInput, Problem
from evalledger.verify.tasks.registry import task_label, task_of
lazy from evalledger.ledger.inputs.drafts import Draft


@grouped
def publish(
    manifest: Annotated[
        Path | None, typer.Argument(metavar="MANIFEST.json", help="The rules. Flags can add to them, or give them all.")
    ] = None,
    benchmark: Annotated[str | None, typer.Option("--id", metavar="ID", help="The benchmark's id.")] = None,
    items: Annotated[
        Path | None,
        typer.Option(
            metavar="TABLE",
            help="A table with the ids. The truth will do: its labels give only the classes. For masks, their folder.",
        ),
    ] = None,
    freeze: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="Publish the hashes of this file or folder. Repeatable.")
    ] = None,
    accept_leaks: AcceptLeaks = None,
    yes: Yes = False,
    folder: Folder = None,
    as_json: Json = False,
    *,
    scoring: ScoringFlags,
    settings: SettingFlags,
    challenge: ChallengeFlags,
    table: TableFlags,
) -> None:
    """Fix a benchmark's rules, for good, before any truth or prediction.

    Example: ledger publish --id birds --task classification --items truth.csv --metric macro_f1
    """
    flags = (
        challenge.manifest_keys(scoring)
        | settings.manifest_keys()
        | ({"id": benchmark} if benchmark is not None else {})
    )
    flags |= {"accepted_leaks": accept_leaks} if accept_leaks else {}
    if manifest is None and ("id" not in flags or not {"task", "primary_metric", "scorer"} & flags.keys()):
        raise BadInput(Problem("there are no rules to publish", remedy="Give a manifest, or --id, --task and --items."))

    def show_and_ask(draft: Draft) -> None:
        _preview(draft)
        confirm("Publish these rules? They cannot be changed afterwards.", yes)

    with open_ledger(folder) as ledger:
        recorded = ledger.publish(
            manifest or flags,
            items=items,
            freeze=freeze or (),
            additions=flags if manifest else None,
            table=table.options(),
            confirm=None if yes else show_and_ask,
        )
        state = ledger.store.state_for(recorded.benchmark or "")
        (status,) = ledger.status(state.rules.id).benchmarks
    rules = state.rules
    ranked_by = f", ranked by {rules.primary_metric.name}" if rules.primary_metric else ""
    what = f"{task_label(rules)}, {counted(rules.item_count, 'item')}{ranked_by}"
    recorded_with_rules = msgspec.structs.asdict(recorded) | {"rules": rules, "publication": state.publication_hash}
    conclude(recorded_with_rules, as_json, f"Published {rules.id} (entry {recorded.entry}): {what}.", then=status.next)


def _preview(draft: Draft) -> None:
    tell("This becomes public:")
    task = {"task": task_label(draft.rules)} | task_of(draft.rules).shown_settings(draft.rules)
    for key, value in (msgspec.to_builtins(draft.rules) | task).items():
        if value not in (None, {}) and key not in ("items", "item_count", "frozen", "development_truth"):
            text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
            tell(f"  {key:<24}{text[:300]}")
    if len(draft.items):
        tell(f"  {'ids':<24}all {len(draft.items):,}, such as {', '.join(draft.items.ids[:3])}")
    for files in draft.file_lists:
        tell(f"  {'names, sizes and hashes':<24}of {counted(len(files), 'file')}, such as {files[0].path}")
    for name, text in task_of(draft.rules).documents(draft.rules).items():
        tell(f"  {name:<24}all {counted(len(text.splitlines()), 'line')} of it")
    if draft.manifest:
        tell(f"  {'manifest':<24}the file itself, byte for byte")
