"""pandas' default header is no row, and a row that looks like it is not lost."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, mean_absolute_error, r2_score

from support.table_reading import predicted, truth_of

RANDOM = np.random.default_rng(0)
VALUES, GUESSES = RANDOM.normal(50, 9, (2, 30, 3)).round(2)
LABELS, VOTES = RANDOM.integers(0, 2, (2, 30))
NAMES = [f"a{number}" for number in range(30)]
SHUFFLED = RANDOM.permutation(900)[:30] + 1
R2, ACCURACY = r2_score(VALUES[:, 0], GUESSES[:, 0]), accuracy_score(LABELS, VOTES)

CASES = {
    "named ids": ([NAMES, VALUES[:, 0]], [NAMES, GUESSES[:, 0]], "--metric r2", R2),
    "decimals": ([VALUES[:, 0]], [GUESSES[:, 0]], "--metric r2 --by-position", R2),
    "targets": (
        VALUES.T,
        GUESSES.T,
        "--metric mae --by-position --targets 1,2,3",
        mean_absolute_error(VALUES, GUESSES),
    ),
    "shuffled ids": ([SHUFFLED, LABELS], [SHUFFLED[::-1], VOTES[::-1]], "", ACCURACY),
    "ids from 0": ([range(30), LABELS], [range(30), VOTES], "", ACCURACY),
    "ids from 892": ([range(892, 922), LABELS], [range(892, 922), VOTES], "", ACCURACY),
    "0 is no class": ([LABELS + 1], [VOTES + 1], "--by-position", ACCURACY),
    "words": ([np.array(["cat", "dog"])[LABELS]], [np.array(["cat", "dog"])[VOTES]], "--by-position", ACCURACY),
}


def write(name, columns, **options):
    frame = pd.DataFrame(dict(enumerate(columns)))
    (frame.to_excel if name.endswith("xlsx") else frame.to_csv)(name, index=False, **options)
    return name


def score(cli, *arguments):
    result = cli("evaluate", *arguments, "--json").json
    return result["rows"][0]["estimate"], " ".join(result["notes"])


@pytest.mark.parametrize("case", CASES)
def test_a_default_header_in_both_files_is_not_scored(cli, case):
    truth, guesses, flags, expected = CASES[case]
    assert score(cli, write("t.csv", truth), write("p.csv", guesses), *flags.split())[0] == pytest.approx(expected)


def test_a_sheet_has_the_same_header():
    assert truth_of(write("t.xlsx", [NAMES, VALUES[:, 0]])) == dict(zip(NAMES, VALUES[:, 0], strict=True))


def test_the_number_of_items_settles_a_list_of_labels(file):
    assert predicted(file("0\n1\n0\n"), "ab", "01", by_position=True) == {"label": [1, 0]}
    assert predicted(file("0\n1\n0\n"), "abc", "01", by_position=True) == {"label": [0, 1, 0]}
    assert predicted(file("0\n" + "1\n" * 11), "abcdefghijkl", "01", by_position=True) == {"label": [0] + [1] * 11}


def test_the_published_ids_settle_a_table(file):
    assert predicted(file("0,1\n1,5\n2,7\n"), "12", None) == {"value": [5, 7]}
    assert predicted(file("0,1\n1,5\n2,7\n"), "012", None) == {"value": [1, 5, 7]}


@pytest.mark.parametrize("ids", [range(30), sorted(map(str, range(30))), range(0, 90, 3)])
def test_sorted_ids_keep_their_first_row(ids):
    assert len(truth_of(write("t.csv", [ids, [1, *LABELS[1:]]], header=False), "classification")) == 30


def test_a_zero_with_decimals_is_data(file):
    assert list(truth_of(file("0.0\n1.5\n2.5\n"), by_position=True).values()) == [0, 1.5, 2.5]


def test_a_line_that_could_be_either_is_counted_and_named(cli):
    estimate, notes = score(cli, write("t.csv", [LABELS]), write("p.csv", [VOTES]), "--by-position")
    assert estimate == pytest.approx(accuracy_score([0, *LABELS], [0, *VOTES]))
    assert "Counted line 1 of t.csv, '0', as a row" in notes
    assert "Counted line 1" in score(cli, "t.csv", write("later.csv", [LABELS]), "--by-position")[1]
    Path("p.csv").write_text("1\n" * 30)
    assert "header=False" in cli("evaluate", "t.csv", "p.csv", "--by-position", expect=2).err
