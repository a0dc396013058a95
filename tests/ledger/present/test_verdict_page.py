import zipfile
from pathlib import Path

from evalledger.ledger.present.pages.verdicts import verdict_page
from evalledger.verify.audit.findings import Finding
from evalledger.verify.audit.verdict import Verdict
from support.pages import Page, contest


def audited(cli, *arguments, expect):
    cli("verify", *arguments, "--html", "verdict.html", expect=expect)
    return Page(Path("verdict.html").read_bytes())


def test_a_pass_holds_standings_and_reports_in_one_file(ledger, cli):
    contest(ledger, {"a": 10, "b": 100})
    ledger.export("birds", "birds.zip")
    page = audited(cli, "birds.zip", "--key", ledger.key, expect=0)
    assert page.text.startswith("Result of ledger verify PASS Every entry holds, and 2 scores were recomputed.")
    assert page.says_in_order(ledger.key, "does not show", "no second ledger", "The lead is clear", "Confusion matrix")
    assert set(page.links) == {f"#{found['id']}" for _, found in page.elements if "id" in found} != set()


def test_a_fail_holds_findings_and_no_standings(ledger, cli):
    contest(ledger, {"champion": 10})
    ledger.export("birds", "birds.zip")
    with zipfile.ZipFile("birds.zip") as bundle, zipfile.ZipFile("cut.zip", "w") as cut:
        for name in [name for name in bundle.namelist() if not name.startswith("openings/")]:
            cut.writestr(name, bundle.read(name))
    page = audited(cli, "cut.zip", "--key", ledger.key, expect=1)
    assert page.says_in_order("FAIL", "Do not rely", "Does not hold", "material-missing", "No standings")
    assert not page.rows
    assert "PASS" not in page.text


def test_scores_that_could_not_be_recomputed_are_marked(ledger, cli):
    contest(ledger, {"a": 10}, reveal=False)
    ledger.close("birds")
    ledger.score("birds")
    ledger.export("birds", "birds.zip")
    page = audited(cli, "birds.zip", "--key", ledger.key, expect=3)
    assert page.says_in_order(
        "INCOMPLETE", "Could not be checked", "truth-sealed", "not fully checked", "not recomputed"
    )


def test_an_audit_with_the_vault_shows_no_sealed_report(ledger, cli):
    contest(ledger, {"a": 10}, reveal=False)
    ledger.close("birds")
    ledger.score("birds")
    page = audited(cli, expect=0)
    assert "0.9500" in page.text
    assert "macro_f1" not in page.text


def test_a_receipt_claims_one_entry(ledger, cli):
    entries = contest(ledger, {"a": 10}, reveal=False)
    cli("prove", entries["a"], "--out", "receipt.txt")
    page = audited(cli, "receipt.txt", "--key", ledger.key, expect=0)
    assert page.says_in_order("PASS", "Entry 3 (predictions a) is in the log", "nothing about the other entries")


def test_the_file_is_never_overwritten(ledger, cli):
    Path("verdict.html").write_text("mine")
    assert "never overwritten" in cli("verify", "--html", "verdict.html", expect=2).err
    assert Path("verdict.html").read_text() == "mine"


def test_findings_stay_text():
    finding = Finding("fail", "odd", "<h1>PASS</h1>", file="\udc80<img src=x>", expected={"<b>": 1}, found="x" * 10**6)
    page = Page(verdict_page(Verdict("fail", [finding])))
    assert page.says_in_order("<img src=x>", "<h1>PASS</h1>", "{'<b>': 1}")
    assert [tag for tag, _ in page.elements if tag in ("h1", "img")] == ["h1"]
    assert len(page.text) < 2000
