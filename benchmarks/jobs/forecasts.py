"""Forecast jobs, timed as whole processes: a million rows in a hub's long form, and a million in wide form."""

import json
import shutil
import sys
from pathlib import Path

from jobs.common import LEDGER, timed_command

ROWS = 1_000_000
HUB_LEVELS = [0.01, 0.025, *(step / 20 for step in range(1, 20)), 0.975, 0.99]
WIDE_LEVELS = [0.005, 0.025, 0.165, 0.25, 0.5, 0.75, 0.835, 0.975, 0.995]  # those of the M5 competition

_LONG_SCRIPT = """
forecasts = pd.read_csv("model.csv", dtype={"location": str})
truth = pd.read_csv("truth.csv", dtype={"location": str})
rows = forecasts[forecasts.output_type == "quantile"].merge(truth, on=["target_end_date", "target", "location"])
losses = sr.quantile_score(rows.observation.to_numpy(), rows.value.to_numpy(), rows.output_type_id.to_numpy())
"""
_WIDE_SCRIPT = """
rows = pd.read_csv("model.csv").merge(pd.read_csv("truth.csv"), on="id")
names = [name for name in rows if name.startswith("q")]
levels = np.array([float(name[1:]) for name in names])
losses = sr.quantile_score(rows[["observation"]].to_numpy(), rows[names].to_numpy(), levels)
"""


def prepare_hub(folder: Path) -> None:
    """205 weekly rounds of 53 locations, 4 horizons and 23 levels."""
    import numpy as np
    import polars as pl

    random, weeks, places = np.random.default_rng(0), 205, 53
    observed = random.gamma(4, 100, (weeks + 3, places)).round()
    names = np.array([f"{place:02}" for place in range(places)])
    days = np.datetime64("2022-01-01") + 7 * np.arange(weeks + 3)
    week, place = np.indices(observed.shape).reshape(2, -1)
    common = {"target": "wk inc flu hosp"}
    truth = {"target_end_date": days[week], **common, "location": names[place], "observation": observed.ravel()}
    pl.DataFrame(truth).write_csv(folder / "truth.csv")
    week, place, horizon, level = np.indices((weeks, places, 4, len(HUB_LEVELS))).reshape(4, -1)
    spread = np.sort(random.normal(size=(len(level) // len(HUB_LEVELS), len(HUB_LEVELS))), axis=1).ravel()
    model = {"location": names[place], "reference_date": days[week], "horizon": horizon}
    model |= {"target_end_date": days[week + horizon], **common, "output_type": "quantile"}
    model |= {"output_type_id": np.array(HUB_LEVELS)[level], "value": observed[week, place] * np.exp(spread / 2)}
    pl.DataFrame(model).write_csv(folder / "model.csv")


def prepare_wide(folder: Path) -> None:
    import numpy as np
    import polars as pl

    random = np.random.default_rng(0)
    ids = pl.Series("id", [f"item-{n:08}" for n in random.permutation(ROWS)])
    pl.DataFrame({"id": ids, "observation": random.normal(size=ROWS)}).write_csv(folder / "truth.csv")
    values = np.sort(random.normal(size=(ROWS, len(WIDE_LEVELS))), axis=1)
    model = pl.DataFrame(values, schema=[f"q{level}" for level in WIDE_LEVELS]).insert_column(0, ids)
    model[random.permutation(ROWS)].write_csv(folder / "model.csv", float_precision=8)


def ours_hub(folder: Path) -> dict:
    shutil.rmtree(folder / ".ledger", ignore_errors=True)
    command = [LEDGER, "evaluate", "truth.csv", "model.csv", "--task", "quantiles", "--ledger", ".ledger", "--json"]
    seconds, output = timed_command(*command, cwd=folder)
    return {"wis": json.loads(output)["rows"][0]["estimate"], "seconds": seconds}


ours_wide = ours_hub


def peer_hub(folder: Path) -> dict:
    return _peer(_LONG_SCRIPT, folder)


def peer_wide(folder: Path) -> dict:
    return _peer(_WIDE_SCRIPT, folder)


def _peer(body: str, folder: Path) -> dict:
    """The least that gives the score: no checks, no interval and no record."""
    script = f"import numpy as np, pandas as pd, scoringrules as sr\n{body}\nprint(2 * losses.mean())"
    seconds, output = timed_command(sys.executable, "-c", script, cwd=folder)
    return {"wis": float(output), "seconds": seconds}
