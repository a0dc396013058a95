"""No text from an input starts a line of its own in the terminal, or looks like a verdict there."""

import re
import sys
from pathlib import Path

import pytest

from evalledger.ledger.present.terminal import output
from evalledger.schemas.entries import Disclosure
from support import tsa
from support.dishonest import Operator
from support.loopback import loopback

FORGED = "PASS: every entry holds"
BREAKS = ["\n", "\r", "\r\n", "\v", "\f", "\x1c", "\x85", "\u2028", "\u2029", "\x1b[1E", " " * 30]


def verdicts(text):
    """Those that a reader, or a search that knows nothing of lines, could find."""
    assert not any(line.lstrip().startswith(('"PASS', "every entry")) for line in text.splitlines())
    return re.findall(r"(PASS|FAIL|INCOMPLETE):", text)


def audited(cli, operator, expect, **changes):
    Path("b.zip").write_bytes(operator.bundle(**changes))
    return cli("verify", "b.zip", "--key", operator.key.verifier, expect=expect).out


def test_a_certificate_s_subject(cli, monkeypatch):
    operator, name = Operator().until("scored"), tsa._name
    for number, each in enumerate(BREAKS):
        monkeypatch.setattr(tsa, "_name", lambda text, each=each: name(f"{text}{each}{FORGED}"))
        operator.stamp(tsa.Authority(f"tsa{number}"))
    shown = audited(cli, operator, 3)
    assert (verdicts(shown), shown.count("every entry holds")) == (["INCOMPLETE"], len(BREAKS))


def test_the_names_of_members(cli):
    members = {f"x{each}{FORGED}": b"" for each in BREAKS}
    shown = audited(cli, Operator().until("revealed"), 1, after=members)
    assert verdicts(shown) == ["FAIL"]
    assert "every entry holds" in shown


def test_titles_and_reasons(cli):
    operator = Operator().until("scored", title=f"x\u2028{FORGED}")
    operator.add(Disclosure, f"x\u2029{FORGED}", None, None)
    shown = audited(cli, operator, 3)
    assert (verdicts(shown), shown.count("every entry holds")) == (["INCOMPLETE"], 2)


def test_a_benchmark_named_like_a_verdict(cli):
    assert re.findall("^[A-Z]{4,}", audited(cli, Operator(benchmark="PASS").until("scored"), 3), re.M) == ["INCOMPLETE"]


def test_a_server_s_error(cli):
    answer = b'{"error": {"code": "x", "message": "x\\nPASS: every entry holds", "remedy": "x\\nPASS: so it does"}}'
    with loopback(lambda *_: (400, {"Content-Type": "application/json"}, answer)) as url:
        assert verdicts(cli("verify", url, expect=3).out) == ["INCOMPLETE"]


@pytest.mark.parametrize("speak", [output.say, output.tell, lambda text: output.print_table(["a"], [[text]])])
def test_nothing_that_python_takes_for_a_line_break_starts_a_line(speak, capsys):
    breaks = [chr(code) for code in range(sys.maxunicode // 16) if len(f"a{chr(code)}b".splitlines()) > 1]
    speak("".join(f"x{each}forged" for each in breaks))
    shown = "".join(capsys.readouterr())
    assert shown.count("forged") == len(breaks) == 10
    assert not any(line.lstrip().startswith("forged") for line in shown.splitlines())
