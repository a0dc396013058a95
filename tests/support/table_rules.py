"""Rules for table tasks, made without a ledger."""

from evalledger.schemas.manifest import Metric, Rules


def table_rules(classes=None, metric=None, **changes):
    settings = dict.fromkeys(Rules.__struct_fields__) | {
        "id": "tables",
        "task": "classification" if classes else "regression",
        "rules_version": 1,
        "scorer_version": 1,
        "item_count": 0,
        "classes": classes,
        "primary_metric": Metric(metric or ("accuracy" if classes else "rmse"), True, None),
        "scorer": "builtin",
        "bootstrap_samples": 100,
        "bootstrap_seed": "0",
        "comparison": "overlap",
        "probability_tolerance": 0.05 if classes else None,
    }
    return Rules(**settings | changes)
