"""Writes submission templates, settled arrays as rows, and CSV that is safe in a spreadsheet."""

import json
from collections.abc import Sequence

import polars as pl

from evalledger.ledger.inputs.forecasts.output import level_headers, quantile_columns
from evalledger.ledger.inputs.tables.cells import guarded
from evalledger.ledger.inputs.tables.columns import ID, PREDICTION, header_key
from evalledger.ledger.inputs.tables.keys import key_cells
from evalledger.ledger.inputs.tables.row_pairs import index_of
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.tasks.arrays import CODES, FLAGS, VALUES, decode_array
from evalledger.verify.tasks.interface import Files
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.registry import columns_of
from evalledger.verify.tasks.tables.records import as_text, read_array
from evalledger.verify.tasks.tables.task import ANSWERS

_OWN_COLUMNS = frozenset(["label", "missing", "excluded", "group", "region", "split", "weight", "subtask", "unscored"])


def sample_csv(rules: Rules, items: Items, *, probabilities: bool = False, answers: Sequence[str] = ()) -> bytes:
    """Every id with empty cells to fill in. Rules that need probabilities get their columns unasked."""
    columns = columns_of(rules)
    wanted = columns.classes and (probabilities or columns.probabilities_needed_by)
    names = _probability_names(columns.classes or []) if wanted else columns.targets or answers or ["prediction"]
    names = level_headers(columns.levels) if columns.levels else names
    key = columns.id_columns or []
    frame = key_cells(index_of(items).ids, key if len(key) > 1 else ["id"])
    return spreadsheet_csv(frame.with_columns(pl.lit(None, pl.String).alias(name) for name in names))


def rows_frame(rules: Rules, items: Items, predictions: Files | None, truth: Files | None) -> pl.DataFrame:
    """One row for each item. A missing prediction, or the truth of an item that does not count, is null."""
    count = len(items)
    classes, targets = columns_of(rules).classes or [], columns_of(rules).targets

    def array(files: Files, name: str, dtype: str) -> pl.Series:
        return pl.Series(decode_array(files[name], dtype, (count,), name))

    def values(files: Files, name: str) -> dict[str, pl.Series]:
        if ANSWERS in files:
            return {
                name.replace("value", "answer"): pl.Series(
                    list(map(as_text, read_array(files, ANSWERS, count))), dtype=pl.String
                )
            }
        if not targets:
            return {name: array(files, "value.npy", VALUES)}
        matrix = decode_array(files["value.npy"], VALUES, (count, len(targets)), "value.npy")
        return {f"{name}({target})": pl.Series(cells) for target, cells in zip(targets, matrix.T, strict=True)}

    def named(codes: pl.Series, names: Sequence[str]) -> pl.Series:
        return pl.Series(names, dtype=pl.String).gather(codes)

    def blanked(columns: dict[str, pl.Series], files: Files, flag: str) -> dict[str, pl.Series]:
        if f"{flag}.npy" not in files:
            return columns
        flags = array(files, f"{flag}.npy", FLAGS)
        return {name: cells.clone().set(flags, None) for name, cells in columns.items()} | {flag: flags}

    given: dict[str, pl.Series] = {}
    if predictions is None:
        pass
    elif "probabilities.npy" in predictions:
        matrix = decode_array(predictions["probabilities.npy"], VALUES, (count, len(classes)), "probabilities.npy")
        given = {"prediction": named(pl.Series(matrix.argmax(axis=1)), classes)}
        given |= zip(_probability_names(classes), map(pl.Series, matrix.T), strict=True)
    elif levels := columns_of(rules).levels:
        given = quantile_columns(predictions, count, levels)
    elif "scores.npy" in predictions:
        given = {"score": array(predictions, "scores.npy", VALUES)}
    elif classes:
        given = {"prediction": named(array(predictions, "label.npy", CODES), classes)}
    else:
        given = values(predictions, "prediction")

    known: dict[str, pl.Series] = {}
    if truth is not None:
        if classes:
            known["label"] = named(array(truth, "label.npy", CODES), classes)
        else:
            known = values(truth, "value")
        if "group.npy" in truth:
            known["group"] = array(truth, "group.npy", CODES)
        if "weight.npy" in truth:
            known["weight"] = array(truth, "weight.npy", VALUES)
        for kind in ("region", "subtask"):
            if f"{kind}.npy" in truth:
                known[kind] = named(array(truth, f"{kind}.npy", CODES), json.loads(truth[f"{kind}s.json"]))
        if "private.npy" in truth:
            known["split"] = named(array(truth, "private.npy", FLAGS).cast(pl.Int32), ["public", "private"])
        known = blanked(blanked(known, truth, "unscored"), truth, "excluded")
    return pl.DataFrame({"id": index_of(items).ids} | known | blanked(given, predictions or {}, "missing"))


def spreadsheet_csv(frame: pl.DataFrame) -> bytes:
    """UTF-8 CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe, in the header too."""
    textual = (pl.String, pl.Categorical, pl.Enum)
    columns = [guarded(cells.cast(pl.String)) if cells.dtype in textual else cells for cells in frame]
    names = guarded(pl.Series(frame.columns, dtype=pl.String))
    return pl.DataFrame(dict(zip(names, columns, strict=True))).write_csv().encode()


def _probability_names(classes: Sequence[str]) -> list[str]:
    """The classes themselves, unless one could be taken for another column or would not survive in a header."""
    keys = list(map(header_key, classes))
    clash = any(not key or key in _OWN_COLUMNS or key in ID.names[0] or PREDICTION.knows(key) for key in keys)
    return [f"p({name})" for name in classes] if clash or any(name != name.strip() for name in classes) else [*classes]
