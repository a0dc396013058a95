"""A small forecast hub: two rounds that overlap, three locations and two horizons."""

from datetime import date, timedelta
from itertools import product
from pathlib import Path

import polars as pl

LEVELS = [0.1, 0.5, 0.9]
SIZES = {"01": 10, "02": 100, "US": 1000}
KEY = ["reference_date", "horizon", "target_end_date", "location"]


def day(week):
    return date(2024, 1, 6) + timedelta(weeks=week)


def observed(location, week):
    return SIZES[location] * (1 + week * 7 % 5)


def observations():
    rows = [(day(week), location, observed(location, week)) for week, location in product(range(-2, 3), SIZES)]
    return pl.DataFrame(rows, schema=["target_end_date", "location", "observation"], orient="row")


def forecasts(error=1, locations=tuple(SIZES)):
    """Each median is `error` tenths of its location's size too high, with quantiles half that size either side."""
    rows = [
        (day(start), ahead, day(start + ahead), place, "quantile", level, median + SIZES[place] * step / 2)
        for start, ahead, place in product(range(2), range(2), locations)
        for median in [observed(place, start + ahead) + error * SIZES[place] / 10]
        for step, level in enumerate(LEVELS, -1)
    ]
    return pl.DataFrame(rows, schema=[*KEY, "output_type", "output_type_id", "value"], orient="row")


def wis(error=1, locations=tuple(SIZES)):
    """For an error of at most 5, the interval holds the observation and adds a tenth of its width."""
    return sum(SIZES[place] * (0.1 + error / 20) / 1.5 for place in locations) / len(locations)


def saved(frame, name):
    Path(name).parent.mkdir(exist_ok=True)
    (frame.write_parquet if name.endswith(".parquet") else frame.write_csv)(name)
    return name
