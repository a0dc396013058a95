"""The docs run, link to what exists, and are not behind the code."""

import json
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

from evalledger.schemas import catalogue
from support.shared import REPOSITORY

DOCS = REPOSITORY / "docs"
REFERENCE = runpy.run_path(str(DOCS / "generate_commands.py"))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.skipif(not shutil.which("sh"), reason="needs a POSIX shell")
def test_the_quickstart_runs():
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    script = "".join(blocks("quickstart.md", "sh"))
    done = subprocess.run(["sh", "-e"], input=script, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("PASS:") == 2


def test_the_python_examples_run(capsys):
    exec("".join(blocks("python.md", "python")), {})
    assert capsys.readouterr().out.startswith("1 noise-0.1 ")


def test_the_command_reference_is_current():
    assert (DOCS / "commands.md").read_text("utf-8") == REFERENCE["page"](), "run docs/generate_commands.py"


def test_every_command_has_json_help_and_an_example(cli):
    for path, command in REFERENCE["commands"]():
        assert f"Example: {path}" in command.help, path
        assert all(parameter.help for parameter in command.params), path
        assert hasattr(command, "commands") or "as_json" in [parameter.name for parameter in command.params], path
    assert "evaluate" in cli("--help").out


def test_links_lead_somewhere_and_every_page_is_listed():
    for page in [*REPOSITORY.glob("*.md"), *DOCS.glob("*.md")]:
        for target in re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
    readme = (REPOSITORY / "README.md").read_text("utf-8")
    assert [page.name for page in DOCS.glob("*.md") if f"docs/{page.name}" not in readme] == []


def test_the_shipped_schemas_are_current_and_valid():
    shipped = {
        path.name.removesuffix(".schema.json"): json.loads(path.read_bytes()) for path in catalogue.FOLDER.iterdir()
    }
    assert shipped == {name: catalogue.json_schema(name) for name in catalogue.RECORDS}, (
        "run evalledger.schemas.catalogue"
    )
    for schema in shipped.values():
        jsonschema.Draft202012Validator.check_schema(schema)


def test_the_examples_fit_the_schemas(cli):
    jsonschema.validate(json.loads(blocks("manifest.md", "json")[0]), cli("schema", "manifest").json)
    for entry in json.loads((DOCS / "format-vectors.json").read_bytes())["entries"]:
        header = json.loads(entry["header"])
        jsonschema.validate(header, catalogue.json_schema("header"))
        jsonschema.validate(json.loads(entry["body"]), catalogue.json_schema(f"body-{header['kind']}"))
