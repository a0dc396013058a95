"""Rules made or changed without a ledger."""

import msgspec

from evalledger.schemas.v1 import rules as v1
from evalledger.schemas.v2.rules import Metric, Rules, TaskRules
from evalledger.verify.tasks.registry import task_label


def table_rules(classes=None, metric=None, **changes):
    rules = Rules(
        id="tables",
        rules_version=2,
        task=TaskRules("classification", 2, {"classes": classes}) if classes else TaskRules("regression", 2, {}),
        item_count=0,
        primary_metric=Metric(metric or ("accuracy" if classes else "rmse"), True, None),
        visibility="private_blind",
        feedback="none",
        enrolment="invited",
        bootstrap_samples=100,
        bootstrap_seed="0",
        comparison="overlap",
    )
    return changed_rules(rules, **changes)


def changed_rules(rules, **changes):
    """The rules with other values, be they the task's settings or the benchmark's."""
    version, name = changes.pop("scorer_version", rules.task.version), changes.pop("task", task_label(rules))
    external = changes.pop("scorer", rules.task.name) == "external"
    settings = {key: changes.pop(key) for key in list(changes) if key not in Rules.__struct_fields__}
    settings = rules.task.settings | msgspec.to_builtins(settings) | {"task": name if external else None}
    task = TaskRules("external" if external else name, version, {k: v for k, v in settings.items() if v is not None})
    return msgspec.structs.replace(rules, task=task, **({"rules_version": 1} if version == 1 else {}) | changes)


def in_format_1(rules, **changes):
    """The rules as release 0.1.0 would have published them."""
    fields = {field: getattr(rules, field, rules.task.settings.get(field)) for field in v1.Rules.__struct_fields__}
    fields |= {"task": task_label(rules), "scorer": "external" if rules.task.name == "external" else "builtin"}
    fields |= {"gates": fields["gates"] or {}, "rules_version": 1, "scorer_version": 1, "comparison": "overlap"}
    return v1.Rules(**fields | changes)
