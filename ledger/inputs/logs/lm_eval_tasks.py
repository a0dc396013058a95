"""Reads one samples file of lm-evaluation-harness, under its task's configuration."""

import ast
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec

from evalledger.ledger.inputs.logs.documents import damaged, read_lines
from evalledger.ledger.inputs.logs.runs import Item, as_name, fingerprint

_CHOICE_MEASURES = ("acc", "acc_norm", "acc_bytes")
_LONGEST_LIST = 100_000


class Config(msgspec.Struct):
    output_type: str = "generate_until"
    doc_to_target: Any = None
    doc_to_choice: Any = None
    process_results: Any = None
    target_delimiter: str = " "
    metric_list: list[dict[str, Any]] | None = None
    filter_list: list[dict[str, Any]] | None = None


class _Row(msgspec.Struct):
    doc_id: int
    doc: dict[str, Any]
    target: str
    arguments: dict[str, dict[str, Any]]
    resps: list[list[Any]]
    filter: str
    metrics: list[str]


class _Filter(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    function: Literal[
        "regex", "remove_whitespace", "lowercase", "uppercase", "take_first", "take_first_k", "majority_vote"
    ]
    regex_pattern: str | None = None
    group_select: int = 0
    fallback: str | None = None
    k: int | None = None


class _ExactMatch(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    filters: list[_Filter]
    regexes_to_ignore: list[str] | None = None
    ignore_case: bool = False
    ignore_punctuation: bool = False
    ignore_numbers: bool = False


@dataclass(kw_only=True)
class Task:
    items: dict[int, Item]
    keys: dict[str, str]
    """For each metric that is a mean over items, its key in the results file."""
    rule: dict[str, Any]
    """For each mechanical metric, how the scorer file computes it."""
    left_out: list[str]


def read_task(path: Path, config: Config) -> Task:
    items, seen = dict[int, Item](), set[tuple[int, str]]()
    metrics, not_numbers, is_mechanical = dict[str, tuple[str, str]](), set[str](), not config.process_results
    for line, fields in read_lines(path, dict[str, Any]):
        try:
            row = msgspec.convert(fields, _Row)
            truth, output = _separated(row, config)
            truth["question"] = fingerprint(row.doc)
            output = output or [msgspec.json.encode(row.resps).decode()]
        except (msgspec.ValidationError, RecursionError) as error:
            raise damaged(f"this is not a sample of lm-evaluation-harness: {error}", path, line) from None
        is_mechanical = is_mechanical and "rule" in truth
        item = items.setdefault(row.doc_id, Item(truth=truth, output=output, verdicts={}))
        if (row.doc_id, row.filter) in seen or (item.truth, item.output) != (truth, output):
            raise damaged(f"doc_id {row.doc_id} is repeated, or differs from one filter to another", path, line)
        seen.add((row.doc_id, row.filter))
        for measure in row.metrics:
            name = as_name(measure if row.filter == "none" else f"{measure}.{row.filter}")
            metrics[name], value = (measure, row.filter), fields.get(measure)
            if isinstance(value, int | float) and abs(value) < 1e100:
                item.verdicts[name] = float(value)
            elif value is not None:
                not_numbers.add(name)
    if not items:
        raise damaged("the file has no samples", path)
    means = {name: key for name, key in metrics.items() if name not in not_numbers and _is_mean(config, key[0])}
    rule = {name: how for name, key in means.items() if is_mechanical and (how := _how(config, *key))}
    keys = {name: ",".join(key) for name, key in means.items()}
    return Task(items=items, keys=keys, rule=rule, left_out=[name for name in metrics if name not in means])


def _entry(config: Config, measure: str) -> dict[str, Any]:
    return next((each for each in config.metric_list or () if each.get("metric") == measure), {})


def _is_mean(config: Config, measure: str) -> bool:
    """The harness takes the mean of a metric that names no aggregation, unless it knows the metric as another kind."""
    return _entry(config, measure).get("aggregation", "mean") in ("mean", "nanmean") and measure != "perplexity"


def _how(config: Config, measure: str, filter_name: str) -> dict[str, Any] | None:
    if config.output_type == "multiple_choice":
        return {"measure": measure} if measure in _CHOICE_MEASURES and not config.filter_list else None
    if measure != "exact_match":
        return None
    named = [each.get("filter") for each in config.filter_list or () if each.get("name") == filter_name]
    options = {
        k: v for k, v in _entry(config, measure).items() if k not in ("metric", "aggregation", "higher_is_better")
    }
    with suppress(msgspec.ValidationError):
        how = msgspec.convert(options | {"filters": named[0] if named else [{"function": "take_first"}]}, _ExactMatch)
        if how.filters and how.filters[-1].function == "take_first":
            return {"measure": measure, **msgspec.to_builtins(how)}
    return None


def _separated(row: _Row, config: Config) -> tuple[dict[str, Any], list[str] | None]:
    """The truth and the output. The truth has a `rule` only if the scorer file can grade them."""
    target = _target(row, config)
    targets = target if isinstance(target, list) else [target]
    requests = list(row.arguments.values())
    if config.output_type == "generate_until" and len(row.resps) == 1 and row.resps[0]:
        if all(isinstance(each, str) for each in row.resps[0]):
            rule = {"rule": 0} if config.doc_to_choice is None else {}
            return {"targets": list(map(str, targets))} | rule, row.resps[0]
    # Where the choices are contexts, as in WinoGrande, a log does not say which is right.
    elif config.output_type == "multiple_choice" and all(
        each.get("arg_0") == requests[0].get("arg_0") for each in requests
    ):
        texts = msgspec.convert([each.get("arg_1") for each in requests], list[str])
        choices = [text.removeprefix(config.target_delimiter) for text in texts]
        likelihoods = [tries[0][0] for tries in msgspec.convert(row.resps, list[list[tuple[str, str]]]) if tries]
        positions = [choices.index(each) if each in choices else each for each in targets]
        if choices and len(likelihoods) == len(choices):
            return {"targets": [at for at in positions if type(at) is int], "choices": choices, "rule": 0}, likelihoods
    return {"targets": [row.target]}, None


def _target(row: _Row, config: Config) -> Any:
    """A log has the target as text, so its type comes from the document's field, or else from how it is written."""
    if isinstance(config.doc_to_target, str) and str(row.doc.get(config.doc_to_target)) == row.target:
        return row.doc.get(config.doc_to_target)
    is_choice = config.output_type == "multiple_choice"
    if len(row.target) < _LONGEST_LIST and (row.target.startswith("[") or (is_choice and row.target.isdigit())):
        with suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            value = ast.literal_eval(row.target)
            if type(value) is int or (value and all(type(each) is (int if is_choice else str) for each in value)):
                return value
    return row.target
