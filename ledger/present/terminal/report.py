"""Print one submission's report."""

from evalledger.ledger.present import phrases
from evalledger.ledger.present.phrases import number
from evalledger.ledger.present.report_sections import column_letters, report_sections, run_section
from evalledger.ledger.present.terminal.output import print_table, say, say_left_out
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.tasks.sections import Figures, Matrix, Scores, Section, Table, Terms
lazy from evalledger.ledger.actions.results import SubmissionReport

_MAX_ROWS = 50


def show_report(rules: Rules, report: SubmissionReport) -> None:
    say(f"{report.name} on {report.benchmark} (entry {report.entry}, order {report.order})", bold=True)
    say(f"{report.metric} {number(report.estimate)}, 95% interval {phrases.interval(report.ci95)}")
    if report.reasons:
        say(f"Not ranked: {'; '.join(map(phrases.reason, report.reasons))}.", color="yellow")
    for section in report_sections(rules, report):
        show_section(section)
    if report.run:
        show_section(run_section(report.run))


def show_section(section: Section) -> None:
    say(f"\n{section.title}", bold=True)
    if section.note:
        say(section.note)
    match section:
        case Figures(values=values) if values:
            print_table(["Metric", "Value"], [(name, number(each)) for name, each in values.items()], right=["Value"])
        case Table(columns=columns, rows=rows):
            right = [column for column, numeric in zip(columns, section.numeric, strict=True) if numeric]
            print_table(columns, [list(map(phrases.cell, row)) for row in rows[:_MAX_ROWS]], right=right)
            say_left_out(len(rows) - _MAX_ROWS)
        case Matrix(labels=labels):
            letters = column_letters(section)
            names = [f"{letter}: {label}" for letter, label in zip(letters, labels, strict=False)] or labels
            counts = [(name, *row) for name, row in zip(names, section.counts, strict=True)]
            print_table([section.corner, *(letters or labels)], counts, right=list(letters or labels))
        case Scores(scores=scores):
            lines = [(each.name, number(each.value), phrases.score_remark(each)) for each in section.at_most(_MAX_ROWS)]
            print_table([section.part, section.metric, ""], lines, right=[section.metric])
            say_left_out(len(scores) - _MAX_ROWS)
        case Terms(terms=terms):
            width = max(len(term.name) for term in terms) if terms else 0
            for term in terms:
                say(f"{term.name:{width}}  {term.text}", color="red" if term.style == "bad" else None)
