"""The `ledger` command: the table of commands, and the one place where errors become exit statuses."""

import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal
lazy from importlib.metadata import version

import typer

from evalledger.ledger.present.terminal import output
from evalledger.ledger.store.errors import DatabaseError
from evalledger.ledger.system import progress
from evalledger.schemas.errors import BadInput, EvalLedgerError, Problem, Refused, Unsupported

# Each name is a function, or a group's `typer.Typer`, in the module beside it. Only the one that runs is imported.
COMMANDS = {
    "Start here": {
        "demo": "demo",
        "evaluate": "evaluate",
        "import": "import_logs",
        "verify": "verify",
        "status": "inspect",
    },
    "Run a benchmark": {
        "init": "keys",
        "publish": "publish",
        "commit": "commit",
        "check": "commit",
        "sample": "commit",
        "run": "run",
        "close": "cycle",
        "score": "cycle",
        "reveal": "cycle",
        "export": "cycle",
    },
    "Read the results": {
        "leaderboard": "results",
        "report": "results",
        "compare": "results",
        "log": "inspect",
        "show": "inspect",
        "site": "site",
    },
    "Put a mishap on record": {
        "withdraw": "mishaps",
        "disqualify": "mishaps",
        "extend": "mishaps",
        "disclose": "mishaps",
        "amend": "mishaps",
    },
    "Outside evidence": {"anchor": "anchor", "prove": "anchor", "witness": "witness", "monitor": "monitor"},
    "Take part over a network": {"serve": "serve", "keygen": "participate", "enrol": "cycle", "open": "participate"},
    "Keys and copies": {"key": "keys", "backup": "backup", "restore": "backup"},
    "Without a ledger": {"cellreview": "cellreview", "scroliq": "scroliq", "scorer": "scorer", "schema": "inspect"},
}
_NAMES = {name for commands in COMMANDS.values() for name in commands}


def _show_version(asked: bool) -> None:
    if asked:
        output.say(f"evalledger {version('evalledger')}")
        raise typer.Exit


def _root(
    ledger: Annotated[Path | None, typer.Option(metavar="DIR", help="The ledger folder.")] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Benchmark results that anyone can check: sealed truth, ordered predictions, an offline audit.

    Example: ledger demo
    """
    if ledger is not None:
        os.environ["LEDGER_DIR"] = str(ledger)


def build_app(only: str | None = None) -> typer.Typer:
    # Boxes suit the list of commands, but in a narrow terminal they would cut long options short.
    style: Literal["rich"] | None = None if only else "rich"
    app = typer.Typer(
        add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=style
    )
    app.callback()(_root)
    for panel, commands in COMMANDS.items():
        for name, module in commands.items():
            if only not in (None, name):
                continue
            namespace = vars(import_module(f"evalledger.ledger.cli.{module}"))
            command = namespace.get(f"{name}_command") or namespace[name]
            if isinstance(command, typer.Typer):
                app.add_typer(command, name=name, rich_help_panel=panel)
            else:
                app.command(name, rich_help_panel=panel)(command)
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    words = arguments[2:] if arguments[:1] == ["--ledger"] else arguments
    output.named_ledger.set(next((value for flag, value in pairwise(arguments) if flag == "--ledger"), None))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a narrow code page must not end a command half-way
    if sys.stderr.isatty():
        progress.display.set(output.progress_bar)
    try:
        build_app(words[0] if words and words[0] in (*_NAMES, "--version") else None)(arguments, prog_name="ledger")
    except SystemExit:
        raise  # or naming `DatabaseError` would load the store
    except (EvalLedgerError, OSError, DatabaseError) as error:
        sys.exit(_report(_as_ledger_error(error), as_json="--json" in arguments))


def _as_ledger_error(error: EvalLedgerError | OSError | DatabaseError) -> EvalLedgerError:
    if isinstance(error, EvalLedgerError):
        return error
    if isinstance(error, DatabaseError):
        return Refused("database-error", str(error), "Check the disk, then see where things stand: ledger verify")
    problem = Problem(error.strerror or str(error), error.filename and str(error.filename))
    if isinstance(error, (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError)):
        return BadInput(problem)
    return Refused(
        "io-error", str(problem), "Mend the cause and run the command again. What it had recorded stays: see ledger log"
    )


def _report(error: EvalLedgerError, *, as_json: bool) -> int:
    problems = error.problems if isinstance(error, BadInput) else []
    remedy = error.remedy if isinstance(error, Refused) else None
    if as_json:
        details = {"code": error.code, "message": str(error), "remedy": remedy}
        output.print_json({"error": details | {"problems": [problem._asdict() for problem in problems]}})
    for problem in problems:
        output.tell(f"error: {problem}", color="red")
    if not problems:
        output.tell(f"{'refused' if isinstance(error, Refused) else 'error'} [{error.code}]: {error}", color="red")
    if remedy:
        output.tell(remedy)
    return 2 if isinstance(error, BadInput) else 3 if isinstance(error, Unsupported) else 1
