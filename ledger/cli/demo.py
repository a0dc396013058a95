"""`ledger demo`."""

from pathlib import Path
from typing import Annotated
lazy import tempfile
lazy from contextlib import nullcontext

import typer

from evalledger.ledger.present.terminal.output import Json, next_step, print_json, say
from evalledger.ledger.present.terminal.standings import show_verdict
from evalledger.schemas.errors import Refused
lazy from evalledger.ledger.cli.demo_challenge import run_demo
lazy from evalledger.ledger.system.files import require_new


def demo(
    keep: Annotated[Path | None, typer.Option(metavar="DIR", help="Keep the files in this new folder.")] = None,
    as_json: Json = False,
) -> None:
    """Run a small blind challenge on generated data, then forge one label and watch the audit catch it.

    It works in a temporary folder, and leaves your own ledger and pins alone.

    Example: ledger demo --keep demo
    """
    if keep:
        require_new(keep)
        keep.mkdir()
    verdicts = []
    with nullcontext(keep) if keep else tempfile.TemporaryDirectory(prefix="evalledger-demo-") as folder:
        for step in run_demo(Path(folder)):
            verdicts += [step.verdict] if step.verdict else []
            if not as_json:
                say(f"$ {step.command}", bold=True)
                say(f"  {step.story}\n")
                if step.verdict:
                    show_verdict(step.verdict, caveats=False)
                    say()
    honest, forged = verdicts
    if (honest.status, forged.status) != ("pass", "fail"):
        raise Refused(
            "demo-failed", f"the verdicts were {honest.status} and {forged.status}, so this install is broken"
        )
    if as_json:
        print_json({"honest": honest.as_json(), "forged": forged.as_json()})
    else:
        say("The honest bundle passed, and the forgery was caught.")
        next_step("ledger evaluate truth.csv predictions.csv --out results.zip")
