"""Report sections: plain data that a task returns, and that the terminal and the pages both draw.

Text is shown as it is and numbers are formatted by whoever draws them, who also cuts long lists short.
"""

from typing import Literal

from msgspec import Struct

from evalledger.schemas.report import Interval

type Cell = str | float | None


class Section(Struct, kw_only=True):
    """A title and a note, which may be all that there is to say."""

    title: str
    note: str = ""


class Figures(Section, kw_only=True):
    """Named numbers. None stands for undefined."""

    values: dict[str, float | None]


class Table(Section, kw_only=True):
    """Rows under column headings. The first cell names its row."""

    columns: list[str]
    rows: list[tuple[Cell, ...]]

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds no text."""
        return [not any(isinstance(row[at], str) for row in self.rows) for at in range(len(self.columns))]


class Matrix(Section, kw_only=True):
    """A square of counts, with the same labels on its rows and its columns. It is drawn whole, so keep it small."""

    corner: str
    labels: list[str]
    counts: list[list[int]]
    totals: list[int]
    """What each row's counts are shares of."""


class Point(Struct, kw_only=True):
    """One step of a curve, and the baseline there with its band."""

    x: float
    y: float
    baseline: float
    band: Interval


class Curve(Table, kw_only=True):
    """A table that the pages also draw as a line from the origin, against a baseline. `x` is a percentage."""

    x_label: str
    y_label: str
    line_label: str
    baseline_label: str
    points: list[Point]


class Score(Struct, kw_only=True):
    name: str
    value: float | None
    n: int | None = None
    failed: bool = False


class Scores(Section, kw_only=True):
    """The primary metric on each part of the test set, which the pages plot against the overall interval."""

    part: str
    """What one part is called, such as "Region"."""
    metric: str
    higher_is_better: bool
    scores: list[Score]
    overall: float | None
    overall_ci95: Interval | None

    def at_most(self, limit: int) -> list[Score]:
        """All the scores in their order, or the worst `limit` of them."""
        if len(self.scores) <= limit:
            return self.scores
        sign = 1 if self.higher_is_better else -1
        return sorted(self.scores, key=lambda each: (each.value is None, sign * (each.value or 0)))[:limit]


class Term(Struct, kw_only=True):
    name: str
    text: str
    style: Literal["plain", "code", "bad"] = "plain"


class Terms(Section, kw_only=True):
    """A list of names, each with a line of text."""

    terms: list[Term]
