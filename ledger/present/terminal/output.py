"""Terminal output: results on stdout, notes and errors on stderr, with control characters escaped."""

import re
import shlex
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Annotated, Any
lazy import json

import typer
lazy import msgspec
lazy from rich.console import Console
lazy from rich.markup import escape
lazy from rich.progress import Progress

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
named_ledger: ContextVar[str | None] = ContextVar("named_ledger", default=None)
"""The `--ledger` of this command, which the next one will need too."""

# Control characters, line separators and marks of direction could redraw the terminal or reorder what it shows.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# Padding could wrap such a word to the start of a line, so it is quoted wherever it stands.
_VERDICT = re.compile(r"(PASS|FAIL|INCOMPLETE)(?=[\s\u00ad\u200b-\u200d\u2060-\u2064\ufeff]*[:(\uff1a])")
_MARGIN = "\n  | "


def safe(text: object) -> str:
    """Text that cannot control the terminal. Its line feeds stay."""
    return _UNSAFE.sub(lambda match: ascii(match.group())[1:-1], str(text))


def one_line(text: object) -> str:
    """Safe text that can neither start a line of its own nor pass for a verdict."""
    return _VERDICT.sub(r'"\1"', safe(text).replace("\n", r"\n"))


def print_json(value: Any) -> None:
    # The standard encoder escapes everything outside printable ASCII, which suits any terminal and code page.
    typer.echo(json.dumps(msgspec.to_builtins(value, enc_hook=str), indent=2).replace("\x7f", "\\u007f"))


def say(text: str = "", *, color: str | None = None, bold: bool | None = None) -> None:
    """One line of the result. A line feed at either end leaves a blank line, and any other is escaped."""
    before, after = text.startswith("\n"), text.endswith("\n")
    inner = text.removeprefix("\n").removesuffix("\n")
    typer.secho("\n" * before + one_line(inner) + "\n" * after, fg=color, bold=bold)


def say_left_out(count: int) -> None:
    if count > 0:
        say(f"... and {count:,} more; --json gives them all.")


def say_verdict(status: str, conclusion: str, color: str) -> None:
    """The one line that may look like a verdict."""
    typer.secho(f"{status.upper()}: {one_line(conclusion)}", fg=color, bold=True)


def tell(text: str, *, color: str | None = None) -> None:
    """A note, a warning or an error, beside the result. Lines after the first stand behind a margin."""
    typer.secho(_MARGIN.join(map(one_line, text.split("\n"))), fg=color, err=True)


def tell_notes(notes: Iterable[str]) -> None:
    for note in notes:
        tell(f"note: {note}", color="yellow")


def conclude(result: Any, as_json: bool, *lines: str, then: str | None = None) -> None:
    """Print a result as JSON, or as these lines and the step that follows. Its notes go to stderr either way."""
    tell_notes(result.get("notes", ()) if isinstance(result, dict) else getattr(result, "notes", ()))
    if as_json:
        print_json(result)
        return
    for line in lines:
        say(line)
    if then:
        next_step(then)


def next_step(command: str) -> None:
    named = named_ledger.get()
    where = f" --ledger {shlex.quote(named)}" if named and not command.startswith("ledger verify") else ""
    say(f"Next: {command}{where}", color="cyan")


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]], *, right: Iterable[str] = ()) -> None:
    """Aligned columns that are never cut or wrapped, so that they can be piped and searched."""
    cells = [[one_line("" if cell is None else cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(columns, *cells, strict=True)]
    aligners = [str.rjust if name in right else str.ljust for name in columns]

    def line(row: Sequence[str]) -> str:
        return "  ".join(align(cell, width) for align, cell, width in zip(aligners, row, widths, strict=True)).rstrip()

    say(line(columns), bold=True)
    if cells:
        typer.echo("\n".join(map(line, cells)))


@contextmanager
def progress_bar(label: str, total: int | None) -> Iterator[Any]:
    with Progress(console=Console(file=sys.stderr), transient=True) as bar:
        task = bar.add_task(escape(one_line(label)), total=total)
        yield lambda amount: bar.advance(task, amount)
