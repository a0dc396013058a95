"""Extract an audited benchmark's contents, as files that a reviewer can open."""

import re
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO

import msgspec

from evalledger.ledger.system.files import new_output_folder
from evalledger.schemas.errors import CannotRun
from evalledger.verify.audit.verdict import AuditedBenchmark
from evalledger.verify.record.artifacts import DATA, Committed
from evalledger.verify.results.examiner import Examiner
from evalledger.verify.results.reports import report_of
from evalledger.verify.tasks.registry import table_task_of
lazy from evalledger.ledger.inputs.tables import rows_frame, spreadsheet_csv

_UNFIT = re.compile(r'[<>:"|?*]|[. ](?=/|$)')  # on Windows these name streams or devices, or are dropped


@contextmanager
def extracting(out: Path) -> Iterator[Callable[[AuditedBenchmark, Examiner], None]]:
    """Yields a function for the audit to call. The folder appears if the block ends well."""
    with new_output_folder(out) as staged:
        yield partial(_extract, out=staged)


def _extract(benchmark: AuditedBenchmark, examiner: Examiner, out: Path) -> None:
    """Write `ID/rules.json`, `ID/truth-VERSION/` and `ID/submissions/INDEX-NAME/`. Tables become CSV."""
    state, rules = benchmark.state, examiner.rules
    folder, table = out / _UNFIT.sub("_", rules.id), table_task_of(rules)
    shutil.rmtree(folder, ignore_errors=True)  # a folder that changed under its audit is audited again
    _write(folder / "rules.json", _pretty(rules))
    for name, text in examiner.task.documents(rules).items():
        _write(folder / name, text.encode())
    truths = [examiner.truth(version) for version in range(1, len(state.truths) + 1)]
    for version, truth in enumerate(truths, 1):
        _copy(truth, examiner, folder / f"truth-{version}")
        if table:
            _write(folder / f"truth-{version}" / "truth.csv", _rows(examiner, None, truth.data))
    for submission in (each for each in state.submissions.values() if each.opening != "awaited"):
        place = folder / "submissions" / _UNFIT.sub("_", f"{submission.index}-{submission.name}")
        files = examiner.predictions(submission).files
        _copy(files, examiner, place)
        if table and submission.scorable:
            _write(place / "predictions.csv", _rows(examiner, files.data, None))
        for version in range(1, len(truths) + 1):
            with suppress(CannotRun):  # the audit has said so
                if report := report_of(examiner, submission, version, benchmark.time):
                    _write(place / f"report-{version}.json", _pretty(report))
            if table and (score := submission.score_for(version, True)):
                for name, data in examiner.recorded_report(score.body).attachments.items():
                    _write(place / f"report-{version}" / _UNFIT.sub("_", name), data)


def _copy(files: Committed, examiner: Examiner, folder: Path) -> None:
    for file in files.opening.files:
        if not (table_task_of(examiner.rules) and file.path.startswith(DATA)):
            with _create(folder / _UNFIT.sub("_", file.path)) as copy:
                copy.writelines(files.stream(file.path))


def _rows(examiner: Examiner, predictions: Mapping[str, bytes] | None, truth: Mapping[str, bytes] | None) -> bytes:
    return spreadsheet_csv(rows_frame(examiner.rules, examiner.items, predictions, truth))


def _pretty(record: msgspec.Struct) -> bytes:
    return msgspec.json.format(msgspec.json.encode(record)) + b"\n"


def _write(path: Path, data: bytes) -> None:
    with _create(path) as stream:
        stream.write(data)


def _create(path: Path) -> IO[bytes]:
    path.parent.mkdir(parents=True, exist_ok=True)
    return open(path, "xb")
