"""The sections of one submission's report, in order. The terminal and the pages only draw them."""

from string import ascii_uppercase

from msgspec.structs import asdict

from evalledger.ledger.present.phrases import counted, words
from evalledger.schemas.models import RunReceipt
from evalledger.schemas.report import Preflight, Provenance, Report
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.tasks.registry import task_of
from evalledger.verify.tasks.sections import Figures, Matrix, Score, Scores, Section, Table, Term, Terms

_SHORT_LABEL = 8


def report_sections(rules: Rules, report: Report) -> list[Section]:
    sections = [_metrics(report), *task_of(rules).sections(rules, report)]
    if report.regions:
        sections.append(_regions(rules, report))
    if report.failures:
        sections.append(_failures(report))
    if report.preflight:
        sections.append(preflight_section(report.preflight))
    return [*sections, Terms(title="Provenance", note="Each is a SHA-256 digest.", terms=_digests(report.provenance))]


def preflight_section(preflight: Preflight) -> Terms:
    terms = [
        Term(name=words(each.name), text=f"Met: {each.detail}")
        if each.ok
        else Term(name=words(each.name), text=f"Not met: {each.detail}", style="bad")
        for each in preflight.checks
    ]
    note = "The model card, held against the rules and the files that it names."
    note += " What a model was trained on is its author's word."
    return Terms(title=f"Preflight: {preflight.status}", note=note, terms=terms)


def run_section(run: RunReceipt) -> Terms:
    outcome = "Stopped" if run.exit_status is None else f"Exit status {run.exit_status}"
    memory, output = _size(run.limits.memory_bytes), _size(run.limits.output_bytes)
    terms = [
        Term(name="Sandbox", text=run.sandbox),
        Term(name="Outcome", text=f"{outcome} after {run.milliseconds / 1000:.1f} s"),
        Term(name="Limits", text=f"{run.limits.seconds:,} s, {memory} of memory, {output} of output"),
    ]
    note = "The model was run in a sandbox, by the word of whoever committed it."
    return Terms(title="Run receipt", note=note, terms=terms + _digests(run))


def column_letters(matrix: Matrix) -> str:
    """Letters to head a matrix's columns, or none if its labels fit there. Numbers could pass for labels."""
    fit = all(len(label) <= _SHORT_LABEL and label.isprintable() for label in matrix.labels)
    return "" if fit else ascii_uppercase[: len(matrix.labels)]


def _metrics(report: Report) -> Figures:
    note = f"n = {report.n:,}{f', the {report.split} rows' if report.split else ''}."
    if report.ci95:
        how = report.bootstrap
        note += f" The interval of {report.metric} is by the method {how.method}"
        note += f", from {counted(how.samples, 'resample')}" if how.samples else ""
        note += f", on {how.undefined:,} of which it was undefined." if how.undefined else "."
    elif report.estimate is not None and not report.failures:
        note += " There is no interval: the items or groups are too few, or all score alike."
    values = {name: value for name, value in report.metrics.items() if not isinstance(value, (dict, list))}
    return Figures(title="Metrics", note=note, values=values)


def _regions(rules: Rules, report: Report) -> Scores:
    assert rules.primary_metric is not None
    task = task_of(rules)
    part = task.unit if task.shape == "regions" else "region"
    scores = [
        Score(
            name=each["id"],
            value=each.get("score_used", each.get("estimate")),
            n=each.get("n"),
            failed=bool(each.get("reason")),
        )
        for each in report.regions or ()
    ]
    return Scores(
        title=f"Scores by {part}",
        part=part.capitalize(),
        metric=report.metric,
        higher_is_better=rules.primary_metric.higher_is_better,
        scores=scores,
        overall=report.estimate,
        overall_ci95=report.ci95,
    )


def _failures(report: Report) -> Table:
    return Table(
        title="Failures",
        note=f"With no usable prediction: {len(report.failures):,}."
        " A failure stays in n, and bars the submission from ranking.",
        columns=["Id", "Kind", "Reason"],
        rows=[(each.id, each.kind, each.reason) for each in report.failures],
    )


def _digests(record: Provenance | RunReceipt) -> list[Term]:
    return [
        Term(name=words(key.removesuffix("_sha256")), text=digest, style="code")
        for key, digest in asdict(record).items()
        if digest and key.endswith("_sha256")
    ]


def _size(count: int) -> str:
    power = min(max(count.bit_length() - 1, 0) // 10, 4)
    return f"{count / 1024**power:,.1f} {'KMGT'[power - 1]}iB" if power else counted(count, "byte")
