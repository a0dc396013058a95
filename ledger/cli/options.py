"""The arguments and groups of options that several commands share."""

import dataclasses
import functools
import inspect
import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from evalledger.ledger.present.terminal.output import tell
from evalledger.schemas.errors import BadInput, Problem, Unconfirmed
from evalledger.schemas.manifest import Leak
lazy from evalledger.ledger.api import Ledger
lazy from evalledger.ledger.client.remote import Remote
lazy from evalledger.ledger.inputs.options import TableOptions
lazy from evalledger.ledger.store.keyring import passphrase_from_environment
lazy from evalledger.ledger.store.location import find_ledger
lazy from evalledger.schemas.bundle import ENVELOPE

Benchmark = Annotated[str, typer.Argument(metavar="BENCHMARK", help="The benchmark's id.")]
SubmissionName = Annotated[
    str, typer.Argument(metavar="NAME", help="The submission's name. NAME@INDEX picks one that was replaced.")
]
Folder = Annotated[
    Path | None,
    typer.Option("--ledger", metavar="DIR", help="The ledger's folder. By default LEDGER_DIR, or the nearest .ledger."),
]
DataPath = Annotated[Path, typer.Argument(metavar="PATH", help="A table; for other tasks a file, folder or zip.")]
FrozenFolder = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Where the frozen files are. By default beside the ledger.")
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why. It becomes part of the public record.")]
NoAnchor = Annotated[bool, typer.Option("--no-anchor", help="Skip the ledger's automatic anchoring this once.")]
AllowMissing = Annotated[
    bool, typer.Option("--allow-missing", help="Record missing rows as failures, which bar ranking.")
]
AcceptLeaks = Annotated[
    list[Leak] | None,
    typer.Option(
        "--accept-leak",
        metavar="KIND",
        help="Accept, on record, that the `ids`, their `order` or the `classes` give the truth away. Repeatable.",
    ),
]
RunScorer = Annotated[
    bool | None,
    typer.Option("--run-scorer", help="Let the organiser's scorer run in the sandbox, if it declares dependencies."),
]
TrustFiles = Annotated[
    list[Path] | None,
    typer.Option("--trust", metavar="FILE", help="PEM roots of timestamp authorities, or a tlog-policy. Repeatable."),
]


def _table_option(text: str, *names: str, metavar: str | None = "NAME") -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel="Reading tables")


@dataclasses.dataclass
class TableFlags:
    id_column: Annotated[str | None, _table_option("The column of ids, or several as A,B.")] = None
    label_column: Annotated[
        str | None,
        _table_option("The truth's column of labels or values, or several as A,B.", "--label-column", "--value-column"),
    ] = None
    prediction_column: Annotated[str | None, _table_option("The column of predictions.")] = None
    region_column: Annotated[str | None, _table_option("The truth's column of regions.")] = None
    split_column: Annotated[str | None, _table_option("The truth's column that says public or private.")] = None
    sheet: Annotated[str | None, _table_option("The sheet of a workbook.")] = None
    decimal: Annotated[
        Literal[".", ","] | None, _table_option("The decimal mark, where the numbers leave it open.", metavar="MARK")
    ] = None
    by_position: Annotated[
        bool, _table_option("Pair rows that have no ids with the items by position.", "--by-position", metavar=None)
    ] = False
    probability_of: Annotated[
        str | None, _table_option("The class of two that a lone column of probabilities is for.", metavar="CLASS")
    ] = None

    def options(self) -> TableOptions:
        return TableOptions(**vars(self))


