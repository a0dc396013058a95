"""Writes commands.md from the commands' own help: `uv run python docs/generate_commands.py`."""

import inspect
from pathlib import Path
from typing import get_args

import typer

from evalledger.ledger.cli.app import build_app

PAGE = Path(__file__).with_name("commands.md")
INTRODUCTION = """\
# Commands

This page is generated from the commands' own help by `docs/generate_commands.py`.

Results go to stdout; notes, progress and errors to stderr. No output file is overwritten. Every command takes `--json`,
and every one that works on a ledger takes `--ledger DIR`.

| Exit | Meaning |
|---|---|
| 0 | done, or `PASS` |
| 1 | refused by a rule, or `FAIL` |
| 2 | bad usage or bad input; nothing was written |
| 3 | `INCOMPLETE`, or the input needs a newer release or an extra |

Scripts can rely on these JSON keys. Others may be added.

| Command | Keys |
|---|---|
| `verify` | `status` (`pass`, `fail`, `incomplete`); `findings[]` of `code`, `entry`, `message`; `rows[]` as below |
| `leaderboard`, `evaluate` | `rows[]` of `name`, `estimate`, `ci95`, `n`, `rank`, `band` (both null if unranked), \
`order`, `evidence`, `reasons[]` |
| `report` | `estimate`, `ci95`, `n`, `failures[]`, `rank_eligible`, `metrics`, `review`, `provenance` |
| any, on an error | `error` with `code`, `message`, `remedy` and `problems[]` of `file`, `line`, `path`, `message` |

| Variable | Meaning |
|---|---|
| `LEDGER_DIR` | the ledger's folder, instead of the nearest `.ledger` |
| `LEDGER_HOME` | where pins and identities are kept, instead of the user's state folder |
| `LEDGER_PASSPHRASE`, `LEDGER_NEW_PASSPHRASE` | a key's passphrase, where there is no terminal to ask |
| `LEDGER_CONFIRM_CLOCK=1` | accept a clock that has [leapt a year, or across a deadline](backups.md#the-clock) |
"""


def commands(command=None, path="ledger"):
    """Every command and group below the root, with the words that call it."""
    for name, child in getattr(command or typer.main.get_command(build_app()), "commands", {}).items():
        yield f"{path} {name}", child
        yield from commands(child, f"{path} {name}")


def describe(parameter):
    kind = parameter.type_descriptor.annotation
    value = parameter.metavar or "|".join(get_args(kind)) or {int: "N", float: "X"}.get(kind, "TEXT")
    if parameter.param_type_name == "argument":
        text = (value if parameter.required else f"[{value}]") + ("..." if parameter.nargs < 0 else "")
    else:
        text = ", ".join(parameter.opts + parameter.secondary_opts) + ("" if parameter.is_flag else f" {value}")
    return text.replace("|", "\\|")


def page():
    sections, panels = [INTRODUCTION], {}
    for path, command in sorted(commands()):
        text, _, example = inspect.cleandoc(command.help).partition("Example: ")
        rows, shared = [], {}
        for parameter in command.params:
            if parameter.name not in ("as_json", "folder") or parameter.param_type_name == "argument":
                row = f"| `{describe(parameter)}` | {parameter.help}{_default(parameter)} |"
                panel = parameter.rich_help_panel
                (shared.setdefault(panel, []) if panel else rows).append(row)
        # Groups of options that several commands share stand once, at the end.
        for panel, group in shared.items():
            if panels.setdefault(panel, group) == group:
                rows.append(f"| [{panel}](#{panel.lower().replace(' ', '-')}) | |")
            else:
                rows += group
        sections += [f"## {path}\n", text.strip() + "\n", f"```sh\n{example.strip()}\n```\n", _table(rows)]
    for panel, rows in panels.items():
        sections += [f"## {panel}\n", _table(rows)]
    return "\n".join(filter(None, sections))


def _default(parameter):
    return "" if parameter.default in (None, False) else f" Default: `{parameter.default}`."


def _table(rows):
    return "\n".join(["| | |", "|---|---|", *rows, ""]) if rows else ""


if __name__ == "__main__":
    PAGE.write_bytes(page().encode())
