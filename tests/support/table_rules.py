"""Rules for table tasks, made without a ledger."""

from msgspec.structs import replace

from evalledger.schemas.manifest import SCORER_VERSION, Metric, Rules, TaskRules, TaskSettings
from evalledger.schemas.v1 import rules as v1


def table_rules(classes=None, metric=None, *, scorer_version=SCORER_VERSION, **changes):
    settings = {"classes": classes, "probability_tolerance": 0.05 if classes else None}
    settings |= {key: changes.pop(key) for key in TaskSettings.__struct_fields__ if key in changes}
    fields = {
        "id": "tables",
        "rules_version": 2,
        "task_rules": TaskRules(
            "classification" if classes else "regression", scorer_version, TaskSettings(**settings)
        ),
        "item_count": 0,
        "primary_metric": Metric(metric or ("accuracy" if classes else "rmse"), True, None),
        "visibility": "private_blind",
        "feedback": "none",
        "enrolment": "invited",
        "bootstrap_samples": 100,
        "bootstrap_seed": "0",
        "comparison": "overlap",
    }
    return Rules(**fields | changes)


def changed_rules(rules, **changes):
    """The rules with other values, be they the task's settings or the benchmark's."""
    task = replace(rules.task_rules, version=changes.pop("scorer_version", rules.scorer_version))
    name, scorer = changes.pop("task", rules.task), changes.pop("scorer", rules.scorer)
    settings = {key: changes.pop(key) for key in TaskSettings.__struct_fields__ if key in changes}
    task.name, settings["task"] = ("external", name) if scorer == "external" else (name, None)
    task.settings = replace(task.settings, **settings)
    return replace(rules, task_rules=task, **changes)


def in_format_1(rules, **changes):
    """The rules as release 0.1.0 would have published them."""
    fields = {field: getattr(rules, field) for field in v1.Rules.__struct_fields__}
    return v1.Rules(**fields | {"rules_version": 1, "scorer_version": 1, "comparison": "overlap"} | changes)