def _remote_option(text: str, metavar: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Using a server")


@dataclasses.dataclass
class RemoteFlags:
    remote: Annotated[str | None, _remote_option("The organiser's server.", "URL")] = None
    key: Annotated[str | None, _remote_option("The ledger's public key, got from the organiser.", "VKEY|FILE")] = None
    identity: Annotated[
        Path | None, _remote_option("Your private key. By default LEDGER_IDENTITY, or the one from keygen.", "FILE")
    ] = None
    run_scorer: RunScorer = None

    def connect(self) -> Remote:
        if self.remote is None or self.key is None:
            remedy = "Get the key from the organiser, by another road than the server."
            raise BadInput(Problem("a server needs both --remote and --key", remedy=remedy))
        return Remote(
            self.remote, self.key, identity=self.identity, passphrase=ask_passphrase, run_scorer=bool(self.run_scorer)
        )

    def or_local(self, folder: Path | None) -> Ledger | Remote:
        """The server if any of these flags is given, and otherwise the ledger in `folder`."""
        if not self._given:
            return open_ledger(folder, "To use an organiser's server, add --remote URL --key VKEY.")
        if folder is not None:
            raise BadInput("--ledger does not go with --remote, --key or --identity")
        return self.connect()

    def repeated(self, command: str) -> str:
        """A command to suggest, for the same ledger."""
        flags = (f"--{name} {shlex.quote(str(value))}" for name, value in self._given.items())
        return " ".join([command, *flags, *["--run-scorer"] * bool(self.run_scorer)])

    @property
    def _given(self) -> dict[str, Any]:
        return {name: value for name in ("remote", "key", "identity") if (value := getattr(self, name)) is not None}


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command one option for each field of its keyword-only dataclass parameters."""
    signature = inspect.signature(command)
    groups = {name: p.annotation for name, p in signature.parameters.items() if isinstance(p.annotation, type)}
    groups = {name: group for name, group in groups.items() if dataclasses.is_dataclass(group)}

    @functools.wraps(command)
    def run(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in dataclasses.fields(group)})
        command(**values)

    parameters = [parameter for name, parameter in signature.parameters.items() if name not in groups]
    parameters += [
        inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=field.type)
        for group in groups.values()
        for field in dataclasses.fields(group)
    ]
    vars(run)["__signature__"] = signature.replace(parameters=parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def open_ledger(folder: Path | None, otherwise: str | None = None) -> Ledger:
    """Open the ledger that a command means. `otherwise` says what the command can do where there is none."""
    if find_ledger(folder) is None:
        named = folder or os.environ.get("LEDGER_DIR")
        if named and _is_published_copy(Path(named)):
            command = f"ledger verify {shlex.quote(str(named))} --key VKEY --extract DIR"
            remedy = f"For the standings, reports and predictions in a bundle or a site, run: {command}"
            raise BadInput(Problem("is not a ledger's folder", str(named), remedy=remedy))
        if otherwise:
            remedy = f"{otherwise} To start a ledger of your own, run: ledger init"
            raise BadInput(Problem(f"there is no ledger in {named or 'this folder or above it'}", remedy=remedy))
    return Ledger(folder, passphrase=ask_passphrase)


def _is_published_copy(path: Path) -> bool:
    return path.is_file() or any((path / name).exists() for name in (ENVELOPE, "benchmarks.json"))


def ask_passphrase() -> str | None:
    if (given := passphrase_from_environment()) is None and sys.stdin.isatty():
        return str(typer.prompt("Passphrase", hide_input=True, err=True))
    return given


def choose_passphrase(*variables: str) -> str:
    """A new passphrase, from the first of these environment variables that is set, or else from the terminal."""
    for variable in variables:
        if variable in os.environ:
            return os.environ[variable]
    if not sys.stdin.isatty():
        raise BadInput(Problem("there is no terminal to ask for a passphrase", remedy=f"Set {variables[0]}."))
    return str(typer.prompt("New passphrase", hide_input=True, confirmation_prompt=True, err=True))


def asking_first[T](action: Callable[..., T], yes: bool) -> T:
    """Call an action that takes `yes`. If it wants confirming and there is a terminal, ask and call it again."""
    try:
        return action(yes=yes)
    except Unconfirmed as unconfirmed:
        if not sys.stdin.isatty():
            raise
        tell(f"{unconfirmed.consequence[0].upper()}{unconfirmed.consequence[1:]}.")
        confirm(unconfirmed.question, yes=False)
    return action(yes=True)


def confirm(question: str, yes: bool) -> None:
    """Ask a question, and raise `BadInput` unless the user agrees."""
    if yes:
        return
    typer.echo(f"{question} [y/N] ", err=True, nl=False)
    try:
        answer = sys.stdin.readline()
    except OSError:
        answer = ""
    if not answer.endswith("\n") or not sys.stdin.isatty():
        tell("")
    if answer.strip().lower() not in ("y", "yes"):
        raise BadInput(Problem("not confirmed, so nothing was recorded", remedy="In a script, pass --yes."))
